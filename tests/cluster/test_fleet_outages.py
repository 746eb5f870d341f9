"""PostgreSQL or S3 is down for a while."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.api import unique
from support.cluster_parts import LEASE
from support.streams import output
from support.wait import until
from support.witness import WAKES_ON_ACCESS, Witness


def assert_echoes(socket, seq):
    line = f"{unique()}\n".encode()
    socket.input(seq, line)
    assert output(socket.until_output(line)) == line


def assert_all_are_ready(fleet):
    for gateway in fleet.gateways:
        assert gateway.api.send("GET", "/readyz").status_code == 200


@pytest.mark.parametrize(
    "seconds", [0, pytest.param(1.5 * LEASE, marks=pytest.mark.long)], ids=["brief", "leases-end"]
)
def test_without_postgresql_commands_go_on_and_changes_are_refused(fleet, seconds):
    sandbox = fleet.api.create()
    witness, vmm, key = Witness(sandbox), fleet.vmm_of(sandbox), unique()
    before = [record["id"] for record in fleet.api.list("/v1/sandboxes")]
    create = ("POST", "/v1/sandboxes", {"template": "base"})
    with sandbox.command(["cat"], stdin=True).websocket() as socket:
        assert_echoes(socket, 1)
        fleet.postgres.stop()
        for api in (gateway.api for gateway in fleet.gateways):
            assert api.refused(503, *create, key=key).code == "service_unavailable"
            assert api.refused(503, "DELETE", sandbox.path).code == "service_unavailable"
        time.sleep(seconds)
        assert_echoes(socket, 2)
        assert_all_are_ready(fleet)

        fleet.postgres.start()
        for gateway in fleet.gateways:
            until(lambda api=gateway.api: api.send("GET", sandbox.path).is_success, "an answer")
        for node in fleet.nodes:
            fleet.wait_for_state(node, "ready")
        assert_echoes(socket, 3)

    assert [record["id"] for record in fleet.api.list("/v1/sandboxes")] == before
    assert fleet.vmm_of(sandbox) == vmm
    fleet.api.operate(*create, key=key)
    for node in fleet.nodes:
        fleet.create_on(node)
    witness.assert_alive()


def test_an_operation_under_way_when_postgresql_goes_is_finished(fleet):
    sandbox = fleet.api.create()
    witness, vmm, node = Witness(sandbox), fleet.vmm_of(sandbox), fleet.node_of(sandbox)
    vmm.suspend()
    accepted = fleet.api.post(f"{sandbox.path}:stop")
    sandbox.wait_for_state("stopping")
    fleet.postgres.stop()
    vmm.resume()
    until(lambda: vmm not in node.other_processes(), "the stop to end the VMM")
    fleet.postgres.start()
    for gateway in fleet.gateways:
        until(lambda api=gateway.api: api.send("GET", sandbox.path).is_success, "an answer")
    assert fleet.api.finish(accepted)["state"] == "succeeded"
    assert sandbox.state() == "stopped"
    sandbox.act("start")
    witness.assert_files_kept()


def test_without_s3_a_suspend_fails_and_loses_nothing(fleet):
    first, second = fleet.nodes
    sandbox = fleet.create_on(first, **WAKES_ON_ACCESS)
    witness = Witness(sandbox)
    fleet.s3.stop()
    assert sandbox.sh("echo unhindered") == "unhindered"
    failed = sandbox.attempt("suspend")
    assert (failed["state"], failed["terminal_error_code"]) == ("failed", "service_unavailable")
    assert sandbox.state() == "running"
    witness.assert_files_kept()
    assert fleet.api.create().sh("echo cached") == "cached"
    assert_all_are_ready(fleet)

    fleet.s3.start()
    sandbox.act("suspend")
    with fleet.only(second):
        witness.assert_alive()
    assert fleet.node_of(sandbox) == second


@pytest.mark.long
def test_a_suspend_under_way_when_postgresql_goes_ends_and_loses_nothing(fleet):
    sandbox = fleet.api.create()
    witness, vmm, node = Witness(sandbox), fleet.vmm_of(sandbox), fleet.node_of(sandbox)
    vmm.suspend()
    accepted = fleet.api.post(f"{sandbox.path}:suspend")
    sandbox.wait_for_state("suspending")
    fleet.postgres.stop()
    vmm.resume()
    node.logs[-1].wait_for(f"{accepted['operation_id']} cannot be recorded")
    fleet.postgres.start()
    for gateway in fleet.gateways:
        until(lambda api=gateway.api: api.send("GET", sandbox.path).is_success, "an answer")
    assert fleet.api.finish(accepted)["terminal_error_code"] == "service_unavailable"
    assert sandbox.state() == "running"
    witness.assert_alive()


@pytest.mark.long
def test_a_node_that_is_told_to_stop_waits_for_s3(fleet):
    leaving, staying = fleet.nodes
    sandbox = fleet.create_on(leaving)
    witness = Witness(sandbox)
    fleet.s3.stop()
    with ThreadPoolExecutor() as threads:
        stopped = threads.submit(leaving.stop)
        leaving.logs[-1].wait_for("cannot stop yet")
        fleet.s3.start()
        stopped.result()
    sandbox.wait_for_state("running")
    assert fleet.node_of(sandbox) == staying
    witness.assert_alive()
