"""What a guest reaches under the native API's policies. Every address here is a stand-in's."""

import pytest
from support.internet import ECHO_PORT, GREETER_PORT, GUEST_CA, ONE, ONE_V6, RESOLVER, TWO
from support.internet_probe import DENIED, Probe, only, policy
from support.internet_web import GREETING, PACKAGE
from support.streams import output
from support.wait import until


@pytest.fixture(scope="module")
def guest(server, internet):
    sandbox = server.api.create(network_policy=only())
    internet.trust(sandbox)
    yield Probe(sandbox)
    sandbox.delete()


@pytest.mark.long
def test_pip_installs_and_git_clones_under_an_allow_list(guest):
    guest.set(only(*({"domain": f"{name}.example.test"} for name in ("packages", "git"))))
    run = guest.sandbox.sh
    index = f"--index-url https://packages.example.test/simple/ --cert {GUEST_CA}"
    run(f"pip install --quiet --disable-pip-version-check {index} {PACKAGE}")
    assert run(["python3", "-m", PACKAGE]) == GREETING
    run(f"git -c http.sslCAInfo={GUEST_CA} clone -q https://git.example.test/repo.git")
    assert run("cat repo/README") == GREETING


@pytest.mark.long
def test_npm_and_apt_fetch_packages(guest):
    guest.set(only({"domain": "packages.example.test"}))
    run = guest.sandbox.sh
    registry = f"--registry https://packages.example.test/npm/ --cafile {GUEST_CA}"
    run(f"mkdir app && cd app && npm install --no-audit --no-update-notifier {registry} {PACKAGE}")
    assert run(f"node app/node_modules/{PACKAGE}") == GREETING
    source = "deb [trusted=yes] http://packages.example.test/debian ./"
    run(f"echo '{source}' >/etc/apt/sources.list && apt-get update", user="root")
    assert run(f"apt-get -qq download {PACKAGE} && cat {PACKAGE}_1.0_all.deb") == GREETING


def test_deny_all_then_one_of_two_servers_by_range_and_then_by_name(guest):
    guest.set(policy("allow"))
    assert guest.get(ONE, TWO) == [ONE, TWO]
    guest.set(only())
    assert guest.get(ONE, TWO) == [DENIED, DENIED]

    guest.set(only({"cidr": f"{ONE}/32"}))
    assert guest.get(ONE, TWO) == [ONE, DENIED]

    guest.set(only({"domain": "TWO.Example.Test."}))
    assert guest.resolve("two.example.test", "Two.EXAMPLE.test.") == [TWO, TWO]
    urls = "two.example.test", "https://two.example.test", ONE, "one.example.test"
    assert guest.get(*urls) == [TWO, TWO, DENIED, DENIED]


def test_other_names_are_not_even_looked_up(guest, internet):
    internet.names |= {"in.listed.test": [ONE], "listed.test": [ONE], "unlisted.test": [ONE]}
    guest.set(only({"wildcard_domain": "*.listed.test"}))
    assert guest.resolve("in.listed.test", "listed.test", "unlisted.test") == [ONE, DENIED, DENIED]
    assert {name for _, name in internet.lookups if "listed" in name} == {"in.listed.test"}


def test_a_guest_cannot_ask_a_resolver_by_itself(guest, internet):
    question = r"\0\1\1\0\0\1\0\0\0\0\0\0\6direct\4test\0\0\1\0\1"
    script = f"printf '{question}' >/dev/udp/{RESOLVER}/53"
    guest.set(only({"domain": "one.example.test"}))
    guest.sandbox.sh(["bash", "-c", script])
    until(lambda: guest.log(protocol="udp", address=RESOLVER, action="deny"), "the denial")
    assert (RESOLVER, "direct.test") not in internet.lookups

    guest.set(only({"ip": RESOLVER}))
    guest.sandbox.sh(["bash", "-c", script])
    until(lambda: (RESOLVER, "direct.test") in internet.lookups, "the allowed question")


