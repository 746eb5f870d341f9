"""`sandlot admin` for logins, organizations, users, keys, quotas and the audit log."""

import json

from support.api import Api, unique
from support.wait import until

PASSWORD = "correct horse"


def admin(server, *arguments, **options):
    return server.cli("admin", *arguments, **options)


def records(server, *arguments, **options):
    return json.loads(admin(server, *arguments, "--json", **options).stdout)


def test_an_operator_sets_up_an_organization(server):
    name, email = unique(), "ada@example.com"
    org = ["--org", name]
    made = records(server, "org", "create", unique())
    admin(server, "org", "rename", made["name"], name)
    assert records(server, "org", "disable", name)["disabled"]
    assert records(server, "org", "enable", made["id"]) == records(server, "org", "get", name)
    assert name in admin(server, "org", "ls").stdout

    user = records(server, "user", "create", email, *org)
    assert (user["role"], user["has_password"]) == ("member", False)
    admin(server, "user", "role", "Ada@example.com", "organization_admin", *org)
    admin(server, "user", "password", email, *org, input=f"\ufeff{PASSWORD}\r\n")
    login = {"email": email, "password": PASSWORD, "org": name}
    assert Api(server, None).post("/auth/v1/sessions", login)["user"]["role"] != "member"
    assert email in admin(server, "user", "ls", *org).stdout

    assert "--user" in admin(server, "key", "create", "ci", *org, status=1).stderr
    options = ["--user", email, "--scope", "sandboxes:read", "--expires-in", "30d"]
    key = Api(server, admin(server, "key", "create", "ci", *org, *options).stdout.strip())
    assert key.get("/auth/v1/me")["user"]["id"] == user["id"]
    key.refused(403, "GET", "/v1/templates")
    [record] = records(server, "key", "ls", *org)
    assert record["expires_at"]
    admin(server, "key", "revoke", record["id"], *org)
    key.refused(401, "GET", "/v1/sandboxes")
    assert records(server, "key", "master", *org)["api_key"]["master"]

    admin(server, "quota", "set", *org, "--running", 3, "--vcpu", 8)
    admin(server, "quota", "set", *org, "--vcpu", "none")
    table = [line.split() for line in admin(server, "quota", "get", *org).stdout.splitlines()]
    assert table[2:4] == [["running_sandboxes", "3", "0"], ["vcpu", "none", "0"]]

    about_key = ["audit", *org, "--target", record["id"], "--since", "1h"]
    until(lambda: len(records(server, *about_key)) == 2, "the key's two events")
    assert len(admin(server, *about_key, "--limit", 1).stdout.splitlines()) == 2

    admin(server, "user", "rm", email, *org)
    admin(server, "org", "rm", name)
    assert "no organization" in admin(server, "org", "get", name, status=1).stderr


def test_a_login_serves_every_command_until_it_ends(server, tenant):
    email = f"{unique()}@example.com"
    admin(server, "user", "create", email, "--org", tenant.id, "--ask-password", input=PASSWORD)
    data_dir = server.data_dir
    home = data_dir.parent / unique()
    env, file = {"XDG_CONFIG_HOME": str(home)}, home / "sandlot/login.json"
    login = ["login", "--url", server.url, email]
    assert "wrong" in admin(server, *login, input="a guess", env=env, status=1).stderr
    assert PASSWORD not in admin(server, *login, PASSWORD, env=env, status=2).stderr
    shown = admin(server, *login, "--json", input=PASSWORD + "\n", env=env).stdout
    saved = json.loads(file.read_text())
    assert (file.stat().st_mode & 0o777, saved["format"]) == (0o600, 1)
    assert saved["token"] not in shown

    def whoami(*flags, **variables):
        return records(server, "whoami", *flags, env=env | variables)["user"]["email"]

    assert whoami() == whoami(SANDLOT_URL=server.url + "/") == email
    assert whoami("--data-dir", data_dir) == "admin@localhost"
    assert whoami(SANDLOT_URL=server.url, SANDLOT_API_KEY=server.api.token) == "admin@localhost"
    elsewhere = env | {"SANDLOT_URL": "http://127.0.0.1:1"}
    assert "SANDLOT_API_KEY" in admin(server, "whoami", env=elsewhere, status=1).stderr
    server.cli("secret", "set", "mine", input="x", env=env)
    assert [secret["name"] for secret in tenant.api.list("/v1/secrets")] == ["mine"]

    admin(server, "user", "password", input=f"{PASSWORD}\nbattery staple\n", env=env)
    admin(server, "logout", env=env)
    assert not file.exists()
    Api(server, saved["token"]).refused(401, "GET", "/auth/v1/me")
    admin(server, "login", email, input="battery staple", env=env)


def test_a_revoked_first_key_stays_revoked_and_there_is_a_way_back(make_server):
    server = make_server().start(ready=False)
    first = records(server, "key", "ls")[0]
    admin(server, "key", "revoke", first["id"])
    server.stop()
    server.start()
    try:
        assert "revoked" in server.api.refused(401, "GET", "/v1/sandboxes").message
    finally:
        secret = admin(server, "key", "recover", "--config", server.config_file).stdout.strip()
        server.api = Api(server, secret)
    # The stop wrote out the event that was still waiting.
    assert [event["action"] for event in server.api.list("/admin/api/v1/audit-events")] == [
        "sandlot admin key recover",
        "DELETE /admin/api/v1/orgs/{id}/api-keys/{key_id}",
    ]
