"""Every route that the server has, tried by every kind of caller who must not get through.

The requests name another organization's real objects. The last test sends the same ones as their
owner, which shows that the refusals were for the caller and not for the request.
"""

import base64
import contextlib
import dataclasses
import hashlib
import re
import sqlite3

import pytest
from organizations import SURFACES, UPLOAD_HASH, Organization, Owner, Request, send
from route_table import FOR_EVERY_KEY, PUBLIC, SIGNED, routes_of
from support import contract
from support.api import unique
from support.e2b import e2b_id
from support.server import Server
from support.settings import PATIENCE
from support.streams import WebSocket, only
from support.tenant import Tenant
from support.wait import until

# A key that has been refused 60 times in a minute gets 429.
REFUSALS_PER_KEY = 50
# These make an object in the caller's own organization, whatever another has under that name.
MAKE_THEIR_OWN = {
    "PUT /v1/secrets/{name}",
    "POST /secrets",
    "PUT /v1/template-uploads/{key}",
    "GET /templates/{name}/files/{hash}",
    "POST /v1/templates",
    "POST /v3/templates",
    "POST /v1/templates/{name}/builds",
}
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": base64.b64encode(bytes(16)).decode(),
}


@pytest.fixture(scope="module")
def server():
    with Server() as own_server:
        yield own_server.start("--log-level", "debug")


@pytest.fixture(scope="module")
def routes(server):
    return routes_of(server)


@pytest.fixture(scope="module")
def keyed(routes):
    return [route for route in routes if route.needs_key]


@pytest.fixture(scope="module")
def lasting_owner(server):
    organization = Owner(server)
    yield organization
    organization.api.delete_sandboxes()


@pytest.fixture
def owner(lasting_owner):
    """The test must change nothing of theirs."""
    before = lasting_owner.belongings()
    yield lasting_owner
    assert lasting_owner.belongings() == before


@pytest.fixture(scope="module")
def outsider(server):
    organization = Organization(server)
    yield organization
    organization.api.delete_sandboxes()


def leaks(owner, request, response):
    """Without dashes, an id is the same in both APIs."""
    asked, told = (text.replace("-", "") for text in (f"{request} {request.body}", response.text))
    identifiers = [each.replace("-", "") for each in owner.identifiers()]
    return [each for each in identifiers if each in told and each not in asked]


def assert_answers(owner, requests, key, statuses):
    """Reports all the requests that get another status, or an answer that tells of the owner."""
    assert requests
    wrong = []
    for request in requests:
        response = send(owner.server, request, key)
        if response.status_code not in statuses or leaks(owner, request, response):
            wrong.append(f"{request}: {response.status_code} {response.text:.200}")
    assert not wrong, f"expected {statuses}:\n" + "\n".join(wrong)


def assert_refused(owner, routes, key, *statuses):
    assert_answers(owner, [owner.aim(route) for route in routes], key, statuses)


def in_batches(routes):
    return [routes[at : at + REFUSALS_PER_KEY] for at in range(0, len(routes), REFUSALS_PER_KEY)]


def test_the_table_and_the_openapi_document_have_the_same_routes(routes):
    def plain(name):
        return re.sub(r"\{\w+\}", "{}", name)

    served = {plain(str(r)) for r in routes if r.table in ("native", "data") and r.method != "*"}
    documented = {plain(f"{each.method} {each.path}") for each in contract.OPERATIONS}
    assert served | {"GET /v1/sessions/{}/proxy"} == documented
    assert {str(route) for route in routes} >= PUBLIC | SIGNED | FOR_EVERY_KEY | MAKE_THEIR_OWN


def test_open_routes_tell_nothing_of_any_organization(owner, routes):
    public = [route for route in routes if route.table == "native" and str(route) in PUBLIC]
    assert_refused(owner, public, None, 200, 422)
    assert_refused(owner, [route for route in routes if route.is_unsupported], None, 400)


def test_no_key(owner, keyed):
    requests = [owner.aim(route) for route in keyed]
    heads = [dataclasses.replace(each, method="HEAD") for each in requests if each.method == "GET"]
    aliases = [
        dataclasses.replace(each, path="/api" + each.path)
        for each in requests
        if each.path.startswith("/v1/")
    ]
    assert_answers(owner, requests + heads + aliases, None, [401])


