"""Organizations, API keys and attach tokens."""

import re
import time
from datetime import datetime

import pytest
from support import contract
from support.api import unique, unknown_id
from support.guest import PAUSE
from support.sandbox import Sandbox
from support.streams import only, output, types
from support.tenant import Tenant

# With body_of(), valid for every route that takes a body.
BODY = {"template": "base", "command": ["true"], "timeout": "1h", "signal": 15, "metadata": {}}
ON_A_SANDBOX = [o for o in contract.OPERATIONS if o.path.startswith("/v1/sandboxes/{id}")]


def path_of(operation, sandbox_id, process_id):
    ids = {"process_id": process_id, "sid": process_id, "snapshot_id": unknown_id("snap")}
    path = operation.path.format(id=sandbox_id, port=80, **ids)
    return f"{path}?path=f" if path.endswith(("/files", "/archive")) else path


def body_of(operation):
    protocol = "cdp" if operation.id == "createProtocolSession" else "tcp"
    files = {"length": 1, "data_base64": "", "entries": [], "window_seconds": 1}
    files |= {"old_path": "a", "new_path": "b"}
    if operation.path.endswith(":rollback"):
        return {"snapshot_name": "any"}
    if operation.path.endswith((":fork", ":checkpoint", "snapshots")):
        return {}
    return BODY | files | {"port": 80, "protocol": protocol, "path": "/tmp"}


def test_anothers_sandbox_looks_like_one_that_does_not_exist(tenant, sandbox):
    command = sandbox.start(["sleep", "600"])
    unknown = unknown_id("sbx")
    for operation in ON_A_SANDBOX:
        theirs, nobodys = (
            tenant.api.refused(
                404, operation.method, path_of(operation, each, command.id), body_of(operation)
            )
            for each in (sandbox.id, unknown)
        )
        assert theirs.message.replace(sandbox.id, unknown) == nobodys.message
    assert tenant.api.list("/v1/sandboxes") == []
    assert sandbox.is_running("sleep 600")

    path = f"/v1/operations/{sandbox.act('wake')['id']}"
    tenant.api.refused(404, "GET", path)
    tenant.api.refused(404, "GET", f"{path}/events")


def test_a_process_is_reached_only_through_its_own_sandbox(tenant, shared):
    command = shared.start(["sleep", "601"])
    own = tenant.api.create()
    for operation in ON_A_SANDBOX:
        if "{process_id}" in operation.path or "{sid}" in operation.path:
            tenant.api.refused(
                404, operation.method, path_of(operation, own.id, command.id), body_of(operation)
            )
    assert shared.is_running("sleep 601")
    command.kill()


def test_a_key_with_no_user_may_only_read(tenant):
    sandbox = tenant.api.create()
    command = sandbox.start(["sleep", "600"])
    reader = tenant.issue_key()
    assert reader.list("/v1/sandboxes")[0]["id"] == Sandbox(reader, sandbox.id).record()["id"]
    assert reader.get(command.path)["command"] == ["sleep", "600"]
    assert reader.get(f"/v1/operations/{sandbox.act('wake')['id']}")["state"] == "succeeded"
    reader.refused(403, "POST", "/v1/sandboxes", BODY)
    for operation in ON_A_SANDBOX:
        if operation.method != "GET" and not operation.path.endswith((":stat", ":list", ":read")):
            reader.refused(
                403,
                operation.method,
                path_of(operation, sandbox.id, command.id),
                body_of(operation),
            )
    assert sandbox.is_running("sleep 600")


def test_a_key_for_the_e2b_surface_does_not_open_this_one(tenant):
    other = tenant.issue_key(["ecw"], user_id=tenant.user_id)
    assert re.fullmatch("e2b_[0-9a-f]{40}", other.token)
    assert other.send("GET", "/v1/sandboxes").status_code in (401, 403)


def test_only_the_first_organizations_administrators_manage_organizations(server, api):
    outsider = Tenant(server, role="organization_admin")
    assert outsider.id in [org["id"] for org in api.list("/admin/api/v1/orgs", limit=2)]
    outsider.api.refused(403, "GET", "/admin/api/v1/orgs")
    outsider.api.refused(403, "POST", "/admin/api/v1/orgs", {"name": unique()})


