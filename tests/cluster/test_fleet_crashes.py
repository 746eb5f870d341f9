"""A gateway or a node is killed."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from support import host
from support.api import WAIT, unique
from support.sandbox import Sandbox
from support.witness import Counter, Witness


def test_a_killed_node_adopts_its_vms_and_finishes_what_was_accepted(fleet):
    node = fleet.nodes[0]
    with fleet.only(node):
        sandbox = fleet.api.create()
        witness, counter, vmm = Witness(sandbox), Counter(sandbox), node.vmm_of(sandbox)
        with counter.attach() as stream:
            counter.read_some(stream)
            node.kill()
            with contextlib.suppress(httpx.TransportError):
                counter.read_rest(stream)
        assert host.is_alive(vmm)
        accepted = fleet.api.post("/v1/sandboxes", {"template": "base"})
        assert sandbox.state() == "running"
        node.start()
        assert fleet.api.finish(accepted)["state"] == "succeeded"
    assert fleet.vmm_of(sandbox) == vmm
    counter.finish()
    witness.assert_alive()


def test_output_resumes_through_the_other_gateway_after_one_is_killed(fleet):
    survivor, victim = fleet.gateways
    sandbox = fleet.api.create()
    counter = Counter(sandbox)
    with counter.attach(victim) as stream:
        counter.read_some(stream)
        victim.kill()
        with pytest.raises(httpx.TransportError):
            counter.read_rest(stream)
    counter.finish(survivor)
    # The balancer's clients notice nothing.
    assert [sandbox.sh("echo here") for _ in range(2)] == ["here"] * 2


def test_an_idempotency_key_holds_across_gateways(fleet):
    apis = [gateway.api for gateway in fleet.gateways]

    def at_once(path, body=None):
        key = unique()
        with ThreadPoolExecutor(4) as threads:
            return list(threads.map(lambda api: api.post(path, body, key=key), apis * 2)), key

    before = len(fleet.api.list("/v1/sandboxes"))
    answers, key = at_once("/v1/sandboxes", {"template": "base"})
    (sandbox_id,) = {answer["sandbox_id"] for answer in answers}
    assert len(fleet.api.list("/v1/sandboxes")) == before + 1
    for api in apis:
        other_body = {"template": "base", "metadata": {"is": "other"}}
        refusal = api.refused(409, "POST", "/v1/sandboxes", other_body, key=key)
        assert refusal.code == "idempotency_conflict"

    sandbox, key = Sandbox(fleet.api, sandbox_id), unique()
    for api in apis:
        Sandbox(api, sandbox_id).command("echo ran >>~/runs", key=key).run()
    assert sandbox.sh("cat ~/runs") == "ran"

    answers, key = at_once(f"{sandbox.path}:suspend")
    (operation_id,) = {answer["operation_id"] for answer in answers}
    fleet.api.finish(answers[0])
    # The key outlasts a move, too.
    (other,) = set(fleet.nodes) - {fleet.node_of(sandbox)}
    with fleet.only(other):
        sandbox.act("wake")
    again = fleet.api.post(f"{sandbox.path}:suspend", key=key, headers=WAIT)
    assert (again["operation_id"], sandbox.state()) == (operation_id, "running")