def test_what_is_not_a_key(owner, keyed):
    envd_token = owner.e2b("GET", f"/sandboxes/{e2b_id(owner.sandbox)}")["envdAccessToken"]
    nearly = owner.key[:-1] + ("1" if owner.key.endswith("0") else "0")
    for token in nearly, owner.process.token, envd_token:
        assert_refused(owner, keyed, token, 401)


def test_a_revoked_key(owner, keyed):
    for batch in in_batches(keyed):
        body = {"name": unique(), "allowed_surfaces": SURFACES, "user_id": owner.user_id}
        issued = owner.api.post(f"{owner.path}/api-keys", body)
        assert send(owner.server, Request("GET", "/auth/v1/me"), issued["secret"]).is_success
        owner.api.call("DELETE", f"{owner.path}/api-keys/{issued['api_key']['id']}")
        assert_refused(owner, batch, issued["secret"], 401)


def test_an_expired_key(owner, keyed):
    batches = in_batches(keyed)
    *keys, newest = [
        owner.issue_key(SURFACES, user_id=owner.user_id, expires_in="1s")
        for _ in range(len(batches) + 1)
    ]
    until(lambda: newest.send("GET", "/auth/v1/me").status_code == 401, "the keys to expire")
    for batch, key in zip(batches, keys, strict=True):
        assert_refused(owner, batch, key.token, 401)


def test_a_key_of_a_disabled_organization(server, owner, keyed):
    disabled = Tenant(server, role="organization_admin")
    batches = in_batches(keyed)
    keys = [disabled.issue_key(SURFACES, user_id=disabled.user_id) for _ in batches]
    server.api.call("PATCH", disabled.path, {"disabled": True})
    for batch, key in zip(batches, keys, strict=True):
        assert_refused(owner, batch, key.token, 403)


@pytest.mark.parametrize(("table", "surface"), [("native", "ecw"), ("e2b", "native")])
def test_a_key_for_the_other_api(owner, keyed, table, surface):
    for batch in in_batches([route for route in keyed if route.table == table]):
        assert_refused(owner, batch, owner.issue_key([surface], user_id=owner.user_id).token, 403)


def test_keys_that_may_only_read(owner, keyed):
    changes = [route for route in keyed if route.changes_something]
    scopes = ["sandboxes:read", "templates:read", "secrets:read", "admin:read"]
    for fields in {}, {"user_id": owner.user_id, "scopes": scopes}:
        assert_refused(owner, changes, owner.issue_key(SURFACES, **fields).token, 403)


@pytest.mark.parametrize(
    ("scope", "roots"),
    [
        ("sandboxes:write", "sandboxes|operations|snapshots"),
        ("templates:write", "templates|template-uploads"),
        ("secrets:write", "secrets|credential-references"),
    ],
    ids=["sandboxes", "templates", "secrets"],
)
def test_a_key_with_another_scope(owner, keyed, scope, roots):
    beyond = [
        route
        for route in keyed
        if str(route) not in FOR_EVERY_KEY and not re.match(rf"(/v\d)?/({roots})\b", route.pattern)
    ]
    key = owner.issue_key(SURFACES, user_id=owner.user_id, scopes=[scope])
    assert_refused(owner, beyond, key.token, 403)


def test_a_member_on_admin_routes(server, lasting_owner, keyed):
    owner = lasting_owner
    managing = f"/admin/api/v1/orgs/{server.api.get('/auth/v1/me')['org']['id']}"
    keys = []
    for organization in owner.path, managing:
        user = {"email": f"{unique()}@example.com", "role": "member"}
        user_id = server.api.post(f"{organization}/users", user)["id"]
        body = {"name": unique(), "allowed_surfaces": SURFACES, "user_id": user_id}
        keys.append(server.api.post(f"{organization}/api-keys", body)["secret"])
    admin = [route for route in keyed if route.needs_administrator]
    # Members may set their own password, so there the other user is not found.
    passwords = [route for route in admin if route.pattern.endswith("/password")]
    before = owner.belongings()
    for key in keys:
        assert_refused(owner, [route for route in admin if route not in passwords], key, 403)
        assert_refused(owner, passwords, key, 403, 404)
    assert owner.belongings() == before


