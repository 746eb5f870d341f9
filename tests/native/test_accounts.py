"""Organizations, users, logins and keys."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
from support import contract, e2b
from support.api import Api, unique, unknown_id
from support.tenant import Tenant
from support.wait import until

ADMIN = "/admin/api/v1"
PASSWORD = "correct horse"


@pytest.fixture
def team(server):
    """An organization whose `api` is its administrator's."""
    return Tenant(server, role="organization_admin")


def add_user(team, **fields):
    user = {"email": f"{unique()}@example.com", "role": "member"} | fields
    return team.api.post(f"{team.path}/users", user)


def try_login(server, email, password=PASSWORD, **fields):
    body = {"email": email, "password": password} | fields
    return Api(server, None).send("POST", "/auth/v1/sessions", body)


def log_in(server, email, password=PASSWORD, **fields):
    response = try_login(server, email, password, **fields)
    assert response.status_code == 200, response.text
    return Api(server, response.json()["token"])


def succeeds(api, method, path, body=None):
    response = api.send(method, path, body)
    assert response.status_code == 204, response.text


def test_an_organization_is_renamed_disabled_and_deleted(server, api, team):
    email = add_user(team, password=PASSWORD)["email"]
    e2b_key = team.issue_key(["ecw"]).token
    name = unique()
    assert api.call("PATCH", team.path, {"name": name})["name"] == team.api.get(team.path)["name"]
    api.refused(409, "PATCH", Tenant(server).path, {"name": name})

    api.call("PATCH", team.path, {"disabled": True})
    assert "disabled" in team.api.refused(403, "GET", "/v1/sandboxes").message
    assert e2b.control(server, "GET", "/v2/sandboxes", key=e2b_key).status_code == 403
    assert try_login(server, email).status_code == 403
    assert api.call("PATCH", team.path, {"disabled": False})["name"] == name

    team.api.call("PUT", "/v1/secrets/kept", {"value": "x"})
    assert "secrets" in api.refused(412, "DELETE", team.path).message
    succeeds(team.api, "DELETE", "/v1/secrets/kept")
    succeeds(api, "DELETE", team.path)
    api.refused(404, "GET", team.path)
    team.api.refused(401, "GET", "/v1/sandboxes")
    assert team.id not in [org["id"] for org in api.list(f"{ADMIN}/orgs")]
    assert api.post(f"{ADMIN}/orgs", {"name": name})["id"] != team.id


def test_the_platform_keeps_an_operator(api):
    me = api.get("/auth/v1/me")
    organization, user = f"{ADMIN}/orgs/{me['org']['id']}", f"{ADMIN}/users/{me['user']['id']}"
    api.refused(412, "PATCH", organization, {"disabled": True})
    api.refused(412, "DELETE", organization)
    api.refused(412, "PUT", f"{user}/role", {"role": "member"})
    second = {"email": f"{unique()}@example.com", "role": "organization_admin"}
    succeeds(api, "DELETE", f"{ADMIN}/users/{api.post(f'{organization}/users', second)['id']}")
    assert api.refused(412, "DELETE", user).details == {"reason": "last_operator"}


def test_an_administrator_manages_their_own_organization_only(server, team, tenant):
    user = add_user(team)
    path = f"{ADMIN}/users/{user['id']}"
    assert team.api.get(path) == user
    assert [u["id"] for u in team.api.list(f"{team.path}/users", limit=1)] == [
        team.user_id,
        user["id"],
    ]
    theirs = team.issue_key(user_id=user["id"])
    theirs.refused(403, "GET", f"{team.path}/users")
    team.api.call("PUT", f"{path}/role", {"role": "organization_admin"})
    assert len(theirs.list(f"{team.path}/api-keys")) == 2
    succeeds(team.api, "DELETE", path)
    assert "revoked" in theirs.refused(401, "GET", "/v1/sandboxes").message

    key_id = server.api.list(f"{tenant.path}/api-keys")[0]["id"]
    team.api.refused(404, "DELETE", f"{team.path}/api-keys/{key_id}")
    bodies = {
        "createUser": {"email": "a@example.com", "role": "member"},
        "createApiKey": {"name": "k", "allowed_surfaces": ["native"]},
        "setRole": {"role": "organization_admin"},
        "setPassword": {"password": PASSWORD},
    }
    for operation in contract.OPERATIONS:
        if operation.path.startswith((f"{ADMIN}/orgs/", f"{ADMIN}/users/")):
            target = tenant.user_id if operation.path.startswith(f"{ADMIN}/users") else tenant.id
            request = operation.method, operation.path.format(id=target, key_id=key_id)
            for_operators = operation.method == "PATCH" or operation.id == "deleteOrganization"
            team.api.refused(403 if for_operators else 404, *request, bodies.get(operation.id))
            if operation.id != "setPassword":
                tenant.api.refused(403, *request, bodies.get(operation.id))


