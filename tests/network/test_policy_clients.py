"""Policies through E2B's SDK, through the command line, and from templates."""

import json

import pytest
from e2b import ALL_TRAFFIC, Sandbox
from support.api import unique
from support.builds import Build
from support.e2b import control, native, point_at
from support.internet import ONE, ONE_V6, OTHER_RESOLVER, PRIVATE, TWO
from support.internet_probe import DENIED, Probe, only
from support.sandbox import Sandbox as NativeSandbox
from support.wait import until


@pytest.fixture(autouse=True)
def point_e2b_at_the_server(server, monkeypatch):
    point_at(server, monkeypatch)


@pytest.fixture(scope="module")
def e2b(server):
    with pytest.MonkeyPatch.context() as patch:
        point_at(server, patch)
        sandbox = Sandbox.create(timeout=3600, allow_internet_access=False)
    guest = Probe(native(server, sandbox))
    assert guest.get(ONE, f"[{ONE_V6}]", "one.example.test") == [DENIED] * 3
    yield sandbox, guest
    guest.sandbox.delete()


def put(server, sandbox, network):
    return control(server, "PUT", f"/sandboxes/{sandbox.sandbox_id}/network", network)


def test_in_e2b_allow_beats_deny_and_an_update_replaces_everything(e2b):
    sandbox, guest = e2b
    sandbox.update_network({"allow_out": [ONE], "deny_out": ["11.0.0.0/8"]})
    assert guest.get(ONE, TWO, f"[{ONE_V6}]") == [ONE, DENIED, ONE_V6]
    assert guest.sandbox.record()["network_policy"]["egress"]["precedence"] == "allow_first"

    network = {"allow_out": ["*.example.test"], "deny_out": [ALL_TRAFFIC]}
    sandbox.update_network(network)
    assert guest.get("two.example.test", "example.test", "inward.example.test") == [
        TWO,
        DENIED,
        DENIED,
    ]
    info = sandbox.get_info()
    assert network.items() <= info.network.items() and info.allow_internet_access is False

    sandbox.update_network({})
    assert guest.get("example.test") == [ONE]
    assert "deny_out" not in sandbox.get_info().network
    sandbox.update_network({"allow_internet_access": False})
    assert guest.get(ONE) == [DENIED]


def test_e2b_chooses_resolvers(server, e2b, internet):
    sandbox, guest = e2b
    listed = {"allowOut": ["two.example.test"], "denyOut": [ALL_TRAFFIC]}
    internet.lookups.clear()
    assert put(server, sandbox, listed | {"dnsServers": []}).status_code == 204
    assert guest.resolve("two.example.test") == [DENIED]
    assert put(server, sandbox, listed | {"dnsServers": [OTHER_RESOLVER]}).status_code == 204
    assert guest.resolve("two.example.test") == [TWO]
    assert set(internet.lookups) == {(OTHER_RESOLVER, "two.example.test")}


def header_rule(**headers):
    return {"transform": {"headers": headers}}


def test_header_text_and_proxy_passwords_are_neither_returned_nor_stored_in_the_clear(server, e2b):
    sandbox, guest = e2b
    token, password, username = unique("token"), unique("password"), unique("user")
    rules = {
        "API.example.test": [header_rule(A=token + "${e2b.secrets.key}"), header_rule(B=token)]
    }
    proxy = {"address": "one.example.test:1080", "username": username}
    sandbox.update_network({"rules": rules, "egress_proxy": proxy | {"password": password}})

    shown = sandbox.get_info().network
    hidden = [header_rule(A="[redacted]${e2b.secrets.key}"), header_rule(B="[redacted]")]
    assert shown["rules"] == {"api.example.test": hidden}
    assert shown["egress_proxy"] == proxy
    assert put(server, sandbox, {"rules": shown["rules"]}).status_code == 400

    files = [path for path in server.data_dir.iterdir() if path.is_file()]
    answers = json.dumps([shown, guest.sandbox.record(), server.log()])
    kept = b"".join(path.read_bytes() for path in files) + answers.encode()
    assert any(username.encode() in path.read_bytes() for path in files)
    assert token.encode() not in kept and password.encode() not in kept


def test_the_closest_domain_and_its_last_rule_set_a_header(e2b, internet):
    sandbox, guest = e2b
    rules = {
        "api.example.test": [header_rule(A="first", B="first"), header_rule(A="last")],
        "*.example.test": [header_rule(B="wide", C="wide")],
    }
    sandbox.update_network({"rules": rules})
    assert guest.sandbox.sh("curl -sS https://api.example.test") == ONE
    assert [internet.requests[-1].headers[name] for name in "ABC"] == ["last", "first", "wide"]


