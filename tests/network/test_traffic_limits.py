"""The caps on a sandbox's connections and bandwidth."""

import pytest
from support.internet import ECHO_PORT, ONE
from support.traffic import log_of, python

BYTES_PER_SECOND = 250_000


@pytest.fixture(scope="module")
def capped(internet):
    with internet.server("[egress]\nmax_connections = 5\nmax_mbit_per_second = 2") as server:
        yield server.start().api.create()


def test_connections_beyond_the_cap_are_refused_until_one_closes(capped):
    sandbox = capped.api.create()
    code = f"""
        target = ({ONE!r}, {ECHO_PORT})
        servers = [connect(*target) for _ in range(4)]
        client = udp()
        client.sendto(b"the fifth", target)
        client.recv(99)
        print(outcome(connect, *target), socket.gethostbyname("one.example.test"))
        servers.pop().close()
        while isinstance(fifth := outcome(connect, *target), str):
            time.sleep(0.01)
        if os.fork() == 0:
            time.sleep(600)
    """
    assert python(sandbox, code).split() == ["ConnectionRefusedError", ONE]
    assert "limit of 5 connections" in [entry["rule"] for entry in log_of(sandbox)]
    assert capped.sh(f"curl -sS {ONE}") == ONE


# Only a lower bound on the time is checked, which no slow machine can break.
@pytest.mark.parametrize("direction", ["down", "up"])
def test_connections_share_the_bandwidth(capped, direction):
    half = BYTES_PER_SECOND * 3 // 2
    request = {
        "down": f"b'GET /bytes/{half} HTTP/1.0\\r\\n\\r\\n'",
        "up": f"b'POST /echo HTTP/1.0\\r\\nContent-Length: {half}\\r\\n\\r\\n' + bytes({half})",
    }[direction]
    code = f"""
        start = time.monotonic()
        servers = [connect({ONE!r}, 80) for _ in range(2)]
        for server in servers:
            server.sendall({request})
        assert all(b"{half}" in read_all(server) for server in servers)
        print(time.monotonic() - start)
    """
    assert float(python(capped, code)) > 2.5
