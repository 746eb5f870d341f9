"""The guest's name server, and first bytes that are not what they should be."""

import ast
import struct
import subprocess

import pytest
from support.internet import ECHO_PORT, ONE, OTHER_RESOLVER, RESOLVER, TWO
from support.traffic import log_of, python

NAME_SERVER = ("192.0.0.1", 53)
ONLY_ONE = {
    "version": "v1",
    "egress": {"default_action": "deny", "allow": [{"domain": "one.example.test"}]},
}


def query(name, kind=1, rest=b""):
    labels = b"".join(bytes([len(label)]) + label for label in name.split(b"."))
    return (
        struct.pack("!6H", 77, 0x100, 1, 0, 0, 0) + labels + struct.pack("!BHH", 0, kind, 1) + rest
    )


def ask(sandbox, *queries):
    code = f"""
        client = udp()
        print([client.sendto(each, {NAME_SERVER}) and client.recv(4096) for each in {queries}])
    """
    return ast.literal_eval(python(sandbox, code))


def status(answer):
    return answer[3] & 15


def packed(address):
    return bytes(map(int, address.split(".")))


@pytest.fixture(scope="module")
def confined(server):
    sandbox = server.api.create(network_policy=ONLY_ONE)
    yield sandbox
    sandbox.delete()


def test_an_answer_keeps_the_questions_id_and_spelling(shared, internet):
    question = query(b"oNe.Example.TEST")
    found, missing = ask(shared, question, query(b"nowhere.example.test"))
    assert found[:2] == question[:2]
    assert found[12:].startswith(question[12:])
    assert found.endswith(packed(ONE))
    assert status(missing) == 3
    assert (RESOLVER, "nowhere.example.test") in internet.lookups


def test_malformed_queries_get_a_complaint_and_go_no_further(shared, internet):
    good = query(b"two.example.test")
    loop = good[:12] + b"\xc0\x0c\0\1\0\1"
    two_questions = good[:5] + b"\2" + good[6:] + good[12:]
    before = len(internet.lookups)
    *complaints, answer = ask(shared, good[:12], good[:-3], loop, two_questions, good)
    assert [status(each) for each in complaints] == [1] * 4
    assert answer.endswith(packed(TWO))
    assert internet.lookups[before:] == [(RESOLVER, "two.example.test")]


def test_queries_over_tcp_end_at_a_malformed_one(shared, internet):
    def resolve(connection):
        stream = connection.makefile("rb")
        question = stream.read(int.from_bytes(stream.read(2), "big"))
        record = b"\xc0\x0c" + struct.pack("!HHIH", 1, 1, 60, 4) + packed(TWO)
        answer = question[:2] + struct.pack("!5H", 0x8180, 1, 300, 0, 0) + question[12:]
        answer += record * 300
        connection.sendall(struct.pack("!H", len(answer)) + answer)

    internet.listen(53, resolve)
    good = query(b"large.example.test")
    code = f"""
        broken, sound = (connect(*{NAME_SERVER}) for _ in range(2))
        broken.sendall(b"\\0\\3abc")
        print(outcome(read_all, broken))
        sound.sendall({2 * (struct.pack("!H", len(good)) + good)})
        sound.shutdown(socket.SHUT_WR)
        print(read_all(sound).count({packed(TWO)}))
    """
    assert python(shared, code).split() == ["ConnectionResetError", "600"]


def test_a_dot_inside_a_label_does_not_pass_for_an_allowed_name(confined, internet):
    plain = query(b"one.example.test")
    disguised = plain[:12] + b"\x10one.example.test" + plain[-5:]
    before = len(internet.lookups)
    assert [status(each) for each in ask(confined, disguised, plain)] == [1, 0]
    assert len(internet.lookups) == before + 1


def test_malformed_openings_end_only_their_own_connection(confined, internet):
    openings = [
        b"\x16\x03\x01\x00\x05\x01\x00\x00\x01\x00",
        b"\x16\x03\x01\x00\x01\x02",
        b"GET / HTTP/1.1\r\nHost: one.example.test\0.evil\r\n\r\n",
    ]
    before = len(internet.requests)
    code = f"""
        bystander = connect("one.example.test", {ECHO_PORT})
        for opening in {openings} + [b"GET / HTTP/1.1\\r\\n" + b"A: b\\r\\n" * 6000]:
            server = connect("one.example.test", 80)
            print(outcome(lambda: server.sendall(opening) or server.recv(1)))
        bystander.sendall(b"alive")
        print(bystander.recv(9).decode())
    """
    assert python(confined, code).split() == ["ConnectionResetError"] * 4 + ["alive"]
    assert len(internet.requests) == before
    assert sum("malformed ClientHello" in entry["rule"] for entry in log_of(confined)) == 4


def test_a_request_that_arrives_a_byte_at_a_time_is_judged_whole(confined):
    code = """
        def fetch(host):
            server = connect("one.example.test", 80)
            server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for byte in b"GET / HTTP/1.0\\r\\nHost: %s\\r\\n\\r\\n" % host:
                server.send(bytes([byte]))
                time.sleep(0.005)
            return read_all(server).split()[-1].decode()

        print(fetch(b"one.example.test"), outcome(fetch, b"neighbour.example.test"))
    """
    allowed, denied = python(confined, code).split()
    assert allowed == ONE
    assert denied in ("ConnectionResetError", "BrokenPipeError")


def test_the_next_of_the_operators_resolvers_is_asked_if_one_is_away(make_server, internet):
    server = make_server(f'[egress]\nresolvers = ["{RESOLVER}:9", "{OTHER_RESOLVER}"]').start()
    assert server.api.create().sh("curl -sS two.example.test") == TWO
    assert (OTHER_RESOLVER, "two.example.test") in internet.lookups


def test_a_host_without_ipv6_gives_no_ipv6_addresses(shared, internet):
    def answers():
        (answer,) = ask(shared, query(b"six.example.test", kind=28))
        assert status(answer) == 0
        return answer[7]

    def route(verb):
        command = ["ip", "route", verb, "2000::/3", "dev", "host"]
        subprocess.run([*internet.namespaces.enter_host, *command], check=True)

    assert answers() == 1
    route("delete")
    try:
        assert answers() == 0
    finally:
        route("add")