def test_a_tenants_proxy_is_behind_the_guard(e2b, internet):
    sandbox, guest = e2b
    internet.connections.clear()
    # The stand-in is no proxy, but it shows whether it was dialled.
    for host in ("inward.example.test", "two.example.test"):
        sandbox.update_network({"egress_proxy": {"address": f"{host}:22"}})
        assert guest.get(ONE) == [DENIED]
    assert until(lambda: internet.connections, "the public one to be dialled") == [(TWO, 22)]


def test_e2b_refuses_a_bad_network_by_name_and_keeps_the_old_one(server, e2b):
    sandbox, guest = e2b
    sandbox.update_network({"deny_out": [TWO]})
    for bad, words in [
        ({"allowOut": ["example.test"]}, "0.0.0.0/0"),
        ({"allowOut": [ONE, "1.2.3"]}, "allowOut[1] is '1.2.3'"),
        ({"denyOut": ["example.test"]}, "only allowOut takes domains"),
        ({"denyOut": ALL_TRAFFIC}, "must be an array"),
        ({"dnsServers": [PRIVATE[0]]}, "allow_private"),
        ({"egressProxy": {"address": f"{PRIVATE[0]}:1080"}}, "allow_private"),
        ({"egressProxy": {"address": "socks5://me:hunter2@example.test:1080"}}, "host:port"),
        ({"rules": {"*": []}}, "domain"),
        ({"rules": {"example.test": [header_rule(Host="hunter2")]}}, "cannot set"),
        ({"rules": {"example.test": [header_rule(A="hunter2\r\nB: c")]}}, "control character"),
        ({"rules": {"example.test": [header_rule(A="${e2b.identity.tokens.a}")]}}, "placeholder"),
    ]:
        creation = control(server, "POST", "/v2/sandboxes", {"templateID": "base", "network": bad})
        for answer in (put(server, sandbox, bad), creation):
            assert answer.status_code == 400 and words in answer.json()["message"], answer.text
            assert "hunter2" not in answer.text
    assert guest.get(ONE, TWO) == [ONE, DENIED]


def test_the_command_line_sets_a_policy_and_shows_the_log(server):
    sandbox_id = server.cli("create", "--allow", "one.example.test:80,443").stdout.strip()
    guest = Probe(NativeSandbox(server.api, sandbox_id))
    assert guest.get("one.example.test", f"{TWO}:8443") == [ONE, DENIED]
    assert server.cli_json("network", "log", sandbox_id) == guest.log()
    heading, row = server.cli("network", "log", "--denied", sandbox_id).stdout.splitlines()
    assert heading.split()[:2] == ["TIME", "ACTION"]
    assert row.split()[1:] == ["deny", "tcp", "-", f"{TWO}:8443", "0", "0", "default", "deny"]

    saved = server.folder / "policy.json"
    shown = server.cli("network", "show", sandbox_id).stdout
    saved.write_text(shown, encoding="utf-8-sig", newline="\r\n")
    server.cli("network", "set", sandbox_id, "--deny", ONE)
    assert guest.get(ONE, TWO) == [DENIED, TWO]
    server.cli("network", "set", sandbox_id, "--network-policy", saved)
    assert guest.get("one.example.test", TWO) == [ONE, DENIED]
    server.cli("network", "reset", sandbox_id)
    assert guest.sandbox.record()["network_policy"] is None

    for flags, words in [
        ([], "give --allow"),
        (["--allow", "https://example.test"], "'https://example.test'"),
        (["--allow", ONE, "--network-policy", saved], "--network-policy"),
        (["--network-policy", server.config_file], "config.toml"),
    ]:
        assert words in server.cli("network", "set", sandbox_id, *flags, status=2).stderr
    guest.sandbox.delete()


def test_run_takes_a_policy(server):
    curl = "curl", "--silent", TWO
    assert server.cli("run", "--allow", TWO, "--", *curl).stdout == TWO
    server.cli("run", "--egress", "deny", "--", *curl, status=7)


def test_a_templates_default_applies_unless_the_sandbox_brings_its_own(server, api, create):
    name = unique()
    api.post("/v1/templates", {"name": name, "network_policy": only({"ip": ONE})})
    Build(api, name=name, template="base").succeeded()

    guest = Probe(create(template=name, network_policy=only({"ip": TWO})))
    assert guest.get(ONE, TWO) == [DENIED, TWO]
    guest.inherit()
    assert guest.get(ONE, TWO) == [ONE, DENIED]
    # Older SDKs send this flag unasked, so it does not count as a policy.
    through_e2b = Probe(native(server, Sandbox.create(name, allow_internet_access=True)))
    assert through_e2b.get(ONE, TWO) == [ONE, DENIED]
    through_e2b.sandbox.delete()