def test_a_login_lasts_until_it_is_ended(server, team):
    user = add_user(team, password=PASSWORD)
    first, second = log_in(server, user["email"].upper()), log_in(server, user["email"])
    me = first.get("/auth/v1/me")
    assert (me["user"], me["org"]["id"]) == (user, team.id)
    assert first.list("/v1/sandboxes") == []
    assert e2b.control(server, "GET", "/v2/sandboxes", key=first.token).status_code == 403
    assert len(team.api.list(f"{team.path}/api-keys")) == 1

    path, change = f"{ADMIN}/users/{user['id']}/password", {"password": "battery staple"}
    first.refused(422, "PUT", path, change)
    first.refused(403, "PUT", path, change | {"current_password": "a wrong one"})
    first.refused(400, "PUT", path, {"password": "short", "current_password": PASSWORD})
    first.refused(404, "PUT", f"{ADMIN}/users/{team.user_id}/password", change)
    succeeds(first, "PUT", path, change | {"current_password": PASSWORD})
    second.refused(401, "GET", "/auth/v1/me")
    assert try_login(server, user["email"]).status_code == 401

    succeeds(first, "DELETE", "/auth/v1/session")
    assert "log in again" in first.refused(401, "GET", "/auth/v1/me").message
    team.api.refused(400, "DELETE", "/auth/v1/session")


def test_an_address_in_two_organizations(server, team):
    other = Tenant(server, role="organization_admin")
    email = add_user(team, password=PASSWORD)["email"]
    add_user(other, email=email, password="another one")
    assert try_login(server, email, "another one").status_code == 401
    named = log_in(server, email, "another one", org=other.api.get(other.path)["name"])
    assert named.get("/auth/v1/me")["org"]["id"] == other.id


def test_guessing_is_throttled_and_does_not_tell_who_exists(server, team):
    known = add_user(team, password=PASSWORD)["email"]

    def guess(email):
        with ThreadPoolExecutor(7) as pool:
            answers = list(pool.map(lambda _: try_login(server, email, "a guess"), range(7)))
        assert sorted(answer.status_code for answer in answers) == [401] * 5 + [429] * 2
        return {answer.text for answer in answers if answer.status_code == 401}

    assert guess(known) == guess(f"{unique()}@example.com")
    refusal = try_login(server, known)
    assert refusal.status_code == 429
    assert 60 < int(refusal.headers["Retry-After"]) <= 900


def test_keys_are_revoked_and_expire(server, team):
    def issue(**fields):
        body = {"name": "k", "allowed_surfaces": ["native", "ecw"]} | fields
        issued = team.api.post(f"{team.path}/api-keys", body)
        return issued["api_key"], Api(server, issued["secret"])

    record, key = issue(expires_in="1d")
    assert key.get("/auth/v1/me")["user"] is None
    revoked = team.api.call("DELETE", f"{team.path}/api-keys/{record['id']}")
    assert revoked["revoked_at"]
    assert revoked in team.api.list(f"{team.path}/api-keys")
    key.refused(401, "GET", "/v1/sandboxes")
    assert e2b.control(server, "GET", "/v2/sandboxes", key=key.token).status_code == 401

    _, brief = issue(expires_in="0.01s")
    until(lambda: brief.send("GET", "/v1/sandboxes").status_code == 401, "the key to expire")
    assert "expired" in brief.refused(401, "GET", "/v1/sandboxes").message


