"""A node is cut off while its VMs run on, and then comes back."""

import pytest
from support import host
from support.api import unique
from support.cluster_parts import SHORT_LEASE
from support.sandbox import Sandbox
from support.snapshots import delete_snapshot, snapshot
from support.wait import until
from support.witness import WAKES_ON_ACCESS, Witness


@pytest.fixture
def island(fleet):
    return fleet.add_node(lease=SHORT_LEASE).start()


@pytest.fixture
def save(fleet):
    """Snapshots a sandbox with a live `sleep 777`, and then writes what the snapshot lacks."""
    made = []

    def save_and_go_on(sandbox):
        sandbox.start("echo saved >~/note; exec sleep 777")
        until(lambda: sandbox.is_running("sleep 777"), "the process to start")
        made.append(snapshot(sandbox))
        sandbox.sh("echo unsaved >>~/note")

    yield save_and_go_on
    for record in made:
        delete_snapshot(fleet.api, record)


def lose(fleet, node):
    node.machine.cut_off()
    fleet.wait_for_state(node, "lost")


def assert_is_as_saved(sandbox):
    assert sandbox.sh("cat ~/note") == "saved"
    assert sandbox.is_running("sleep 777")


def test_a_lost_node_restarts_nothing_and_on_its_return_runs_no_second_copy(fleet, island, save):
    saved, unsaved, sleeper = fleet.create_on(island, 3, **WAKES_ON_ACCESS)
    save(saved)
    witnesses = [Witness(unsaved), Witness(sleeper)]
    vmms = {island.vmm_of(saved), island.vmm_of(unsaved)}
    sleeper.act("suspend")
    fleet.api.refused(409, "POST", f"{saved.path}:recover")

    lose(fleet, island)
    assert not fleet.api.get(f"{island.path}/health")["healthy"]
    for sandbox in saved, unsaved:
        assert (sandbox.state(), sandbox.ready_condition()["reason"]) == ("running", "node_lost")
        for action, body in ("exec", {"command": ["true"]}), ("suspend", None):
            refusal = fleet.api.refused(503, "POST", f"{sandbox.path}:{action}", body)
            assert refusal.details["reason"] == "node_lost"
    sleeper.sh("echo elsewhere >/dev/shm/note")
    assert fleet.node_of(sleeper) != island

    fleet.api.refused(412, "POST", f"{unsaved.path}:recover")
    key = unique()
    recovery = fleet.api.operate("POST", f"{saved.path}:recover", key=key)
    successor = Sandbox(fleet.api, recovery["target_id"])
    assert successor.id != saved.id
    assert fleet.api.post(f"{saved.path}:recover", key=key)["sandbox_id"] == successor.id
    assert_is_as_saved(successor)
    assert successor.sh("echo $SANDLOT_SANDBOX_ID") == successor.id

    elsewhere = {fleet.vmm_of(sleeper), fleet.vmm_of(successor)}
    others = [node for node in fleet.nodes if node != island]
    assert set().union(*(node.other_processes() for node in others)) == elsewhere

    island.machine.reconnect()
    fleet.wait_for_state(island, "ready")
    assert saved.sh("cat ~/note") == "saved\nunsaved"
    assert saved.ready_condition()["reason"] != "node_lost"
    assert sleeper.sh("cat /dev/shm/note") == "elsewhere"
    assert island.other_processes() == vmms

    # What the node still has of the sleeper is out of date, and must not be what wakes.
    sleeper.act("suspend")
    with fleet.only(island):
        assert sleeper.sh("cat /dev/shm/note") == "elsewhere"
    assert fleet.node_of(sleeper) == island
    for witness in witnesses:
        witness.assert_alive()


def test_a_terminated_node_that_comes_back_ends_its_copies(fleet, island, save):
    saved, unsaved = fleet.create_on(island, 2, **WAKES_ON_ACCESS)
    save(saved)
    vmms = [island.vmm_of(saved), island.vmm_of(unsaved)]
    assert "lease" in fleet.api.refused(409, "POST", f"{island.path}:terminate").message

    lose(fleet, island)
    terminated = fleet.cli_json("admin", "node", "terminate", island.name)
    assert (terminated["state"], terminated["sandboxes"]) == ("terminated", 0)
    assert (saved.state(), unsaved.state()) == ("suspended", "failed")
    assert_is_as_saved(saved)
    successor = fleet.vmm_of(saved)
    assert all(map(host.is_alive, vmms))

    island.machine.reconnect()
    until(lambda: not island.other_processes(), "the node to end its VMs")
    assert island.state() == "terminated"
    assert (saved.state(), unsaved.state()) == ("running", "failed")
    assert fleet.vmm_of(saved) == successor
    assert_is_as_saved(saved)
