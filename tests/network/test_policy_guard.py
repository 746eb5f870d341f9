"""What the operator decides: private ranges and profiles, and that they hold across restarts.

Every address here is a stand-in's, in a namespace that has no route out.
"""

import contextlib
import ipaddress
import json
import sqlite3

import pytest
from support import e2b
from support.internet import HOST, HOST_V6, ONE, PRIVATE, TWO
from support.internet_probe import DENIED, Probe, only, policy
from support.sandbox import Sandbox
from support.snapshots import fork
from support.wait import until

POOLS = "/admin/api/v1/warm-pools"
LOOPBACK = "127.0.0.77"
GUARDED = [*PRIVATE, HOST, HOST_V6, LOOPBACK]
# Each URL, and the address that it stands for.
SPELLINGS = {f"[{each}]" if ":" in each else each: each for each in GUARDED} | {
    f"[::ffff:{PRIVATE[0]}]": PRIVATE[0],
    str(int(ipaddress.ip_address(PRIVATE[0]))): PRIVATE[0],
    "inward.example.test": PRIVATE[0],
    "https://inward.example.test": PRIVATE[0],
}
EVERYTHING = policy(
    "allow",
    [{"ip": each} for each in GUARDED] + [{"cidr": "0.0.0.0/0"}, {"domain": "inward.example.test"}],
)
PROFILES = """
[egress.profiles.first]
default = true
allow = ["One.Example.Test:80"]

[egress.profiles.second]
allow = ["two.example.test"]
"""

# A guest keeps loopback traffic to itself, unless its root sends it out like this.
SEND_LOOPBACK_OUT = f"""
    set -e
    allow='echo 1 >/proc/sys/net/ipv4/conf/all/route_localnet'
    sh -c "$allow"; nsenter --net=/run/sandlot/net sh -c "$allow"
    ip route add table local {LOOPBACK} dev eth0 via 192.0.0.1 src 192.0.0.2
"""
# What `nft flush ruleset` sends: a batch that deletes every table.
FLUSH_RULES = """
import socket, struct
def message(kind, flags, resource):
    return struct.pack("=IHHII", 20, kind, flags, 0, 0) + struct.pack("!BBH", 0, 0, resource)
with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 12) as netfilter:
    netfilter.send(message(16, 1, 10) + message(10 << 8 | 2, 5, 0) + message(17, 1, 10))
    assert struct.unpack_from("=i", netfilter.recv(99), 16) == (0,)
"""


def reach_inward(server, internet):
    guest = Probe(server.api.create(network_policy=EVERYTHING))
    internet.trust(guest.sandbox)
    guest.sandbox.sh(SEND_LOOPBACK_OUT, user="root")
    internet.connections.clear()
    internet.datagrams.clear()
    return guest, dict(zip(SPELLINGS, guest.get(*SPELLINGS), strict=True))


def test_no_policy_reaches_the_host_or_a_private_range(server, internet):
    guest, reached = reach_inward(server, internet)
    assert reached == dict.fromkeys(SPELLINGS, DENIED)
    assert internet.connections == []
    assert guest.echo_udp(ONE, PRIVATE[0]) == [ONE, DENIED]
    assert [address for address, _ in internet.datagrams] == [ONE]
    rules = {entry["address"]: entry["rule"] for entry in guest.log(protocol="tcp")}
    assert set(rules) == set(GUARDED)
    assert rules[HOST] == rules[HOST_V6] == "guard: the host's own address"
    assert rules[LOOPBACK] == "guard: loopback range 127.0.0.0/8"

    # With its rules gone, a guest has no way out at all.
    guest.set(only({"ip": ONE}))
    assert guest.get(ONE) == [ONE]
    for enter in ([], ["nsenter", "--net=/run/sandlot/net"]):
        guest.sandbox.sh([*enter, "python3", "-c", FLUSH_RULES], user="root")
    internet.connections.clear()
    internet.lookups.clear()
    urls = ONE, TWO, *SPELLINGS
    assert guest.get(*urls, options=["--max-time", "2"]) == [DENIED] * len(urls)
    assert internet.connections == internet.lookups == []
    guest.sandbox.delete()


@pytest.fixture(scope="module")
def opened(internet):
    """A server whose operator has opened every guarded stand-in but one, and has profiles."""
    listed = [each for each in GUARDED if each != PRIVATE[1]]
    with internet.server(f"[egress]\nallow_private = {json.dumps(listed)}\n{PROFILES}") as server:
        yield server.start()