def test_bad_admin_requests(server, api, tenant):
    user = {"email": "a@example.com", "role": "member"}
    api.refused(404, "POST", f"/admin/api/v1/orgs/{unknown_id('org')}/users", user)
    key = {"name": "k", "allowed_surfaces": ["native"]}
    for path, body in [
        ("/admin/api/v1/orgs", {"name": unique(), "colour": "red"}),
        (f"{tenant.path}/users", user | {"role": "king"}),
        (f"{tenant.path}/api-keys", key | {"allowed_surfaces": []}),
        (f"{tenant.path}/api-keys", key | {"user_id": Tenant(server).user_id}),
    ]:
        assert api.send("POST", path, body).status_code in (400, 404, 422), body


def test_a_token_opens_one_session_and_nothing_else(api, shared):
    mine, other = shared.command(["true"]), shared.command(["true"])
    mine.data_plane.refused(403, "GET", other.events_path)
    api.refused(401, "GET", shared.path, headers={"Authorization": f"Bearer {mine.token}"})
    mine.data_plane.refused(404, "GET", shared.path)
    api.refused(404, "GET", other.path)


def test_missing_and_malformed_tokens(api, shared):
    command = shared.command(["true"])
    for token, status in [(None, 401), ("dpt_" + "0" * 64, 401), ("dpt_1", 400), (api.token, 400)]:
        api.on_data_plane(token).refused(status, "GET", command.events_path)
    for name in "token", "access_token", "data_plane_token":
        command.attach_refused(400, params={name: command.token})
    api.refused(404, "GET", command.path)


def test_a_token_may_come_as_a_subprotocol(api, shared):
    command = shared.command(["echo", "hi"])
    headers = {"Sec-WebSocket-Protocol": command.token}
    events = api.on_data_plane(None).stream("GET", command.events_path, headers=headers).rest()
    assert output(events) == b"hi\n"


def test_revoking_cuts_streams_and_leaves_the_process(api, shared):
    command = shared.command(["sleep", "602"])
    with command.events() as stream, command.websocket() as socket:
        stream.until("process_started")
        socket.until("attached")
        assert api.call("DELETE", command.session_path)["state"] == "revoked"
        for reader in stream, socket:
            assert reader.rest()[-1] == {"type": "closed", "reason": "revoked"}
    command.attach_refused(401)
    assert api.get(command.session_path)["state"] == "revoked"
    assert shared.is_running("sleep 602")
    command.kill()


def test_an_expired_token_refuses_new_readers_but_keeps_open_ones(make_server):
    sandbox = make_server('[sessions]\nattach_token_ttl = "2s"\n').start().api.create()
    key = unique()
    command = sandbox.command(f"{PAUSE}; echo late", key=key)
    with command.events() as stream:
        stream.until_output(b"waiting")
        expiry = datetime.fromisoformat(command.handle["attach"]["expires_at"]).timestamp()
        assert expiry - time.time() <= 2
        time.sleep(max(0, expiry + 0.2 - time.time()))
        command.attach_refused(401)
        command.signal(10)
        events = stream.rest()
    assert output(events) == b"late\n"
    assert "error" not in types(events)
    renewed = sandbox.command(f"{PAUSE}; echo late", key=key)
    assert only(renewed.run(), "process_exited")["exit_code"] == 0


@pytest.mark.last
def test_keys_and_tokens_reach_neither_database_nor_log_nor_guest(server, tenant):
    sandbox = tenant.api.create()
    command = sandbox.command("env; sudo cat /proc/1/environ /proc/cmdline")
    seen_by_guest = output(command.run())
    command.attach_refused(400, params={"token": command.token})
    database = b"".join(path.read_bytes() for path in server.data_dir.glob("sandlot.db*"))
    assert sandbox.id.encode() in database
    assert b"PATH=" in seen_by_guest
    vmm_arguments = " ".join(server.vmm_of(sandbox).cmdline())
    places = [database, seen_by_guest, server.log().encode(), vmm_arguments.encode()]
    places.append((server.folder_of(sandbox) / "vm.json").read_bytes())
    for secret in server.api.token, server.env["E2B_API_KEY"], tenant.api.token, command.token:
        digits = secret.split("_")[-1]
        for place in places:
            found = digits.encode() in place or bytes.fromhex(digits) in place
            assert not found, f"a secret is in {place[:80]}"
    assert (server.data_dir / "admin-keys.json").stat().st_mode & 0o777 == 0o600
