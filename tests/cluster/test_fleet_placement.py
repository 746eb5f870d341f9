"""Which node a sandbox goes to."""

import signal

import pytest
from support.sandbox import Sandbox
from support.wait import until
from support.witness import Witness

POOLS = "/admin/api/v1/warm-pools"
CREATE = ("POST", "/v1/sandboxes", {"template": "base"})


def test_a_full_node_passes_work_on_and_a_full_fleet_says_so(fleet):
    roomy, other = fleet.nodes
    small = fleet.add_node("[capacity]\nmemory_mib = 512\n").start()
    for node in roomy, other:
        fleet.set_mode(node, "cordon")
    sleeper = fleet.api.create()
    witness = Witness(sleeper)
    sleeper.act("suspend")

    # Both are given to the node before it can say that it has room for one.
    small.process.send_signal(signal.SIGSTOP)
    accepted = [fleet.api.call(*CREATE) for _ in range(2)]
    created = [Sandbox(fleet.api, each["sandbox_id"]) for each in accepted]
    assert [fleet.node_of(sandbox) for sandbox in created] == [small, small]
    fleet.set_mode(roomy, "uncordon")
    small.process.send_signal(signal.SIGCONT)
    assert [fleet.api.finish(each)["state"] for each in accepted] == ["succeeded"] * 2
    assert {fleet.node_of(sandbox) for sandbox in created} == {small, roomy}

    fleet.set_mode(roomy, "cordon")
    for refused in fleet.api.attempt(*CREATE), sleeper.attempt("wake"):
        assert refused["terminal_error_code"] == "capacity_unavailable"
        assert "memory" in refused["terminal_error"]["message"]
    assert (sleeper.state(), fleet.node_of(sleeper)) == ("suspended", small)

    fleet.set_mode(roomy, "uncordon")
    sleeper.act("wake")
    assert fleet.node_of(sleeper) == roomy
    witness.assert_alive()


def test_with_every_node_cordoned_a_create_is_refused(fleet):
    for node in fleet.nodes:
        fleet.set_mode(node, "cordon")
    before = fleet.api.list("/v1/sandboxes")
    assert "sandlot admin node list" in fleet.api.refused(503, *CREATE).message
    assert fleet.api.list("/v1/sandboxes") == before


def test_a_create_goes_to_a_pooled_vm_and_else_to_the_emptier_node(fleet):
    def set_pool(size):
        def is_known(gateway):
            return [pool["ready_slots"] for pool in gateway.api.list(POOLS)] == [size]

        fleet.api.call("PUT", POOLS, {"template_name": "base", "target_ready_slots": size})
        until(lambda: all(map(is_known, fleet.gateways)), f"{size} pooled VMs")

    def has_less_room(fuller, emptier):
        def says_so(gateway):
            listed = gateway.api.list("/admin/api/v1/nodes")
            free = {node["id"]: node["free_memory_mib"] for node in listed}
            return free[fuller.id] < free[emptier.id]

        return all(map(says_so, fleet.gateways))

    ballast = {node: fleet.create_on(node) for node in fleet.nodes}
    try:
        set_pool(1)
        fuller, emptier = sorted(fleet.nodes, key=lambda node: -len(node.other_processes()))
        ballast[emptier].delete()
        until(lambda: has_less_room(fuller, emptier), "the nodes' reports")
        record = fleet.api.create().record()
        assert (record["node_id"], record["started_from"]) == (fuller.id, "pool")
    finally:
        set_pool(0)
    assert fleet.node_of(fleet.api.create()) == emptier


@pytest.mark.long
def test_a_stopped_nodes_sandbox_runs_again_once_another_has_room(fleet):
    leaving, other = fleet.nodes
    small = fleet.add_node("[capacity]\nmemory_mib = 512\n").start()
    occupant, sandbox = fleet.create_on(small), fleet.create_on(leaving)
    witness = Witness(sandbox)
    fleet.set_mode(other, "cordon")
    leaving.stop()
    fleet.wait_for_state(leaving, "stopped")
    assert (sandbox.state(), fleet.node_of(sandbox)) == ("migrating", small)
    small.logs[-1].wait_for(f"{sandbox.id}: restore failed")

    occupant.delete()
    sandbox.wait_for_state("running")
    witness.assert_alive()