def test_an_organizations_administrator_on_operators_routes(owner, keyed):
    assert_refused(owner, [route for route in keyed if route.needs_operator], owner.key, 403)


def names_an_object(owner, route):
    request = owner.aim(route)
    is_named = "{" in route.pattern or owner.name in str(request.body)
    return is_named and not route.needs_operator and str(route) not in MAKE_THEIR_OWN


def is_a_create(route):
    return route.method == "POST" and route.pattern.endswith("/sandboxes")


def test_another_organizations_objects_are_not_found(owner, outsider, keyed):
    aimed = [route for route in keyed if names_an_object(owner, route)]
    # A native create fails later, and a list of builds is empty.
    apart = ["POST /v1/sandboxes", "GET /v1/templates/{name}/builds"]
    assert_refused(owner, [route for route in aimed if str(route) not in apart], outsider.key, 404)
    assert outsider.api.list(f"/v1/templates/{owner.name}/builds") == []


def test_nor_are_they_found_beneath_ones_own(owner, outsider, keyed):
    beneath = [r for r in keyed if re.search(r"sandboxes/\{id\}/(?!ports).*\{", r.pattern)]
    requests = [owner.aim(route, sandbox_id=outsider.sandbox.id) for route in beneath]
    key = {"name": "k", "allowed_surfaces": SURFACES, "user_id": owner.user_id}
    template = f"/v1/templates/{unique()}/builds"
    requests += [
        Request("DELETE", f"{outsider.path}/api-keys/{owner.key_id}"),
        Request("POST", f"{outsider.path}/api-keys", key),
        Request("POST", template, {"dockerfile": "FROM scratch\nCOPY . /", "context": owner.name}),
        Request("POST", "/sandboxes", {"templateID": owner.snapshot_id}, is_e2b=True),
        Request("DELETE", f"/templates/{owner.snapshot_id}", is_e2b=True),
    ]
    assert_answers(owner, requests, outsider.key, [404])


def test_nothing_starts_from_another_organizations_template_or_snapshot(owner, outsider):
    attempts = [
        ("/v1/sandboxes", {"template": template}) for template in (owner.name, owner.snapshot_id)
    ]
    attempts += [(f"{outsider.sandbox.path}:rollback", {"snapshot_name": owner.snapshot_id})]
    for path, body in attempts:
        response = outsider.api.send("POST", path, body)
        if response.status_code != 404:
            assert outsider.api.finish(response.json())["terminal_error_code"] == "not_found"


def test_lists_hold_nothing_of_another_organization(server, owner, keyed):
    # The outsider's audit log rightly holds the ids that they have asked for.
    newcomer = Tenant(server, role="organization_admin")
    key = newcomer.issue_key(SURFACES, user_id=newcomer.user_id).token
    lists = [
        r for r in keyed if r.method == "GET" and "{" not in r.pattern and not r.needs_operator
    ]
    assert_refused(owner, lists, key, 200)
    filters = {"org_id": owner.id, "sandbox_id": owner.sandbox.id, "target": owner.sandbox.id}
    filters |= {"sandboxID": e2b_id(owner.sandbox), "label": owner.name, "user_id": owner.user_id}
    for name, value in filters.items():
        filtered = [
            Request("GET", f"{route.pattern}?{name}={value}", is_e2b=route.table == "e2b")
            for route in lists
            if "openapi" not in route.pattern
        ]
        assert_answers(owner, filtered, key, [200, 403, 404])


def test_the_same_name_in_another_organization_is_another_object(server, owner, keyed):
    namesake = Tenant(server)
    key = namesake.issue_key(SURFACES, user_id=namesake.user_id).token
    making = [route for route in keyed if str(route) in MAKE_THEIR_OWN]
    assert_refused(owner, making, key, 200, 201, 202, 404, 409)


