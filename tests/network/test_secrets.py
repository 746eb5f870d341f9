"""Secrets reach the stand-in servers, and never the guest."""

import hashlib
import json
import os
import shutil
import threading
from pathlib import Path

import certifi
import e2b_code_interpreter
import pytest
from e2b import Sandbox, Secret
from support import e2b
from support.api import unique
from support.files import Files
from support.internet import ONE, TWO
from support.internet_web import GREETING, PACKAGE
from support.settings import MIB, PATIENCE

API = "api.example.test"
REFERENCES = "/v1/credential-references"
SITE_PACKAGES = "/usr/local/lib/python3.11/dist-packages"


@pytest.fixture(scope="module")
def server(internet):
    """It knows the stand-ins' authority only from its configuration. Its guests do not at all."""
    with internet.server(f'[egress]\nextra_ca_file = "{internet.ca_file}"\n') as own:
        own.launcher = [word for word in own.launcher if "SSL_CERT_FILE" not in str(word)]
        yield own.start("--log-level", "debug")


class Credential:
    def __init__(self, api):
        self.name, self.value = unique("key"), f"Bearer {unique('secret')}"
        api.call("PUT", f"/v1/secrets/{self.name}", {"value": self.value})
        body = {"provider": "local", "request_id": unique(), "secret_name": self.name}
        self.id = api.post(REFERENCES, body)["credential_reference_id"]

    def rule(self, host=API, methods=None, **destination):
        binding = {"header_name": "Authorization", "credential_reference_id": self.id}
        return {
            "rule_id": unique("rule"),
            "destination": {"exact_host": host} | destination,
            "credential_header_bindings": [binding],
            "supported_http_methods": methods,
        }


def policy(*rules):
    return {"version": "v1", "tls_interception": "on", "network_credential_rules": rules}


def set_rules(sandbox, *rules):
    change = {"mode": "set", "policy": policy(*rules)}
    sandbox.api.operate("PATCH", sandbox.path, {"network_policy": change})


def arrivals(internet, mark):
    """The Authorization of each request whose target holds the mark."""
    return [each.headers["Authorization"] for each in internet.requests if mark in each.path]


@pytest.fixture(scope="module")
def credential(server):
    return Credential(server.api)


@pytest.fixture(scope="module")
def guest(server, credential):
    """It began without rules, and with a copy of certifi."""
    sandbox = server.api.create()
    Files(sandbox).write("/tmp/cacert.pem", Path(certifi.where()).read_bytes())
    sandbox.sh(f"install -D /tmp/cacert.pem {SITE_PACKAGES}/certifi/cacert.pem", user="root")
    hosts = [API, "git.example.test", "packages.example.test", "untrusted.example.test"]
    set_rules(
        sandbox,
        *map(credential.rule, [*hosts, "misnamed.test"]),
        credential.rule("one.example.test", ["GET"], path_prefix="/echo/v1", port=8443),
    )
    return sandbox


def test_every_method_gets_the_secret_on_one_connection(guest, internet, credential):
    mark = unique()
    methods = ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
    common = f"-sS -H 'Authorization: dummy' -w '\\n' https://{API}/echo/{mark}"
    # A body on any other method ends the connection, since the server may not have read it.
    bodies = dict.fromkeys(["POST", "PUT", "PATCH"], "-d body")
    requests = [f"-X {method} {bodies.get(method, '')} {common}" for method in methods]
    before = len(internet.connections)
    answers = guest.sh("curl " + " --next ".join(requests))
    assert [json.loads(line)["method"] for line in answers.splitlines()] == methods
    assert arrivals(internet, mark) == [credential.value] * len(methods)
    assert internet.connections[before:] == [(ONE, 443)]


def test_bodies_are_streamed_both_ways(guest, internet, credential):
    size = 4 * MIB
    digest = hashlib.sha256(b"x" * size).hexdigest()
    answer = guest.sh(f"curl -sS https://{API}/bytes/{size} | curl -sS -T - https://{API}/echo")
    assert json.loads(answer) == {"method": "PUT", "size": size, "sha256": digest}
    assert internet.requests[-1].headers["Authorization"] == credential.value

    seen = threading.Event()

    def drip(web):
        web.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\none\n\r\n")
        if seen.wait(PATIENCE):
            web.wfile.write(b"4\r\ntwo\n\r\n0\r\n\r\n")

    internet.routes["/drip"] = drip
    internet.routes["/seen"] = lambda web: (seen.set(), web.reply(b""))
    reader = f"read first; curl -sS https://{API}/seen; echo $first; cat"
    assert guest.sh(f"curl -sSN https://{API}/drip | ({reader})") == "one\ntwo"