def test_an_allowed_name_opens_no_other_address_and_no_other_name(guest, internet):
    elsewhere = ["--connect-to", f"::{TWO}:"]
    on_one = ["--connect-to", f"::{ONE}:"]
    urls = "one.example.test", "https://one.example.test"
    neighbours = "neighbour.example.test", "https://neighbour.example.test"
    guest.set(policy("allow"))
    assert guest.get(*urls, options=elsewhere) == [TWO, TWO]
    assert guest.get(*neighbours, options=on_one) == [ONE, ONE]

    guest.set(only({"domain": "one.example.test"}))
    assert guest.get(*urls) == [ONE, ONE]
    internet.connections.clear()
    internet.requests.clear()
    assert guest.get(*urls, options=elsewhere) == [DENIED, DENIED]
    assert internet.connections == []
    assert guest.get(*neighbours, options=on_one) == [DENIED, DENIED]
    assert internet.requests == []


def test_deny_beats_allow(guest):
    allow = [{"wildcard_domain": "*.example.test"}, {"cidr": "11.0.0.0/8"}]
    guest.set(policy("deny", allow, deny=[{"ip": TWO}, {"domain": "neighbour.example.test"}]))
    urls = "one.example.test", "two.example.test", "neighbour.example.test"
    assert guest.get(*urls) == [ONE, DENIED, DENIED]
    assert guest.get(*urls, options=["--connect-to", f"::{ONE}:"]) == [ONE, ONE, DENIED]


def test_denying_every_address_takes_in_ipv6(guest):
    guest.set(policy("allow"))
    assert guest.get(f"[{ONE_V6}]") == [ONE_V6]
    guest.set(policy("allow", deny=[{"cidr": "0.0.0.0/0"}]))
    assert guest.get(f"[{ONE_V6}]", "one.example.test") == [DENIED, DENIED]


def test_ports_narrow_a_rule_and_a_denied_connect_fails_at_once(guest):
    named = {"domain": "one.example.test", "ports": [GREETER_PORT, "440-450"]}
    guest.set(only(named, {"ip": TWO, "ports": [ECHO_PORT]}))
    assert guest.get("https://one.example.test", "one.example.test", TWO) == [ONE, DENIED, DENIED]
    assert guest.sandbox.sh(["bash", "-c", "head -1 </dev/tcp/one.example.test/22"]) == "hello"
    refused = guest.sandbox.exec(["bash", "-c", f": </dev/tcp/{ONE}/{ECHO_PORT}"])
    assert "Connection refused" in refused["stderr"]
    assert guest.echo_udp(TWO, ONE) == [TWO, DENIED]


def test_an_update_ends_the_connections_that_it_no_longer_allows(guest):
    guest.set(only({"ip": ONE}, {"domain": "two.example.test"}))
    script = f"""
        exec 3<>/dev/tcp/{ONE}/{ECHO_PORT} 4<>/dev/tcp/two.example.test/{ECHO_PORT}
        ask() {{ echo "$2" >&$1; head -1 <&$1; }}
        ask 3 one; ask 4 two; touch /tmp/connected
        cat <&4 || echo ended
        ask 3 still
    """
    command = guest.sandbox.start(["bash", "-c", script])
    until(lambda: guest.sandbox.exec("test -e /tmp/connected")["exit_code"] == 0, "both to open")
    guest.set(only({"ip": ONE}))
    assert output(command.run()).split() == [b"one", b"two", b"ended", b"still"]
    assert guest.log(address=TWO, port=ECHO_PORT)[-1]["action"] == "deny"


def test_the_log_and_the_stats_tell_what_happened_and_why(guest, api):
    guest.set(only({"domain": "api.example.test", "ports": [443]}))
    last = max((entry["sequence"] for entry in guest.log()), default=0)
    before = api.get(f"{guest.sandbox.path}/stats")
    guest.get("https://api.example.test/bytes/50000", f"{TWO}:8443", "other.test")

    entries = [entry for entry in guest.log() if entry["sequence"] > last]
    fields = "protocol", "name", "port", "action", "rule"
    assert {
        tuple(entry[field] for field in fields) for entry in entries if entry["address"] != TWO
    } == {
        ("dns", "api.example.test", None, "allow", "allow api.example.test:443"),
        ("tcp", "api.example.test", 443, "allow", "allow api.example.test:443"),
        ("dns", "other.test", None, "deny", "default deny"),
    }
    assert guest.log(address=TWO, port=8443)[-1]["rule"] == "default deny"
    assert guest.log(protocol="tcp", name="api.example.test")[-1]["bytes_received"] > 50000
    lookup = guest.log(protocol="dns", name="api.example.test")[-1]
    assert lookup["bytes_sent"] > 0 and lookup["bytes_received"] > 0
    assert api.list(f"{guest.sandbox.path}/network-log", limit=7) == guest.log()

    after = api.get(f"{guest.sandbox.path}/stats")
    assert after["network_rx_bytes"] - before["network_rx_bytes"] > 50000
    assert 0 < after["network_tx_bytes"] - before["network_tx_bytes"] < 50000
    for counter in ("tcp_total_connections", "tcp_denied_connections"):
        assert after[counter] == before[counter] + 1