def test_an_upload_link_is_good_for_one_organization(owner, outsider, routes):
    link = outsider.e2b("GET", f"/templates/{owner.name}/files/{UPLOAD_HASH}")["url"]
    path = link.removeprefix(owner.server.url)
    swapped = Request("PUT", path.replace(outsider.id, owner.id), {}, is_e2b=True)
    assert_answers(owner, [swapped], outsider.key, [401])
    assert_refused(owner, [route for route in routes if str(route) in SIGNED], outsider.key, 401)
    assert_answers(owner, [Request("PUT", path, {}, is_e2b=True)], None, [200])


def test_mcp_tools_have_the_rights_of_the_key(owner, outsider):
    def ask(api, method, **params):
        return api.post("/mcp", {"jsonrpc": "2.0", "id": 1, "method": method, "params": params})

    values = {"sandbox_id": owner.sandbox.id, "snapshot": owner.snapshot_id, "path": "file"}
    values |= {"command": "rm file", "code": "1", "content": "changed"}
    reader = owner.issue_key(user_id=owner.user_id, scopes=["sandboxes:read"])
    for tool in ask(outsider.api, "tools/list")["result"]["tools"]:
        arguments = {name: values[name] for name in tool["inputSchema"].get("required", [])}
        call = {"name": tool["name"], "arguments": arguments}
        as_reader = ask(reader, "tools/call", **call)["result"]
        assert as_reader["isError"] != tool.get("annotations", {}).get("readOnlyHint", False)
        if as_reader["isError"]:
            assert "lacks the scope sandboxes:write" in as_reader["content"][0]["text"]
        if tool["name"] != "create_sandbox":
            as_outsider = str(ask(outsider.api, "tools/call", **call))
            assert owner.mark not in as_outsider
            assert ("there is no sandbox" in as_outsider) == bool(arguments), as_outsider


# The data plane


def status_of(server, method, path, headers):
    with server.http.stream(method, server.data_url + path, headers=headers) as response:
        return response.status_code


def expire(server, session):
    """A short `attach_token_ttl` would end the tokens that must stay good, too."""
    with contextlib.closing(sqlite3.connect(server.data_dir / "sandlot.db", PATIENCE)) as database:
        database.execute("UPDATE sessions SET token_expires_at = 1 WHERE id = ?", [session["id"]])
        database.commit()


def test_a_session_opens_only_to_its_own_current_token(server, owner, outsider, routes):
    guarded = [route for route in routes if route.table == "data" and str(route) not in PUBLIC]
    assert guarded

    def new_session(route):
        if "/proxy" in route.pattern:
            return owner.port_session()
        return owner.api.post(f"{owner.sandbox.path}/process-sessions", {"command": ["true"]})

    def attach(route, session, token):
        path = route.pattern.replace("{sid}", session["id"]).replace("{path...}", "")
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return status_of(server, "GET", path, headers | (UPGRADE if "/attach" in path else {}))

    for route in guarded:
        session, sibling, expired, revoked = (new_session(route) for _ in range(4))
        expire(server, expired)
        owner.api.call("DELETE", f"{owner.sandbox.path}/sessions/{revoked['id']}")
        foreign = outsider.port_session()
        # A WebSocket may bring its token in its first frame.
        assert attach(route, session, None) == (101 if "/attach" in route.pattern else 401), route
        assert attach(route, session, "dpt_" + "0" * 64) == 401, route
        assert attach(route, session, owner.key) in (400, 401), route
        assert attach(route, session, sibling["attach"]["token"]) == 403, route
        assert attach(route, session, foreign["attach"]["token"]) == 403, route
        assert attach(route, expired, expired["attach"]["token"]) == 401, route
        assert attach(route, revoked, revoked["attach"]["token"]) == 401, route
        assert attach(route, session, session["attach"]["token"]) in (101, 200, 502), route