def test_a_rule_covers_only_its_port_path_and_methods(guest, internet, credential):
    internet.trust(guest)
    origin = "https://one.example.test:8443"
    cases = {
        f"{origin}/echo/v1": credential.value,
        f"{origin}/echo/v1/a%2Fb": credential.value,
        f"{origin}/echo/v10": None,
        f"{origin}/echo/v1/../admin": None,
        f"{origin}/echo/v1/%2e%2E/admin": None,
        f"-X POST {origin}/echo/v1": None,
        "https://one.example.test/echo/v1": None,
        f"http://{API}/echo": None,
    }
    mark = unique()
    guest.sh("curl " + " --next ".join(f"-sS --path-as-is {each}?{mark}" for each in cases))
    assert arrivals(internet, mark) == list(cases.values())


def test_only_hosts_with_a_rule_are_intercepted(guest):
    ours = "curl -sS --capath /none --cacert /usr/local/share/ca-certificates/sandlot.crt"
    assert guest.sh(f"{ours} https://{API}") == ONE
    assert "certificate" in guest.exec(f"{ours} https://two.example.test")["stderr"]
    log = guest.api.list(f"{guest.path}/network-log")
    intercepted = {entry["address"]: entry["intercepted"] for entry in log}
    assert (intercepted[ONE], intercepted[TWO]) == (True, False)


@pytest.mark.parametrize(
    ("request_words", "status", "reason"),
    [
        ("https://untrusted.example.test", 502, "self-signed certificate"),
        ("https://misnamed.test", 502, "hostname mismatch"),
        (f"-H 'Host: neighbour.example.test' https://{API}", 421, "neighbour.example.test"),
    ],
    ids=["unknown issuer", "another name", "another Host"],
)
def test_nothing_is_sent_to_the_wrong_server(guest, internet, request_words, status, reason):
    mark = unique()
    answer = guest.sh(f"curl -sS -w '%{{http_code}}' {request_words}/{mark}")
    assert reason in answer and answer.endswith(str(status))
    assert arrivals(internet, mark) == []


PYTHON_CLIENTS = """
import ssl, sys, urllib.request
from pip._vendor import requests
url, bundle = sys.argv[1:]
strict = ssl.create_default_context(cafile=bundle)
strict.verify_flags |= ssl.VERIFY_X509_STRICT
urllib.request.urlopen(url)
urllib.request.urlopen(url, context=strict)
requests.get(url)
"""


def test_python_node_and_git_trust_the_interceptor(guest, internet, credential):
    mark = unique()
    url = f"https://{API}/?{mark}"
    guest.sh(["python3", "-c", PYTHON_CLIENTS, url, f"{SITE_PACKAGES}/certifi/cacert.pem"])
    # Node's own builds know only the roots that they were made with.
    script = f"require('https').get('{url}', answer => answer.resume())"
    guest.sh(["env", "SSL_CERT_FILE=/none", "SSL_CERT_DIR=/none", "node", "-e", script])
    assert arrivals(internet, mark) == [credential.value] * 4

    assert guest.sh("git clone -q https://git.example.test/repo.git; cat repo/README") == GREETING
    assert internet.requests[-1].headers["Authorization"] == credential.value


@pytest.mark.long
def test_pip_and_httpx_trust_the_interceptor(guest, internet, credential, tmp_path):
    index = "https://packages.example.test/simple"
    guest.sh(f"pip install --no-compile --target packages --index-url {index} {PACKAGE}")
    assert arrivals(internet, ".whl")[-1] == credential.value

    for package in ("httpx", "httpcore", "h11", "idna", "certifi"):
        shutil.copytree(Path(certifi.__file__).parents[1] / package, tmp_path / "all" / package)
    archive = shutil.make_archive(tmp_path / "all", "zip", tmp_path / "all")
    Files(guest).put("/tmp/all.zip", Path(archive).read_bytes())
    mark = unique()
    script = f"import httpx; httpx.get('https://{API}/?{mark}', timeout=None)"
    guest.sh(["env", "PYTHONPATH=/tmp/all.zip", "python3", "-c", script])
    assert arrivals(internet, mark) == [credential.value]


@pytest.mark.long
@pytest.mark.timeout(20 * PATIENCE)
def test_an_interpreter_that_was_running_already_trusts_it_too(server, internet, monkeypatch):
    e2b.point_at(server, monkeypatch)
    mark = unique()
    network = {"rules": {API: [{"transform": {"headers": {"Authorization": mark}}}]}}
    options = {"timeout": 3600, "request_timeout": 15 * PATIENCE}
    with e2b_code_interpreter.Sandbox.create(network=network, **options) as interpreter:
        cell = f"""
import os, urllib.request
urllib.request.urlopen("https://{API}/?{mark}", cafile=os.environ["SSL_CERT_FILE"])
"""
        assert interpreter.run_code(cell, timeout=PATIENCE).error is None
    assert arrivals(internet, mark) == [mark]