def test_another_tenant_sees_and_changes_nothing(guest, tenant):
    for route in ("network-log", "network-policy"):
        tenant.api.refused(404, "GET", f"{guest.sandbox.path}/{route}")
    change = {"network_policy": {"mode": "set", "policy": policy("allow")}}
    tenant.api.refused(404, "PATCH", guest.sandbox.path, change)


def test_a_policy_is_returned_in_one_spelling(guest, api):
    path = f"{guest.sandbox.path}/network-policy"
    guest.set(only({"domain": "Example.TEST.", "ports": [80, "90-99"]}, {"ip": f"::ffff:{ONE}"}))
    answer = api.send("GET", path)
    allow = [{"domain": "example.test", "ports": [80, "90-99"]}, {"ip": ONE}]
    assert answer.json()["egress"] == {"default_action": "deny", "allow": allow, "deny": []}
    assert guest.sandbox.record()["network_policy"] == answer.json()

    guest.set(answer.json())
    assert api.send("GET", path).headers["etag"] == answer.headers["etag"]
    guest.set(only())
    assert api.send("GET", path).headers["etag"] != answer.headers["etag"]
    guest.inherit()
    api.refused(404, "GET", path)
    assert guest.get(TWO) == [TWO]


def credential_policy(header="Authorization", switch="on", **fields):
    binding = {"header_name": header, "credential_reference_id": "0" * 32}
    rule = {
        "rule_id": "rule",
        "destination": {"exact_host": "api.example.test"},
        "credential_header_bindings": [binding],
    }
    return {"tls_interception": switch, "network_credential_rules": [rule]} | fields


def test_a_bad_policy_is_refused_by_name_and_the_old_one_stays(guest, api):
    guest.set(only({"ip": ONE}))
    before = guest.sandbox.record()["network_policy"]
    for bad, status, words in [
        (only({"ip": TWO}, {"cidr": "11.0.0.0/33"}), 400, "allow[1].cidr is '11.0.0.0/33'"),
        (only({"ip": "011.0.0.1"}), 400, "'011.0.0.1'"),
        (only({"ip": "11.0.0.0/8"}), 400, "'11.0.0.0/8'"),
        (only({"domain": "https://example.test/"}), 400, "without scheme"),
        (only({"domain": "*.example.test"}), 400, "'*.example.test'"),
        (only({"domain": "bücher.test"}), 400, "xn--"),
        (only({"wildcard_domain": "a.*.test"}), 400, "'a.*.test'"),
        (only({"ip": ONE, "domain": "example.test"}), 400, "exactly one"),
        (only({"host": "example.test"}), 400, "exactly one"),
        (only("example.test"), 400, "allow[0]"),
        (only({"ip": ONE, "ports": [65536]}), 400, "65536"),
        (only(*[{"ip": ONE}] * 4097), 400, "4096"),
        ({"egress": {"allow": [{"ip": ONE}]}}, 422, "default_action"),
        ({"egres": {"default_action": "deny"}}, 422, "'egres'"),
        ({"version": "v2"}, 422, "v1"),
        (credential_policy(switch="off"), 400, "tls_interception"),
        (credential_policy(header="HOST"), 400, "cannot set"),
        (credential_policy(header="a\r\nb"), 400, "header_name"),
        (credential_policy(tls_interception_exemptions=["*.example.test"]), 400, "exempt"),
        (credential_policy(), 400, "0" * 32),
    ]:
        change = {"network_policy": {"mode": "set", "policy": bad}}
        assert words in api.refused(status, "PATCH", guest.sandbox.path, change).message
        creation = {"template": "base", "network_policy": bad}
        assert words in api.refused(status, "POST", "/v1/sandboxes", creation).message
    assert guest.sandbox.record()["network_policy"] == before
    assert guest.get(ONE, TWO) == [ONE, DENIED]
