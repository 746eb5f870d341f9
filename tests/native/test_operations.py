"""Operations, `Prefer: wait` and idempotency keys."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from support import contract
from support.api import unique, unknown_id
from support.sandbox import Sandbox
from support.streams import output
from support.wait import until

CREATE = {"template": "base"}


def test_a_client_that_polls_sees_the_create_succeed(tenant):
    accepted = tenant.api.post("/v1/sandboxes", CREATE)
    path = f"/v1/operations/{accepted['operation_id']}"
    until(lambda: tenant.api.get(path)["state"] not in ("queued", "running"), "the create")
    operation = tenant.api.get(path)
    assert (operation["kind"], operation["state"]) == ("create_sandbox", "succeeded")
    assert operation["target_id"] == accepted["sandbox_id"]
    assert operation["result"]["state"] == "running"
    assert operation["result"].get("action") is None
    assert operation["terminal_error"] is operation["terminal_error_code"] is None
    assert operation["created_at"] <= operation["started_at"] <= operation["completed_at"]


def test_prefer_wait_answers_with_the_ended_operation(tenant):
    response = tenant.api.send("POST", "/v1/sandboxes", CREATE, headers={"Prefer": "wait=9999"})
    assert (response.status_code, response.headers["Preference-Applied"]) == (202, "wait=300")
    assert response.json()["operation"]["state"] == "succeeded"


def test_prefer_wait_on_reading_an_operation(api, sandbox):
    accepted = api.post(f"{sandbox.path}:suspend")
    path = f"/v1/operations/{accepted['operation_id']}"
    response = api.send("GET", path, headers={"Prefer": "respond-async, wait=60"})
    assert response.headers["Preference-Applied"] == "wait=60"
    assert response.json()["state"] == "succeeded"


def test_a_wait_that_runs_out_leaves_the_operation_going(server, api, sandbox):
    vmm = server.vmm_of(sandbox)
    vmm.suspend()
    accepted = api.post(f"{sandbox.path}:pause", headers={"Prefer": "wait=1"})
    vmm.resume()
    assert "operation" not in accepted
    assert api.finish(accepted)["state"] == "succeeded"


def test_operation_events_as_pages_and_as_a_stream(api, sandbox):
    path = f"/v1/operations/{api.post(f'{sandbox.path}:suspend')['operation_id']}/events"
    streamed = api.stream("GET", path).rest()
    names = ["operation.created", "operation.claimed", "operation.completed"]
    assert [event.name for event in streamed] == names
    assert [event.id for event in streamed] == [event["sequence"] for event in streamed]
    assert api.list(path, limit=2) == streamed
    resumed = api.stream("GET", path, headers={"Last-Event-ID": str(streamed[0].id)}).rest()
    assert resumed == streamed[1:]


def test_a_failed_operation_ends_with_a_failed_event(api):
    operation = api.attempt("POST", "/v1/sandboxes", {"template": "absent"})
    events = api.list(f"/v1/operations/{operation['id']}/events")
    assert events[-1]["event_type"] == "operation.failed"


def test_operations_run_in_the_order_of_their_requests(api, sandbox):
    actions = ["pause", "resume", "suspend", "restore", "pause"]
    accepted = [api.post(f"{sandbox.path}:{action}") for action in actions]
    states = [api.finish(each)["result"]["state"] for each in accepted]
    assert states == ["paused", "running", "suspended", "running", "paused"]


def test_concurrent_wakes_all_succeed(sandbox):
    sandbox.act("suspend")
    with ThreadPoolExecutor(6) as pool:
        operations = list(pool.map(sandbox.act, ["wake"] * 6))
    assert {operation["result"]["state"] for operation in operations} == {"running"}
    assert sandbox.sh("echo awake") == "awake"


@pytest.mark.parametrize(
    "operation", [o for o in contract.OPERATIONS if o.needs_idempotency_key], ids=lambda o: o.id
)
def test_an_idempotency_key_is_required(api, shared, operation):
    body = {"template": "base", "command": ["true"], "timeout": "1h"}
    path = operation.path.format(id=shared.id, port=80)
    assert "Idempotency-Key" in api.refused(400, operation.method, path, body, key=None).message


def test_an_overlong_idempotency_key_is_refused(api):
    api.refused(400, "POST", "/v1/sandboxes", CREATE, key="k" * 1025)


def test_racing_repeats_of_a_create_make_one_sandbox(tenant):
    def create(_):
        return tenant.api.post("/v1/sandboxes", CREATE, key="k" * 1024)

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(create, range(8)))
    assert len({(answer["operation_id"], answer["sandbox_id"]) for answer in answers}) == 1
    tenant.api.finish(answers[0])
    assert len(tenant.api.list("/v1/sandboxes")) == 1


def test_a_repeat_is_compared_as_parsed(tenant):
    api, key = tenant.api, unique()
    first = api.post("/v1/sandboxes", {"template": "base", "env": {"A": "1", "B": "2"}}, key=key)
    respelled = b'{ "env": {"B": "2", "A": "\\u0031"},\n "template": "base", "ignored": 1 }'
    headers = {"Content-Type": "application/json; charset=utf-8"}
    again = api.post("/api/v1/sandboxes", key=key, content=respelled, headers=headers)
    assert again["operation_id"] == first["operation_id"]
    assert api.refused(409, "POST", "/v1/sandboxes", CREATE, key=key).code == "idempotency_conflict"


def test_a_key_is_scoped_by_organization_and_route(api, tenant, sandbox, shared):
    key = unique()
    absent = {"template": "absent"}
    ours = api.post("/v1/sandboxes", absent, key=key)
    assert tenant.api.post("/v1/sandboxes", absent, key=key)["sandbox_id"] != ours["sandbox_id"]
    paused = api.operate("POST", f"{sandbox.path}:pause", key=key)
    api.operate("POST", f"{sandbox.path}:wake", key=key)
    assert api.operate("POST", f"{sandbox.path}:pause", key=key) == paused
    assert sandbox.state() == "running"
    assert api.refused(409, "POST", f"{shared.path}:pause", key=key).code == "idempotency_conflict"


def test_a_refused_request_does_not_use_up_its_key(api, shared):
    key = unique()
    api.refused(404, "POST", f"{Sandbox(api, unknown_id('sbx')).path}:wake", key=key)
    assert api.operate("POST", f"{shared.path}:wake", key=key)["target_id"] == shared.id


def test_a_repeated_delete_is_accepted_after_the_sandbox_has_gone(api, sandbox):
    key = unique()
    deleted = api.operate("DELETE", sandbox.path, key=key)
    assert api.call("DELETE", sandbox.path, key=key)["operation"] == deleted
    api.refused(404, "DELETE", sandbox.path)


def test_a_repeated_command_is_the_same_process_with_a_new_token(api, shared):
    key = unique()
    script = f"echo ran >>/tmp/{key}; cat /tmp/{key}"
    first = shared.command(script, key=key)
    assert output(first.run()) == b"ran\n"
    second = shared.command(script, key=key)
    assert second.id == first.id
    first.attach_refused(401)
    assert output(second.run()) == b"ran\n"

    path = f"{shared.path}/commands"
    different = api.refused(409, "POST", path, {"command": ["true"]}, key=key)
    assert different.code == "idempotency_conflict"
    api.call("DELETE", second.session_path)
    ended = api.refused(409, "POST", path, {"command": ["sh", "-c", script]}, key=key)
    assert ended.details["reason"] == "session_ended"