def test_a_first_frame_opens_only_with_that_token(server, owner, outsider):
    path = f"{owner.sandbox.path}/process-sessions"
    session, expired, revoked = (
        owner.api.post(path, {"command": ["touch", "x"]}) for _ in range(3)
    )
    expire(server, expired)
    owner.api.call("DELETE", f"{owner.sandbox.path}/sessions/{revoked['id']}")
    for wanted, holder in (
        (session, outsider.port_session()),
        (expired, expired),
        (revoked, revoked),
    ):
        with WebSocket(
            server.data_url.replace("http", "ws", 1) + wanted["attach"]["url"]
        ) as socket:
            socket.send("attach", token=holder["attach"]["token"])
            assert only(socket.rest(), "error")["code"] in ("invalid_token", "forbidden")


def signed_with(token, method):
    subject = f"file:{'write' if method == 'POST' else 'read'}::{token}"
    signature = base64.b64encode(hashlib.sha256(subject.encode()).digest()).decode().rstrip("=")
    return f"/files?path=file&signature=v1_{signature.replace('+', '%2B')}"


def test_envd_opens_only_to_the_sandboxs_token(server, owner, outsider, routes):
    own, foreign = (
        each.e2b("GET", f"/sandboxes/{e2b_id(each.sandbox)}")["envdAccessToken"]
        for each in (owner, outsider)
    )
    routing = {"E2b-Sandbox-Id": e2b_id(owner.sandbox), "E2b-Sandbox-Port": "49983"}
    wrong = [{}, {"X-API-KEY": outsider.key}, {"Authorization": f"Bearer {owner.process.token}"}]
    wrong += [{"X-Access-Token": token} for token in (foreign, outsider.key, owner.process.token)]
    for route in routes:
        if route.table != "envd" or route.pattern == "/health":
            continue
        for headers in wrong:
            assert status_of(server, route.method, route.pattern, routing | headers) == 401, route
        right = routing | {"X-Access-Token": own}
        assert status_of(server, route.method, route.pattern, right) in (200, 400, 415), route
    for method in "GET", "POST":
        assert status_of(server, method, signed_with(foreign, method), routing) == 401
    assert status_of(server, "GET", signed_with(own, "GET"), routing) == 200


def test_a_private_port_opens_only_to_its_own_tokens(server, owner, outsider):
    def visit(session):
        headers = {"E2b-Sandbox-Id": e2b_id(owner.sandbox), "E2b-Sandbox-Port": "80"}
        if session:
            headers["Authorization"] = f"Bearer {session['attach']['token']}"
        return status_of(server, "GET", "/", headers)

    expired, revoked = owner.port_session(), owner.port_session()
    expire(server, expired)
    owner.api.call("DELETE", f"{owner.sandbox.path}/sessions/{revoked['id']}")
    for session in None, outsider.port_session(), owner.port_session(81), expired, revoked:
        assert visit(session) == 403
    assert visit(owner.port_session()) == 502  # Nothing listens there.


# The control


def place_in_order(route):
    """Lets each request find its object, and keeps the costly ones for a stopped sandbox."""
    if route.method == "DELETE":
        return 4, not route.pattern.endswith("tags"), route.table == "e2b", -len(route.pattern)
    if route.pattern.endswith(("{id}:kill", "{id}:stop")):
        return (2,)
    costly = r".*(pause|suspend|fork|checkpoint|rollback|snapshots)"
    if route.method == "POST" and (re.fullmatch(costly, route.pattern) or is_a_create(route)):
        return (3,)
    return (int(route.pattern.endswith(("changes_disable", "{process_id}:kill"))),)


def test_the_owner_is_not_refused_the_same_requests(server, lasting_owner, keyed):
    owner = lasting_owner
    server.api.call("PATCH", f"{owner.path}/quota", {"sandboxes": 1})  # So that no more VMs start.
    aimed = [route for route in keyed if names_an_object(owner, route)]
    refused = []
    for route in sorted(aimed, key=place_in_order):
        if route.table == "e2b" and route.method == "DELETE" and "{" in route.pattern:
            owner.make_again(route.pattern.split("/")[1])
        response = send(server, owner.aim(route), owner.key)
        if response.status_code == 202 and "operation_id" in response.text:
            owner.api.finish(response.json())
        if response.status_code in (401, 403, 404):
            refused.append(f"{route}: {response.status_code} {response.text:.200}")
    assert not refused, "\n".join(refused)
