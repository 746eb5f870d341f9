"""What programs in a guest can do with their network."""

import hashlib
import queue
import socket
import struct

import pytest
from support.internet import CLOSED_PORT, ECHO_PORT, GREETER_PORT, ONE, ONE_V6, TWO
from support.snapshots import fork
from support.traffic import python, start_python
from support.wait import until

BOTH_FAMILIES = pytest.mark.parametrize("address", [ONE, ONE_V6])


def test_curl_needs_no_settings(shared):
    urls = "https://one.example.test http://two.example.test http://six.example.test"
    assert shared.sh(f"curl -sS -w ' ' {urls}").split() == [ONE, TWO, ONE_V6]
    assert "proxy" not in shared.sh("env").lower()


@BOTH_FAMILIES
def test_bytes_cross_intact_in_both_directions_at_once(shared, address):
    code = f"""
        import threading
        sent = os.urandom(3 << 20)
        server = connect({address!r}, {ECHO_PORT})
        assert server.getpeername()[:2] == ({address!r}, {ECHO_PORT})
        send = lambda: (server.sendall(sent), server.shutdown(socket.SHUT_WR))
        threading.Thread(target=send).start()
        print(read_all(server) == sent)
    """
    assert python(shared, code) == "True"


def test_a_server_may_speak_first(shared):
    assert python(shared, f"print(connect({ONE!r}, {GREETER_PORT}).recv(99))") == r"b'hello\n'"


def test_a_guest_that_has_finished_sending_still_receives(shared, internet):
    def digest(connection):
        connection.sendall(hashlib.sha256(connection.makefile("rb").read()).hexdigest().encode())

    internet.listen(7001, digest)
    code = f"""
        server = connect({ONE!r}, 7001)
        server.sendall(b"x" * 100000)
        server.shutdown(socket.SHUT_WR)
        print(read_all(server).decode())
    """
    assert python(shared, code) == hashlib.sha256(b"x" * 100000).hexdigest()


def test_a_server_that_has_finished_sending_still_receives(shared, internet):
    received = queue.Queue()

    def finish_first(connection):
        connection.shutdown(socket.SHUT_WR)
        received.put(len(connection.makefile("rb").read()))

    internet.listen(7002, finish_first)
    code = f"""
        server = connect({ONE!r}, 7002)
        assert read_all(server) == b""
        server.sendall(b"x" * 1000000)
    """
    python(shared, code)
    assert received.get(timeout=30) == 1000000


def test_a_closed_or_unreachable_port_fails_in_connect(shared):
    # A SYN that went unanswered would end in a timeout instead.
    targets = [(ONE, CLOSED_PORT), (ONE_V6, CLOSED_PORT), (ONE, 1), ("11.99.99.99", 80)]
    code = f"print(*(outcome(connect, *target) for target in {targets}))"
    assert python(shared, code).split() == ["ConnectionRefusedError"] * len(targets)


def test_a_servers_reset_follows_its_last_bytes(shared, internet):
    def reset(connection):
        connection.recv(1)
        connection.sendall(b"last words")
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    internet.listen(7003, reset)
    code = f"""
        server = connect({ONE!r}, 7003)
        server.send(b"x")
        print(server.recv(99).decode(), outcome(server.recv, 99))
    """
    assert python(shared, code) == "last words ConnectionResetError"


def test_a_guests_reset_reaches_the_server(shared, internet):
    endings = queue.Queue()

    def await_end(connection):
        connection.sendall(b"xx")
        try:
            endings.put(connection.recv(1))
        except OSError as error:
            endings.put(error)

    internet.listen(7004, await_end)
    # Closing with unread input is a reset.
    python(shared, f"connect({ONE!r}, 7004).recv(1)")
    assert isinstance(endings.get(timeout=30), ConnectionResetError)


def test_an_endless_download_stops_when_its_reader_has_gone(shared, internet):
    stopped = queue.Queue()

    def flood(connection):
        connection.recv(1)
        try:
            while True:
                connection.sendall(bytes(65536))
        finally:
            stopped.put(True)

    internet.listen(7005, flood)
    python(shared, f"connect({ONE!r}, 7005).close()")
    assert stopped.get(timeout=30)