def test_the_operator_opens_what_is_listed_and_a_tenant_may_close_it_again(opened, internet):
    guest, reached = reach_inward(opened, internet)
    assert reached == SPELLINGS | {PRIVATE[1]: DENIED}
    assert guest.echo_udp(PRIVATE[0]) == [PRIVATE[0]]
    guest.set(policy("allow", deny=[{"cidr": "10.0.0.0/8"}]))
    assert guest.get(PRIVATE[0], PRIVATE[2]) == [DENIED, PRIVATE[2]]
    guest.sandbox.delete()


def test_profiles_add_to_a_policy_and_it_holds_through_suspends_and_restarts(opened):
    creation = {"template": "base", "network_policy": only()}
    header = "X-Space-Egress-Profiles"
    refusal = opened.api.refused(400, "POST", "/v1/sandboxes", creation, headers={header: "+third"})
    assert "'+third'" in refusal.message and "first, second" in refusal.message
    accepted = opened.api.post("/v1/sandboxes", creation, headers={header: "+second"})
    guest = Probe(Sandbox(opened.api, opened.api.finish(accepted)["target_id"]))
    assert guest.sandbox.record()["egress_profiles"] == ["first", "second"]
    urls = "one.example.test", "two.example.test", "api.example.test", PRIVATE[0]
    assert guest.get(*urls) == [ONE, TWO, DENIED, DENIED]
    assert (
        guest.log(name="one.example.test")[-1]["rule"] == "profile first: allow one.example.test:80"
    )

    guest.sandbox.act("suspend")
    guest.set(policy("deny", [{"ip": PRIVATE[0]}], deny=[{"ip": TWO}]))
    guest.sandbox.act("wake")
    expected = [ONE, DENIED, DENIED, PRIVATE[0]]
    assert guest.get(*urls) == expected
    opened.crash_and_restart()
    assert guest.get(*urls) == expected
    opened.restart()
    assert guest.get(*urls) == expected
    assert guest.readiness()["status"] == "true"

    # A policy that can no longer be put in force lets nothing out, and says why.
    config = opened.config_file.read_text()
    opened.config_file.write_text(config.replace("profiles.second", "profiles.renamed"))
    opened.crash_and_restart()
    assert guest.get(*urls) == [DENIED] * 4
    assert guest.readiness()["reason"] == "policy_not_applied"
    assert "'second'" in guest.readiness()["message"]

    # Nor does one in a newer format keep its sandbox from being shown.
    with contextlib.closing(sqlite3.connect(opened.data_dir / "sandlot.db")) as database, database:
        database.execute(
            "UPDATE sandboxes SET document = json_set(document, '$.network.format', 99)"
        )
    opened.crash_and_restart()
    assert guest.sandbox.record()["network_policy"] is None
    assert guest.readiness()["reason"] == "policy_not_applied"
    assert "newer" in guest.readiness()["message"]
    shown = e2b.control(opened, "GET", f"/sandboxes/{e2b.e2b_id(guest.sandbox)}").json()
    assert shown["allowInternetAccess"] is False
    guest.sandbox.delete()


def test_a_sandbox_from_the_pool_and_its_fork_are_under_its_policy(make_server):
    server = make_server('[[pools]]\ntemplate = "base"\nready = 1\n').start()
    until(lambda: server.api.list(POOLS)[0]["ready_slots"], "the pool to fill")
    parent = Probe(server.api.create(network_policy=only({"domain": "one.example.test"})))
    assert parent.sandbox.record()["started_from"] == "pool"
    (child,) = map(Probe, fork(parent.sandbox))
    assert parent.get("one.example.test", TWO) == [ONE, DENIED]
    parent.set(policy("allow"))
    assert parent.get(TWO) == [TWO]
    assert child.get("one.example.test", TWO) == [ONE, DENIED]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('allow_private = ["10.1.2.3/8"]', "'10.1.2.3/8'"),
        ('allow_private = "10.0.0.0/8"', "must be a list"),
        ('resolvers = ["dns.example.test"]', "'dns.example.test'"),
        ('upstream_proxy = "ftp://me:hunter2@proxy:21"', "socks5://"),
        ('profiles.a.allow = ["https://example.test"]', "'https://example.test'"),
        ("profiles.a.deny = []", "not a known key"),
    ],
)
def test_a_bad_setting_stops_the_server_and_names_its_line(make_server, line, words):
    server = make_server(f"[egress]\n{line}\n")
    complaint = server.cli("serve", *server.flags, status=1).stderr
    assert "config.toml:2" in complaint and words in complaint
    assert "hunter2" not in complaint
