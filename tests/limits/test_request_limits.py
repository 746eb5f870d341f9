"""Past a limit the refusal is clear, and comes before the server has spent memory on the excess."""

import contextlib
import json
import resource
import select
import struct
import time

import pytest
from support.api import unique
from support.e2b import e2b_id
from support.envd import STREAM_TYPE, Envd
from support.files import Files
from support.memory import growing_at_most
from support.server import Server
from support.settings import MIB, PATIENCE
from support.tenant import Tenant
from support.wait import until
from support.web import bearer, read_to_end
from support.wire import begin, dial_narrowly, response_on, status_on

BUDGET_MIB = 64
STAT = "/filesystem.Filesystem/Stat"
WRITE_BODY = 12 * MIB  # It counts twice, so one organization's half has room for one.


@pytest.fixture(scope="module")
def server():
    with Server(f"[capacity]\nrequests_mib = {BUDGET_MIB}") as own_server:
        yield own_server.start()


@pytest.fixture(scope="module")
def shared(server):
    return server.api.create()


@pytest.fixture(scope="module")
def envd(server, shared):
    return Envd(server, e2b_id(shared))


@pytest.fixture
def sockets():
    with contextlib.ExitStack() as cleanup:
        yield cleanup.enter_context


def offer_write(sandbox, api=None, size=WRITE_BODY):
    """Announces a body, and sends none of it."""
    headers = bearer((api or sandbox.api).token) | {"Idempotency-Key": unique()}
    headers |= {"Content-Length": size, "Expect": "100-continue"}
    return begin(sandbox.api.server.url, "POST", f"{sandbox.path}/files:write", headers)


def invited_write(sandbox):
    """An earlier test's requests may still be letting go of their part."""

    def attempt():
        connection = offer_write(sandbox)
        return connection if status_on(connection) == 100 else connection.close()

    return until(attempt, "room for a large body")


@pytest.mark.parametrize(
    ("headers", "status", "cause"),
    [
        ({"Content-Length": 1 << 40}, 413, "limit of 2097152 bytes"),
        ({"Cookie": "x" * 65536}, 431, "limit of 65536 bytes"),
        ({f"X-{number}": "x" for number in range(513)}, 431, "512 header fields"),
        ({"Idempotency-Key": "k" * 1025}, 400, "1024"),
    ],
    ids=["body", "head", "fields", "key"],
)
def test_a_head_is_enough_for_a_refusal(server, headers, status, cause):
    headers = bearer(server.api.token) | {"Idempotency-Key": "k", "Content-Length": 9} | headers
    with growing_at_most(server, 8), begin(server.url, "POST", "/v1/sandboxes", headers) as sent:
        response = response_on(sent)
        assert response.status == status
        assert cause in json.load(response)["message"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"[" * 400_000, "64 levels"), (b"[" + b"0," * (4 * MIB) + b"0]", "500000 values")],
    ids=["nesting", "values"],
)
def test_json_that_is_far_larger_once_parsed(server, envd, content, cause):
    with growing_at_most(server, 32):
        refusal = envd.send("POST", STAT, {"Content-Type": "application/json"}, content=content)
    assert cause in refusal.json()["message"]


def test_commas_and_brackets_in_a_string_are_no_values(envd):
    content = json.dumps({"ignored": '\\",[{\\' * 300_000, "path": "/tmp"})
    answer = envd.send("POST", STAT, {"Content-Type": "application/json"}, content=content)
    assert answer.json()["entry"]["path"] == "/tmp"


def test_large_bodies_share_a_budget_of_which_an_organization_gets_half(server, shared, sockets):
    first = sockets(invited_write(shared))
    refusal = response_on(sockets(offer_write(shared)))
    assert (refusal.status, refusal.headers["Retry-After"]) == (429, "1")
    assert f"{BUDGET_MIB} MiB" in json.load(refusal)["message"]

    others = [sockets(offer_write(shared, Tenant(server).api)) for _ in range(2)]
    assert sorted(map(status_on, others)) == [100, 429]
    assert shared.sh("echo small") == "small"
    first.close()
    sockets(invited_write(shared))