def test_a_new_master_key_revokes_the_last(server, api, team, tenant):
    old, new = (Api(server, api.post(f"{team.path}/master-key")["secret"]) for _ in range(2))
    old.refused(401, "GET", "/auth/v1/me")
    assert new.get("/auth/v1/me")["user"]["id"] == team.user_id
    assert e2b.control(server, "GET", "/v2/sandboxes", key=new.token).status_code == 200
    assert [key["master"] for key in team.api.list(f"{team.path}/api-keys")] == [False, True, True]
    api.refused(412, "POST", f"{tenant.path}/master-key")


def test_scopes_narrow_a_key_in_both_apis(server, team):
    def narrowed(*scopes):
        return team.issue_key(["native", "ecw"], user_id=team.user_id, scopes=scopes)

    def statuses(key):
        absent = unknown_id("sbx")
        native = [
            ("GET", "/v1/sandboxes"),
            ("DELETE", f"/v1/sandboxes/{absent}"),
            ("GET", "/v1/templates"),
            ("DELETE", "/v1/secrets/absent"),
            ("GET", f"{team.path}/users"),
            ("DELETE", f"{team.path}/api-keys/{unknown_id('key')}"),
        ]
        compatible = [("GET", "/v2/sandboxes"), ("DELETE", "/sandboxes/" + "0" * 32)]
        compatible += [("GET", "/templates"), ("DELETE", "/secrets/absent")]
        answers = [key.send(*request).status_code for request in native]
        assert answers[:4] == [
            e2b.control(server, *request, key=key.token).status_code for request in compatible
        ]
        assert key.get("/auth/v1/me")["org"]["id"] == team.id
        return answers

    assert statuses(narrowed("sandboxes:read")) == [200, 403, 403, 403, 403, 403]
    assert statuses(narrowed("sandboxes:write")) == [200, 404, 403, 403, 403, 403]
    assert statuses(narrowed("templates:read", "secrets:write")) == [403, 403, 200, 404, 403, 403]
    assert statuses(narrowed("admin:read")) == [403, 403, 403, 403, 200, 403]

    key = {"name": "k", "allowed_surfaces": ["native"]}
    for scopes in [], ["everything"], ["sandboxes:write"]:
        refusal = team.api.send("POST", f"{team.path}/api-keys", key | {"scopes": scopes})
        assert refusal.status_code in (400, 422)
        assert "scopes" in refusal.json()["message"]


def test_a_reading_scope_gives_no_token_that_runs_commands(server, api, shared):
    me = api.get("/auth/v1/me")
    body = {"name": "k", "allowed_surfaces": ["ecw"], "user_id": me["user"]["id"]}
    for scope, gets_token in ("sandboxes:read", False), ("sandboxes:write", True):
        key = api.post(f"{ADMIN}/orgs/{me['org']['id']}/api-keys", body | {"scopes": [scope]})
        answer = e2b.control(server, "GET", f"/sandboxes/{e2b.e2b_id(shared)}", key=key["secret"])
        assert answer.status_code == 200
        assert ("envdAccessToken" in answer.json()) == gets_token


def test_a_request_held_open_past_its_keys_revocation_makes_nothing(api, team):
    body = json.dumps({"email": f"{unique()}@example.com", "role": "organization_admin"}).encode()
    users = api.list(f"{team.path}/users")
    address = urlsplit(team.api.server.url)
    with socket.create_connection((address.hostname, address.port)) as connection:
        connection.sendall(
            f"POST {team.path}/users HTTP/1.1\r\nHost: {address.netloc}\r\n"
            f"Authorization: Bearer {team.api.token}\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(body)}\r\nExpect: 100-continue\r\n\r\n".encode()
        )
        answer = connection.makefile("rb")
        assert answer.readline().split()[1] == b"100"
        answer.readline()
        for key in api.list(f"{team.path}/api-keys"):
            api.send("DELETE", f"{team.path}/api-keys/{key['id']}")
        connection.sendall(body)
        assert answer.readline().split()[1] == b"401"
    assert api.list(f"{team.path}/users") == users