def test_a_guest_without_a_trust_store_gets_one(create, credential):
    sandbox = create()
    sandbox.sh("rm -r /etc/ssl/certs /usr/local/share", user="root")
    set_rules(sandbox, credential.rule())
    assert sandbox.sh(f'curl -sS https://{API}; echo " ${{SSL_CERT_FILE-none}}"') == f"{ONE} none"


def test_a_reference_serves_its_own_tenant_and_outlives_its_use(api, create, tenant, internet):
    credential = Credential(api)
    body = {"template": "base", "network_policy": policy(credential.rule())}
    assert credential.id in tenant.api.refused(400, "POST", "/v1/sandboxes", body).message
    sandbox = create(network_policy=policy(credential.rule()), metadata={"a": credential.id})
    assert sandbox.id in api.refused(412, "DELETE", f"{REFERENCES}/{credential.id}").message

    mark = unique()
    fetch = f"curl -sS https://{API}/?{mark}"
    file = api.server.folder / "value.txt"
    file.write_bytes("\N{BYTE ORDER MARK}rotated\r\n".encode())
    api.server.cli("secret", "set", credential.name, "--file", file)
    sandbox.sh(fetch)
    api.server.cli("secret", "rm", credential.name)
    assert "there is no secret" in sandbox.sh(fetch)
    assert arrivals(internet, mark) == ["rotated"]

    set_rules(sandbox)
    assert api.send("DELETE", f"{REFERENCES}/{credential.id}").status_code == 204


def search(file, extents, words):
    """Those of the words that are in these parts of the file."""
    found = set()
    for start, end in extents:
        for offset in range(start, end, 16 * MIB):
            piece = os.pread(file.fileno(), min(16 * MIB + 4096, end - offset), offset)
            found |= {word for word in words if word.encode() in piece}
    return found


def search_file(path, words):
    def data_extents(file, end=0):
        while True:
            try:
                start = file.seek(end, os.SEEK_DATA)
            except OSError:
                return
            end = file.seek(start, os.SEEK_HOLE)
            yield start, end

    with path.open("rb", buffering=0) as file:
        return search(file, data_extents(file), words)


def search_memory(server, sandbox, words):
    """Reads every byte of the guest's memory out of its VMM."""
    process = Path(f"/proc/{server.vmm_of(sandbox).pid}")
    size = sandbox.record()["effective_resources"]["memory_mib"] * MIB
    lines = (process / "maps").read_text().splitlines()
    spans = [[int(edge, 16) for edge in line.split()[0].split("-")] for line in lines]
    with (process / "mem").open("rb", buffering=0) as file:
        return search(file, [span for span in spans if span[1] - span[0] == size], words)


def test_secrets_of_both_apis_are_nowhere_but_at_the_server(server, internet, create, monkeypatch):
    e2b.point_at(server, monkeypatch)
    name, stored, literal, answer, label = (unique() for _ in range(5))
    Secret.create(name, stored, metadata={"label": label})
    headers = {"Authorization": f"Bearer {Secret.fill(name.upper())}/{literal}"}
    rules = {API: [{"transform": {"headers": headers}}]}
    through_e2b = Sandbox.create(network={"rules": rules}, timeout=3600)
    credential = Credential(server.api)
    sandboxes = [e2b.native(server, through_e2b), create(network_policy=policy(credential.rule()))]

    # The control takes the same connection as the secrets, the other way.
    internet.routes[f"/{name}"] = lambda web: web.reply(answer.encode())
    fetch = f"curl -sSf https://{API}/{name} -o answer && sync"
    through_e2b.commands.run(fetch, timeout=PATIENCE)
    sandboxes[1].sh(fetch)
    sent = [f"Bearer {stored}/{literal}", credential.value]
    assert arrivals(internet, name) == sent

    secrets = {stored, literal, credential.value.split()[1]}
    for sandbox in sandboxes:
        assert search_memory(server, sandbox, secrets | {answer}) == {answer}
        assert search_file(server.folder_of(sandbox) / "disk", secrets | {answer}) == {answer}
    told = [through_e2b.get_info(), sandboxes[1].record(), server.api.list("/v1/secrets")]
    assert {word for word in secrets | {label} if word in str(told)} == {label}

    sandboxes[1].sh("cp $NODE_EXTRA_CA_CERTS authority")
    server.stop()
    try:
        files = filter(Path.is_file, server.visible_data_dir.rglob("*"))
        found = [search_file(path, secrets | {answer, label}) for path in files]
        assert set().union(*found) == {answer, label}
        assert {word for word in secrets | {server.url} if word in server.log()} == {server.url}
    finally:
        server.start()

    for sandbox in sandboxes:
        sandbox.sh(fetch)
    assert arrivals(internet, name) == sent * 2
    sandboxes[1].sh("cmp $NODE_EXTRA_CA_CERTS authority")