def test_every_way_to_send_json_draws_on_that_budget(server, shared, envd, sockets):
    message = json.dumps({"path": "/", "ignored": "x" * 6 * MIB}).encode()
    json_type = {"Content-Type": "application/json"}
    sockets(invited_write(shared))
    with growing_at_most(server, 32):
        unary = envd.send("POST", STAT, json_type, content=message)
        chunked = envd.send("POST", STAT, json_type, content=iter([message]))
        framed = struct.pack(">BI", 0, len(message)) + message
        (ending,) = envd.messages("filesystem.Filesystem/WatchDir", framed, STREAM_TYPE)
    for error in unary.json(), chunked.json(), ending["error"]:
        assert error["code"] == "resource_exhausted"
        assert "fewer at once" in error["message"]


def test_answers_that_nobody_reads_draw_on_it_too(server, shared, sockets):
    size = 2 * MIB  # Each NUL is six bytes of JSON.
    body = {"command": ["head", "-c", str(size), "/dev/zero"]}
    invited_write(shared).close()
    unread = []
    with growing_at_most(server, 96):
        for _ in range(10):
            headers = bearer(server.api.token)
            unread.append(sockets(begin(server.url, "POST", f"{shared.path}:exec", headers, body)))
            assert status_on(unread[-1]) == 200
    last = json.load(response_on(unread[-1]))
    assert (last["exit_code"], last["output_truncated"]) == (0, True)
    for connection in unread:
        connection.close()
    until(lambda: len(shared.exec(body["command"])["stdout"]) == size, "a whole answer")


def test_listings_draw_on_it_too(shared, envd, sockets):
    shared.sh("mkdir /dev/shm/many && cd /dev/shm/many && seq -f %0200.0f 500 | xargs mkdir")
    body = {"path": "/dev/shm/many"}
    sockets(invited_write(shared))
    assert status_on(sockets(offer_write(shared, size=4 * MIB - 99))) == 100
    assert "fewer at once" in Files(shared).call("list", 429, **body).message
    assert envd.send("POST", "/filesystem.Filesystem/ListDir", json=body).status_code == 429


def test_the_oldest_of_too_many_unfinished_heads_is_cut(server, sockets):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    hang_ups = select.poll()
    with growing_at_most(server, 32):
        for _ in range(1025):
            connection = sockets(dial_narrowly(server.url))
            connection.sendall(b"GET / HT")
            hang_ups.register(connection, select.POLLIN)
        # Well before the 30 s after which all of them are cut.
        assert 0 < len(hang_ups.poll(1000 * PATIENCE)) < 1025
        assert server.api.get("/auth/v1/me")


def test_a_websocket_without_a_token_may_send_only_a_small_frame(shared):
    with shared.command("true").websocket(compression=None) as stream:
        stream.connection.send(json.dumps({"type": "attach", "token": "x" * 20_000}))
        assert list(stream) == []
        assert stream.connection.close_code == 1009


def test_a_slow_websocket_gets_the_end_of_its_output(server, shared):
    command = shared.command("head -c 100000 /dev/zero")
    headers = bearer(command.token) | {"Connection": "Upgrade", "Upgrade": "websocket"}
    headers |= {"Sec-WebSocket-Version": 13, "Sec-WebSocket-Key": "A" * 22 + "=="}
    ping, close = b"\x89\x80\0\0\0\0", b"\x88\x80\0\0\0\0"
    with begin(server.data_url, "GET", command.handle["attach"]["url"], headers) as connection:
        assert status_on(connection) == 101
        command.wait_for_exit()
        time.sleep(6)  # Longer than a client is given to agree to a close.
        connection.sendall(ping)
        received = b""
        while b'"type":"closed"' not in received:
            piece = connection.recv(1 << 16)
            assert piece, "the stream ended early"
            received += piece
        connection.sendall(close)
        assert (received + read_to_end(connection)).endswith(b"\x88\x02\x03\xe8")


@pytest.mark.long
def test_one_address_cannot_crowd_out_the_logins_of_others(server, sockets):
    def guess(source):
        body = {"email": f"{unique()}@example.com", "password": "a guess"}
        return sockets(begin(server.url, "POST", "/auth/v1/sessions", {}, body, source=source))

    crowd, answers = {}, select.poll()
    while 429 not in (status_on(crowd[number]) for number, _ in answers.poll(0)):
        assert len(crowd) < 900, "the queue has no end"
        connection = guess("127.0.0.2")
        crowd[connection.fileno()] = connection
        answers.register(connection, select.POLLIN)
        if len(crowd) > 32:
            time.sleep(0.01)
    newcomers = [guess(f"127.0.0.{number}") for number in (3, 4, 5)]
    assert list(map(status_on, newcomers)) == [401] * 3
