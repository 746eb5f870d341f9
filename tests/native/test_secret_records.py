"""Secrets and references as records: the two APIs, the command line and the key."""

import os
import select
import subprocess
import termios

import pytest
from e2b import Secret, SecretException, SecretNotFoundException
from support import e2b
from support.api import unique
from support.settings import PATIENCE

REFERENCES = "/v1/credential-references"


def test_a_secret_is_written_but_never_read(tenant, api):
    value = unique("value")
    body = {"value": value, "metadata": {"team": "<a>"}}
    created = tenant.api.send("PUT", "/v1/secrets/My-Key", body)
    updated = tenant.api.send("PUT", "/v1/secrets/MY-KEY", {"value": value + "2"})
    assert (created.status_code, updated.status_code) == (201, 200)
    record = updated.json()
    assert (record["name"], record["version"]) == ("my-key", 2)
    assert record["metadata"] == {"team": "<a>"}
    assert tenant.api.get(f"/v1/secrets/{created.json()['id']}") == record
    tenant.api.call("PUT", "/v1/secrets/another", body)
    listed = tenant.api.list("/v1/secrets", limit=1)
    assert [each["name"] for each in listed] == ["another", "my-key"]
    assert value not in created.text + str(listed) + tenant.server.log()

    for method in ("GET", "DELETE"):
        api.refused(404, method, f"/v1/secrets/{record['id']}")
    tenant.issue_key().refused(403, "DELETE", "/v1/secrets/my-key")
    assert tenant.api.send("DELETE", "/v1/secrets/my-key").status_code == 204
    tenant.api.refused(404, "GET", "/v1/secrets/my-key")


@pytest.mark.parametrize(
    ("name", "body", "field"),
    [
        ("a.b", {"value": "hunter2"}, "name"),
        ("SEC_a", {"value": "hunter2"}, "name"),
        ("a" * 129, {"value": "hunter2"}, "name"),
        ("a", {"value": ""}, "value"),
        ("a", {"value": "hunter2\r\nX-Other: 1"}, "value"),
        ("a", {"value": "hunter2" * 10_000}, "value"),
        ("a", {"value": "hunter2", "metadata": {"k" * 129: ""}}, "metadata"),
    ],
    ids=["dot", "prefix", "long name", "empty", "two lines", "long value", "long label"],
)
def test_a_bad_secret_is_refused_without_repeating_it(api, name, body, field):
    refusal = api.refused(400, "PUT", f"/v1/secrets/{name}", body)
    assert refusal.details["field"] == field
    assert "hunter2" not in refusal.message


def test_references(tenant, api):
    for name in ("one", "two"):
        tenant.api.call("PUT", f"/v1/secrets/{name}", {"value": "x"})
    body = {"provider": "local", "request_id": unique(), "secret_name": "One"}
    reference = tenant.api.post(REFERENCES, body)
    assert tenant.api.post(REFERENCES, body) == reference
    tenant.api.refused(409, "POST", REFERENCES, body | {"secret_name": "two"})
    tenant.api.refused(422, "POST", REFERENCES, body | {"secret_arn": "arn"})
    api.refused(404, "POST", REFERENCES, body)
    aws = {"provider": "aws_secrets_manager", "request_id": unique(), "secret_arn": "arn"}
    assert "not supported" in api.refused(400, "POST", REFERENCES, aws).message

    path = f"{REFERENCES}/{reference['credential_reference_id']}"
    api.refused(400, "DELETE", f"{REFERENCES}/one")
    api.refused(404, "DELETE", path)
    assert tenant.api.send("DELETE", path).status_code == 204
    tenant.api.refused(404, "DELETE", path)


def test_the_e2b_sdk_manages_secrets(tenant, monkeypatch):
    e2b.point_at(tenant.server, monkeypatch)
    monkeypatch.setenv("E2B_API_KEY", tenant.issue_key(["ecw"], user_id=tenant.user_id).token)
    created = Secret.create("API-Key", "one", metadata={"env": "test"})
    assert (created.name, created.version, created.metadata) == ("api-key", 1, {"env": "test"})
    with pytest.raises(SecretException, match="already"):
        Secret.create("api-key", "two")
    assert Secret.update(created.secret_id, "two").version == 2
    assert Secret.get_info("api-key").metadata == {"env": "test"}
    assert tenant.api.get("/v1/secrets/api-key")["version"] == 2

    Secret.create("other", "three")
    pages = Secret.list(limit=1)
    assert [pages.next_items()[0].name for _ in range(2)] == ["api-key", "other"]
    assert not pages.has_next
    assert (Secret.destroy("api-key"), Secret.destroy("api-key")) == (True, False)
    with pytest.raises(SecretNotFoundException):
        Secret.update("api-key", "four")


def test_the_command_line_takes_no_value_as_an_argument(server):
    name = unique()
    for words in ([name, "hunter2"], [f"{name}=hunter2"]):
        complaint = server.cli("secret", "set", *words, status=2).stderr
        assert "standard input" in complaint and "hunter2" not in complaint
    assert "empty" in server.cli("secret", "set", name, input="\n", status=1).stderr
    assert "none" in server.cli("secret", "set", name, "--file", "none", status=1).stderr

    assert server.cli("secret", "set", name, input="hunter2\n").stdout == f"{name}\n"
    assert name in server.cli("secret", "ls").stdout
    assert server.api.get(f"/v1/secrets/{name}") in server.cli_json("secret", "ls")
    assert "absent" in server.cli("secret", "rm", "absent", name, status=1).stderr
    assert name not in server.cli("secret", "ls").stdout


def test_a_value_typed_at_a_terminal_is_not_shown(server):
    name = unique()
    master, slave = os.openpty()
    mode = termios.tcgetattr(slave)
    words = ("secret", "set", "--data-dir", server.data_dir, name)
    with server.spawn(*words, stdin=slave, stderr=slave, stdout=subprocess.PIPE) as process:
        assert select.select([master], [], [], PATIENCE)[0]
        os.write(master, b"hunter2\r")
        assert process.wait(PATIENCE) == 0
    shown = os.read(master, 4096)
    assert b"not shown" in shown and b"hunter2" not in shown
    assert termios.tcgetattr(slave) == mode
    os.close(master)
    os.close(slave)
    server.cli("secret", "rm", name)


def test_the_server_makes_no_new_key_over_stored_secrets(make_server):
    server = make_server().start()
    server.api.call("PUT", "/v1/secrets/kept", {"value": "x"})
    server.stop()
    key = server.data_dir / "secrets.key"
    assert key.stat().st_mode & 0o777 == 0o600
    key.unlink()
    assert "secrets.key is missing" in server.cli("serve", *server.flags, status=1).stderr
    assert not key.exists()
