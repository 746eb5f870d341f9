"""Upstream proxies: the operator's, and the one that E2B's API sets for a sandbox."""

import base64
import ipaddress
import struct
from types import SimpleNamespace

import pytest
from support import e2b
from support.internet import CLOSED_PORT, ECHO_PORT, GREETER_PORT, ONE, PRIVATE, TWO, splice
from support.traffic import log_of, python
from support.wait import until

HTTP_PORT, SOCKS_PORT, SECURE_SOCKS_PORT = 3128, 1080, 1443
USER, PASSWORD = "agent", "p@ss word"


class Proxies:
    """`tunnels` has the kind, address and port of each that was asked for with the right login."""

    def __init__(self, internet):
        self.internet = internet
        self.tunnels = []
        internet.listen(HTTP_PORT, self.serve_http)
        internet.listen(SOCKS_PORT, self.serve_socks)
        internet.listen(SECURE_SOCKS_PORT, self.serve_secure_socks)

    def dial(self, kind, address, port):
        self.tunnels.append((kind, address, port))
        try:
            return self.internet.connect(address, port, side="world")
        except OSError:
            return None

    def tunnel(self, client, server, success, failure):
        client.sendall(success if server else failure)
        if server:
            with server:
                splice(client, server)

    def serve_http(self, client):
        head = list(iter(client.makefile("rb").readline, b"\r\n"))
        login = base64.b64encode(f"{USER}:{PASSWORD}".encode())
        if b"Proxy-Authorization: Basic %s\r\n" % login not in head:
            return client.sendall(b"HTTP/1.1 407 Who are you\r\n\r\n")
        address, port = head[0].split()[1].decode().split(":")
        server = self.dial("http", address, int(port))
        self.tunnel(client, server, b"HTTP/1.1 200 OK\r\n\r\n", b"HTTP/1.1 502 No\r\n\r\n")

    def log_in_to_socks(self, client):
        """Returns the connection that the client has asked for."""
        read = client.makefile("rb").read
        assert 2 in read(read(2)[1])
        client.sendall(b"\5\2")
        login = read(read(2)[1]).decode(), read(read(1)[0]).decode()
        client.sendall(b"\1\0" if login == (USER, PASSWORD) else b"\1\1")
        if login != (USER, PASSWORD):
            raise PermissionError
        _, address, port = struct.unpack("!4s4sH", read(10))
        return self.dial("socks", str(ipaddress.ip_address(address)), port)

    def serve_socks(self, client):
        server = self.log_in_to_socks(client)
        self.tunnel(client, server, b"\5\0\0\3\4name\0\0", b"\5\5\0\1" + bytes(6))

    def serve_secure_socks(self, plain):
        """For one small request, since a TLS socket cannot be shared by two threads."""
        client = self.internet.tls.wrap_socket(plain, server_side=True)
        with client, self.log_in_to_socks(client) as server:
            client.sendall(b"\5\0\0\1" + bytes(6))
            server.sendall(client.recv(4096))
            server.shutdown(1)
            client.sendall(server.makefile("rb").read())


@pytest.fixture(scope="module")
def stand_ins(internet):
    return Proxies(internet)


@pytest.fixture
def tunnels(stand_ins):
    stand_ins.tunnels.clear()
    return stand_ins.tunnels


def create_with_proxy(server, address, **fields):
    proxy = {"address": address, "username": USER, "password": PASSWORD} | fields
    body = {"templateID": "base", "timeout": 300, "network": {"egressProxy": proxy}}
    response = e2b.control(server, "POST", "/sandboxes", body)
    assert response.status_code == 201, response.text
    return e2b.native(server, SimpleNamespace(sandbox_id=response.json()["sandboxID"]))


def last_error(sandbox):
    assert sandbox.exec(f"curl -sS {ONE}")["exit_code"] == 7
    return log_of(sandbox)[-1]["error"]


@pytest.mark.parametrize(
    ("kind", "url"),
    [("http", f"http://{{}}@{PRIVATE[0]}:3128"), ("socks", "socks5://{}@two.example.test:1080")],
)
def test_the_operators_proxy_carries_all_tcp_and_no_udp(make_server, internet, tunnels, kind, url):
    proxy = url.format("agent:p%40ss%20word")
    server = make_server(f'[egress]\nupstream_proxy = "{proxy}"').start()
    sandbox = server.api.create()
    code = f"""
        udp().sendto(b"around the proxy", ({ONE!r}, {ECHO_PORT}))
        server = connect("one.example.test", {GREETER_PORT})
        server.sendall(b"again")
        server.shutdown(socket.SHUT_WR)
        print(read_all(server).decode())
        print(outcome(connect, {ONE!r}, {CLOSED_PORT}), outcome(connect, {PRIVATE[1]!r}, 80))
    """
    assert python(sandbox, code).split() == ["hello", "again", *["ConnectionRefusedError"] * 2]
    assert tunnels == [(kind, ONE, GREETER_PORT), (kind, ONE, CLOSED_PORT)]
    assert (ONE, b"around the proxy") not in internet.datagrams
    assert "the upstream proxy carries no UDP" in [entry["rule"] for entry in log_of(sandbox)]

    tunnels.clear()
    chained = create_with_proxy(server, f"{TWO}:{SOCKS_PORT}")
    assert chained.sh(f"curl -sS {ONE}") == ONE
    assert tunnels == [(kind, TWO, SOCKS_PORT), ("socks", ONE, 80)]
    assert "p%40ss" not in server.log()

    route = f"/sandboxes/{e2b.e2b_id(sandbox)}/network"
    refusal = e2b.control(server, "PUT", route, {"dnsServers": [TWO]})
    assert refusal.status_code == 400 and "upstream_proxy" in refusal.text

    sandbox.sh(f"bash -c 'exec 3<>/dev/tcp/{ONE}/{ECHO_PORT}; sleep 600 >&- 2>&- &'")
    stats = f"{sandbox.path}/stats"
    assert e2b.control(server, "PUT", route, {"denyOut": [TWO]}).status_code == 204
    assert server.api.get(stats)["tcp_active_connections"] == 1
    rerouted = {"egressProxy": {"address": f"{TWO}:{SOCKS_PORT}"}}
    assert e2b.control(server, "PUT", route, rerouted).status_code == 204
    until(lambda: server.api.get(stats)["tcp_active_connections"] == 0, "the old route to close")


def test_a_sandboxs_proxy_over_tls(server, internet, tunnels):
    address = f"two.example.test:{SECURE_SOCKS_PORT}"
    tls = {"enabled": True, "caCert": internet.ca_file.read_text()}
    assert create_with_proxy(server, address, tls=tls).sh(f"curl -sS {ONE}") == ONE
    misnamed = create_with_proxy(server, address, tls=tls | {"serverName": "misnamed.test"})
    assert "hostname mismatch" in last_error(misnamed)
    assert tunnels == [("socks", ONE, 80)]


@pytest.mark.parametrize(
    ("address", "fields", "reason"),
    [
        (f"{TWO}:{SOCKS_PORT}", {"password": "wrong"}, "rejected the user name or the password"),
        (f"inward.example.test:{SOCKS_PORT}", {}, "the proxy's address is denied"),
    ],
)
def test_nothing_gets_out_if_a_sandboxs_proxy_fails(server, tunnels, address, fields, reason):
    assert reason in last_error(create_with_proxy(server, address, **fields))
    assert tunnels == []