def test_many_connections_at_once_leave_nothing_behind(shared):
    code = f"""
        servers = [connect({ONE!r}, {ECHO_PORT}) for _ in range(100)]
        for number, server in enumerate(servers):
            server.sendall(b"%d" % number)
            server.shutdown(socket.SHUT_WR)
        print([int(read_all(server)) for server in servers] == list(range(100)))
    """
    assert python(shared, code) == "True"
    until(
        lambda: shared.api.get(f"{shared.path}/stats")["tcp_active_connections"] == 0,
        "the connections to be released",
    )


@BOTH_FAMILIES
def test_datagrams_keep_their_bounds_and_their_sender(shared, address):
    code = f"""
        client = udp({address!r})
        for size in (0, 1, 1400, 60000):
            sent = os.urandom(size)
            client.sendto(sent, ({address!r}, {ECHO_PORT}))
            received, sender = client.recvfrom(65536)
            assert (received, sender[:2]) == (sent, ({address!r}, {ECHO_PORT}))
    """
    python(shared, code)


def test_a_stalled_reader_holds_up_neither_others_nor_memory(shared, internet):
    sent = [0]

    def flood(connection):
        connection.settimeout(2)
        try:
            while True:
                sent[0] += connection.send(bytes(65536))
        finally:
            stalled.put(True)

    stalled = queue.Queue()
    internet.listen(7006, flood)
    reader = start_python(shared, f"server = connect({ONE!r}, 7006); time.sleep(600)")
    stalled.get(timeout=60)
    assert sent[0] < 32 << 20
    assert shared.sh("curl -sS one.example.test") == ONE
    reader.kill()


def test_traffic_that_the_guest_forwards_for_a_container_gets_out(shared):
    script = """
        ip netns add box
        ip link add outer type veth peer name inner netns box
        ip address add 172.17.0.1/16 dev outer && ip link set outer up
        ip -n box address add 172.17.0.2/16 dev inner && ip -n box link set inner up
        ip -n box route add default via 172.17.0.1
        echo 1 >/proc/sys/net/ipv4/ip_forward
        ip netns exec box curl -sS two.example.test
    """
    assert shared.sh(["sh", "-ec", script], user="root") == TWO


def test_a_connection_outlasts_a_pause_and_a_fork_but_not_a_wake(sandbox, internet):
    accepted = queue.Queue()

    def hand_over(connection):
        accepted.put(connection.dup())

    def next_connection():
        connection = accepted.get(timeout=60)
        connection.settimeout(60)
        return connection

    def how_it_ended():
        with next_connection() as report:
            return report.recv(99)

    internet.listen(7007, hand_over)
    code = f"""
        server = connect({ONE!r}, 7007)
        server.settimeout(None)
        echo = lambda: [server.sendall(part) for part in iter(lambda: server.recv(4096), b"")]
        ending = outcome(echo)
        connect({ONE!r}, 7007).sendall(ending.encode())
    """
    start_python(sandbox, code)
    with next_connection() as first:
        sandbox.act("pause")
        first.sendall(b"paused")
        sandbox.act("resume")
        assert first.recv(99) == b"paused"

        (child,) = fork(sandbox)
        assert how_it_ended() == b"ConnectionResetError"
        child.delete()
        first.sendall(b"forked")
        assert first.recv(99) == b"forked"

        sandbox.act("suspend")
        with pytest.raises(ConnectionResetError):
            first.recv(1)
    sandbox.act("wake")
    assert how_it_ended() == b"ConnectionResetError"


@pytest.mark.long
def test_names_resolve_though_the_images_resolv_conf_leads_nowhere(sandbox):
    sandbox.sh("umount /etc/resolv.conf && ln -sf /run/gone/conf /etc/resolv.conf", user="root")
    sandbox.act("stop", "start")
    assert sandbox.sh("curl -sS one.example.test") == ONE


def test_traffic_goes_on_after_the_server_has_crashed(make_server):
    server = make_server().start()
    running, paused = server.api.create(), server.api.create()
    paused.act("pause")
    server.crash_and_restart()
    running.api = paused.api = server.api
    paused.act("resume")
    assert [each.sh("curl -sS one.example.test") for each in (running, paused)] == [ONE, ONE]
