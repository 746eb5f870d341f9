"""The audit log, and what an operator sees and does across organizations."""

import json

from support import e2b
from support.api import Api, unique, unknown_id
from support.tenant import Tenant
from support.wait import until

ADMIN = "/admin/api/v1"
EVENTS = f"{ADMIN}/audit-events"


def events(api, count, **filters):
    """Oldest first. In a fleet, those of another process take a moment to arrive."""
    until(lambda: len(api.list(EVENTS, **filters)) >= count, f"{count} audit events")
    found = api.list(EVENTS, limit=2, **filters)[::-1]
    assert len(found) == count, found
    return found


def test_an_operator_sees_and_drives_anothers_sandbox(server, api, tenant):
    sandbox = tenant.api.create()
    sandbox.sh("true")
    path = f"{ADMIN}/sandboxes/{sandbox.id}"
    [listed] = api.list(f"{ADMIN}/sandboxes", org_id=tenant.id)
    assert (listed["id"], api.get(path)["org_id"]) == (sandbox.id, tenant.id)
    assert api.list(f"{ADMIN}/sandboxes", org_id=tenant.id, state="paused") == []
    tenant.api.refused(403, "GET", path)
    tenant.api.refused(403, "POST", f"{path}:force-pause")
    assert "sandboxes" in api.refused(412, "DELETE", tenant.path).message

    steps = {"start": "running", "pause": "paused", "resume": "running", "suspend": "suspended"}
    steps |= {"restore": "running", "wake": "running", "kill": "stopped", "stop": "stopped"}
    for action, state in (steps | {"delete": "deleted"}).items():
        accepted = api.post(f"{path}:force-{action}")
        operation = f"{ADMIN}/operations/{accepted['operation_id']}"
        ended = api.call("GET", operation, headers={"Prefer": "wait=300"})
        assert (ended["state"], ended["result"]["state"]) == ("succeeded", state)
    assert not sandbox.exists()
    api.refused(404, "POST", f"{ADMIN}/sandboxes/{unknown_id('sbx')}:force-kill")

    operations = api.list(f"{ADMIN}/operations", org_id=tenant.id, sandbox_id=sandbox.id, limit=4)
    kinds = {f"{action}_sandbox" for action in ["create", *steps, "delete"]}
    assert sorted(operation["kind"] for operation in operations) == sorted(kinds)

    # The command is not among them.
    trail = events(api, 11, target=sandbox.id, org_id=tenant.id)
    assert {event["action"] for event in trail if event["user_id"] == tenant.user_id} == {
        "POST /v1/sandboxes",
        "POST /admin/api/v1/sandboxes/{id}:force-pause",
    }


def test_changes_and_logins_are_recorded_without_their_secrets(server, api):
    team = Tenant(server, role="organization_admin")
    value, password, email = unique(), unique(), f"{unique()}@example.com"
    headers = {"X-Request-Id": "trace-1", "X-Forwarded-For": "192.0.2.7"}
    team.api.call("PUT", "/v1/secrets/token", {"value": value}, headers=headers)
    team.api.list("/v1/secrets")
    reader = team.issue_key(["ecw"]).token
    assert e2b.control(server, "DELETE", "/sandboxes/" + "0" * 32, key=reader).status_code == 403
    user = {"email": email, "role": "member", "password": password}
    user_id = team.api.post(f"{team.path}/users", user)["id"]
    for tried in value, password:
        login = {"email": email, "password": tried}
        answer = Api(server, None).send("POST", "/auth/v1/sessions", login)
    token = answer.json()["token"]

    seen = events(team.api, 9)
    assert sorted((event["action"], event["status"]) for event in seen) == [
        ("DELETE /sandboxes/{id}", 403),
        ("POST /admin/api/v1/orgs", 201),
        *[("POST /admin/api/v1/orgs/{id}/api-keys", 201)] * 2,
        *[("POST /admin/api/v1/orgs/{id}/users", 201)] * 2,
        ("POST /auth/v1/sessions", 200),
        ("POST /auth/v1/sessions", 401),
        ("PUT /v1/secrets/{name}", 201),
    ]
    for secret in value, password, token, reader, team.api.token:
        assert secret not in json.dumps(seen) + server.log()

    [put] = events(api, 1, org_id=team.id, target="token")
    key_id = team.api.list(f"{team.path}/api-keys")[0]["id"]
    assert (put["user_id"], put["key_id"], put["request_id"]) == (team.user_id, key_id, "trace-1")
    assert put["address"]
    assert put["forwarded_for"].startswith("192.0.2.7")
    assert put in events(team.api, 2, key_id=key_id)
    [failed] = events(team.api, 1, user_id=user_id, outcome="failed")
    assert (failed["email"], failed["error_code"]) == (email, "unauthorized")
    events(team.api, 1, target="sbx_00000000-0000-0000-0000-000000000000")
    before = team.api.list(EVENTS, until=put["created_at"])
    since = team.api.list(EVENTS, since=put["created_at"])
    assert (len(before), len(since)) == (3, 6)

    Api(server, token).refused(403, "GET", EVENTS)
    team.api.refused(404, "GET", EVENTS, params={"org_id": Tenant(server).id})
    for name in "since", "outcome", "user_id", "target":
        assert api.refused(400, "GET", EVENTS, params={name: "\0"}).details == {"field": name}


def test_the_rest_of_the_admin_api_says_that_it_is_not_supported(api):
    assert "not supported" in api.refused(400, "GET", f"{ADMIN}/firewall-rules").message
