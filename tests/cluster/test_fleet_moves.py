"""Sandboxes go from node to node, with their processes."""

import shutil

from support import host
from support.streams import only
from support.witness import WAKES_ON_ACCESS, Counter, Witness


def test_a_suspended_sandbox_wakes_on_the_other_node_and_back_by_access(fleet):
    first, second = fleet.nodes
    sandbox = fleet.create_on(first, **WAKES_ON_ACCESS)
    for source, target, wake in [
        (first, second, lambda: sandbox.act("wake")),
        (second, first, lambda: sandbox.sh("true")),
    ]:
        witness, earlier_vmm = Witness(sandbox), source.vmm_of(sandbox)
        sandbox.act("suspend")
        assert not host.is_alive(earlier_vmm)
        with fleet.only(target):
            wake()
        record = sandbox.record()
        assert (record["state"], record["node_id"]) == ("running", target.id)
        assert target.vmm_of(sandbox)
        witness.assert_alive()


def test_a_node_that_never_had_the_base_snapshot_wakes_a_sandbox_from_the_bucket(fleet):
    newcomer = fleet.add_node(own_cache=True)
    for lock in list(newcomer.cache_dir.glob("snapshot-*.lock")):
        shutil.rmtree(lock.with_suffix(""), ignore_errors=True)
        lock.unlink()
    sandbox = fleet.api.create()
    witness = Witness(sandbox)
    sandbox.act("suspend")
    newcomer.start()
    with fleet.only(newcomer):
        sandbox.act("wake")
    assert fleet.node_of(sandbox) == newcomer
    witness.assert_alive()


def test_a_drain_loses_nothing(fleet):
    leaving, staying = fleet.nodes
    running, paused, suspended, stopped = sandboxes = fleet.create_on(leaving, 4, **WAKES_ON_ACCESS)
    *alive, on_disk = [Witness(sandbox) for sandbox in sandboxes]
    paused.act("pause")
    suspended.act("suspend")
    stopped.act("stop")
    counter = Counter(running)
    with counter.attach() as stream:
        counter.read_some(stream)
        drained = fleet.cli_json("admin", "node", "drain", leaving.name, "--wait")
        counter.read_rest(stream)
    assert (drained["state"], drained["sandboxes"]) == ("drained", 0)
    assert only(counter.events, "closed")["reason"] == "backend_reconnecting"
    assert not leaving.other_processes()

    for sandbox, state in zip(
        sandboxes, ["running", "paused", "suspended", "stopped"], strict=True
    ):
        sandbox.wait_for_state(state)
        assert sandbox.record()["node_id"] == staying.id
    counter.finish()
    stopped.act("start")
    on_disk.assert_files_kept()
    for witness in alive:
        witness.assert_alive()
    assert not leaving.other_processes()


def test_sigterm_moves_a_nodes_sandboxes_and_leaves_no_process(fleet):
    leaving, staying = fleet.nodes
    running, paused = fleet.create_on(leaving, 2, **WAKES_ON_ACCESS)
    witnesses = [Witness(running), Witness(paused)]
    paused.act("pause")
    leaving.stop()
    assert not leaving.other_processes()
    assert leaving.state() == "stopped"
    running.wait_for_state("running")
    paused.wait_for_state("paused")
    for witness in witnesses:
        assert fleet.node_of(witness.sandbox) == staying
        witness.assert_alive()

    leaving.start()
    assert (leaving.state(), leaving.record()["sandboxes"]) == ("ready", 0)
    assert not leaving.other_processes()
