"""The proxy, preview URLs, and port and protocol sessions."""

import hashlib
import random
import re
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from support.api import unique
from support.e2b import e2b_id
from support.settings import MIB, PATIENCE, SLOWNESS
from support.wait import until
from support.web import Way, assert_echoes, bearer, new_session, read_to_end, start_servers
from support.web_guest import ECHO_PORT, GREETER_PORT, HTTP_PORT
from websockets.exceptions import ConnectionClosed, InvalidStatus

TRAFFIC_TOKEN = "e2b-traffic-access-token"


@pytest.fixture(scope="module")
def web(server):
    sandbox = start_servers(server.api.create())
    yield sandbox
    sandbox.delete()


def open_port(sandbox, port=HTTP_PORT, key=True, **body):
    return sandbox.api.post(f"{sandbox.path}/ports/{port}/open", body or None, key=key)["exposure"]


def close_port(sandbox, port=HTTP_PORT):
    return sandbox.api.post(f"{sandbox.path}/ports/{port}/close")["exposure"]


def port_session(sandbox, port=HTTP_PORT, protocol="http"):
    return new_session(sandbox, "port", port=port, protocol=protocol)


@pytest.fixture
def preview(server, web):
    return Way.of_exposure(server, open_port(web, visibility="public"))


@pytest.fixture(params=["preview", "session"])
def way(request, web, preview):
    return preview if request.param == "preview" else Way.of_session(port_session(web))


def assert_cut(websocket):
    with pytest.raises(ConnectionClosed):
        websocket.recv(PATIENCE)


def receive_until(connection, text):
    received = b""
    while text not in received:
        more = connection.recv(1 << 16)
        assert more, received
        received += more
    return received


# The proxy


def test_methods_targets_and_headers_pass(way):
    target = "/a%2Fb//c:d/?token=mine&x=%20+y"
    for method in ("GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "PROPFIND"):
        response = way.request(method, target, headers={"X-Access-Token": "mine"})
        seen = response.json()
        assert (seen["method"], seen["path"]) == (method, target)
        assert seen["headers"]["x-access-token"] == "mine"
        assert "authorization" not in seen["headers"]
        assert response.headers.get_list("set-cookie") == ["a=1", "b=2"]
    assert way.get("?only=query").json()["path"] == "/?only=query"
    head = way.request("HEAD", "/")
    assert int(head.headers["content-length"]) > 0
    assert head.content == b""


def test_a_websocket_echoes_through_a_port_url(way):
    with way.websocket("/chat", subprotocols=["chat"]) as websocket:
        assert websocket.subprotocol == "chat"
        assert_echoes(websocket)
    assert websocket.close_code == 1000


def test_large_bodies_arrive_whole(preview):
    body = random.randbytes(3 * MIB)
    for content in (body, iter([body[:MIB], body[MIB:]])):
        seen = preview.request("PUT", "/", content=content).json()
        assert seen["md5"] == hashlib.md5(body).hexdigest()


def test_bodies_stream_both_ways_at_once(preview):
    headers = {"Transfer-Encoding": "chunked", "Expect": "100-continue"}
    with preview.begin("POST", "/mirror", headers) as connection:
        assert receive_until(connection, b"\r\n\r\n").startswith(b"HTTP/1.1 100 ")
        for word in (b"first", b"other"):
            connection.sendall(b"5\r\n%s\r\n" % word)
            receive_until(connection, word)
        connection.sendall(b"0\r\n\r\n")
        receive_until(connection, b"0\r\n\r\n")


def test_an_early_answer_reaches_a_client_that_is_still_sending(preview):
    with preview.begin("POST", "/refuse", {"Content-Length": str(100 * MIB)}) as connection:
        connection.sendall(b"x" * 1000)
        assert receive_until(connection, b"too much").startswith(b"HTTP/1.1 413 ")


def test_a_badly_framed_body_is_the_clients_fault(preview):
    with preview.begin("POST", "/", {"Transfer-Encoding": "chunked"}) as connection:
        connection.sendall(b"not a size\r\n")
        assert read_to_end(connection).startswith(b"HTTP/1.1 400 ")


def test_a_slow_reader_holds_back_its_own_response_only(preview):
    name = unique()

    def has_stalled():
        before = preview.note(name)
        time.sleep(0.5 * SLOWNESS)
        return before and before == preview.note(name)

    with preview.begin("GET", f"/endless/{name}") as connection:
        until(has_stalled, "the guest to be held back")
        written = preview.note(name)
        assert written < 32 * MIB
        received = 0
        while received < written + MIB:
            received += len(more := connection.recv(MIB))
            assert more


def test_a_hang_up_reaches_the_guest(way):
    name = unique()
    with way.begin("GET", f"/quiet/{name}"):
        until(lambda: way.note(name) == "waiting", "the request to arrive")
    until(lambda: way.note(name) == "hung up", "the guest to notice")


@pytest.fixture(scope="session")
def quiet_request(server):
    """A request whose body is still to come, and when it was sent."""
    way = Way.of_session(port_session(start_servers(server.api.create())))
    with way.begin("POST", "/mirror", {"Transfer-Encoding": "chunked"}) as connection:
        yield connection, time.monotonic()


@pytest.mark.first
def test_a_response_begins_before_its_request_has_a_body(quiet_request):
    assert receive_until(quiet_request[0], b"\r\n\r\n").startswith(b"HTTP/1.1 200 ")


@pytest.mark.last
def test_a_quiet_request_outlasts_the_limits_on_heads_and_on_the_agent(quiet_request):
    connection, began = quiet_request
    time.sleep(max(0, began + 65 - time.monotonic()))
    connection.sendall(b"4\r\nlate\r\n")
    receive_until(connection, b"late")


def test_many_requests_at_once(way):
    paths = [f"/page{number}" for number in range(40)]
    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(lambda path: way.get(path).json()["path"], paths)) == paths


def test_a_guest_that_breaks_http_cannot_pass_for_sound(way):
    for kind in ("none", "garbage", "status", "unasked-upgrade", "huge-head", "two-lengths"):
        response = way.get(f"/bad/{kind}")
        assert response.status_code == 502, kind
        assert "no usable answer" in response.text
    for kind in ("short", "short-chunks"):
        with pytest.raises(httpx.TransportError):
            way.get(f"/bad/{kind}")
    assert way.get("/bad/until-close").text == "all of it"


# Preview URLs


def test_a_port_is_reachable_only_while_it_is_open(server, web):
    unopened = Way(server, f"{ECHO_PORT}-{e2b_id(web)}.{server.env['E2B_DOMAIN']}")
    assert unopened.get().status_code == 403
    exposure = open_port(web, visibility="public", protocol="tcp")
    assert exposure["preview_url"] == f"http://{HTTP_PORT}-{e2b_id(web)}.{server.env['E2B_DOMAIN']}"
    way = Way.of_exposure(server, exposure)
    assert way.get().json()["headers"]["host"] == way.host
    with way.websocket() as websocket:
        closed = close_port(web)
        assert_cut(websocket)
    assert (closed["desired_state"], closed["preview_url"]) == ("closed", None)
    assert closed in web.api.get(f"{web.path}/ports")["exposures"]
    assert way.get().status_code == 403
    assert way.get(headers=bearer(port_session(web).token)).status_code == 403


def test_a_private_port_takes_only_its_own_tokens(server, web, shared, preview):
    with preview.websocket() as websocket:
        exposure = open_port(web)
        assert_cut(websocket)
    assert exposure["visibility"] == "private"
    foreign = open_port(shared, 9)["traffic_access_token"]
    for headers in (
        {},
        {TRAFFIC_TOKEN: foreign},
        bearer(server.api.token),
        bearer(port_session(web, ECHO_PORT).token),
        bearer(port_session(shared).token),
        bearer(web.command("true").token),
    ):
        assert preview.get(headers=headers).status_code == 403, headers

    token = exposure["traffic_access_token"]
    seen = preview.get(headers={TRAFFIC_TOKEN: token} | bearer("mine"))
    assert seen.json()["headers"]["authorization"] == "Bearer mine"
    assert token not in seen.text

    session = port_session(web)
    with preview.websocket(subprotocols=[session.token]) as websocket:
        assert session.token not in websocket.response.headers["X-Seen"]
        assert_echoes(websocket)
        web.api.call("DELETE", session.session_path)
        assert_cut(websocket)
    assert preview.get(headers=bearer(session.token)).status_code == 403


def test_a_repeated_open_does_not_undo_a_close(web):
    key = unique()
    open_port(web, 7000, key, visibility="public")
    close_port(web, 7000)
    assert open_port(web, 7000, key, visibility="public")["desired_state"] == "closed"
    refusal = web.api.refused(409, "POST", f"{web.path}/ports/7000/open", {}, key=key)
    assert refusal.code == "idempotency_conflict"


def test_bad_ports_and_other_tenants_are_refused(web, tenant):
    for port in ("0", "65536", "http", "49983"):
        assert web.api.refused(400, "POST", f"{web.path}/ports/{port}/open").details == {
            "field": "port"
        }
    for path, body, field in [
        ("ports/80/open", {"visibility": "secret"}, "visibility"),
        ("ports/80/open", {"protocol": "udp"}, "protocol"),
        ("port-sessions", {"port": 0, "protocol": "tcp"}, "port"),
        ("port-sessions", {"port": 80, "protocol": "cdp"}, "protocol"),
        ("protocol-sessions", {"port": 80, "protocol": "http"}, "protocol"),
    ]:
        response = web.api.send("POST", f"{web.path}/{path}", body)
        assert response.status_code in (400, 422)
        assert response.json()["details"] == [{"key": "field", "value": field}]
    tenant.api.refused(404, "GET", f"{web.path}/ports")
    tenant.api.refused(404, "POST", f"{web.path}/ports/80/open")
    tenant.api.refused(404, "POST", f"{web.path}/ports/80/close")


def test_at_most_128_ports_are_open(sandbox):
    for port in range(1, 129):
        open_port(sandbox, port)
    assert (
        sandbox.api.refused(429, "POST", f"{sandbox.path}/ports/129/open").code == "quota_exceeded"
    )
    open_port(sandbox, 128, visibility="public")
    close_port(sandbox, 1)
    open_port(sandbox, 129)


def test_a_suspend_cuts_connections_and_the_port_outlasts_it(server, web, preview):
    session = Way.of_session(port_session(web))
    with preview.websocket() as websocket:
        web.act("suspend")
        assert_cut(websocket)
    assert preview.get().json()["message"] == "The sandbox was not found"
    assert session.get().status_code == 409
    web.act("wake")
    assert preview.get().status_code == session.get().status_code == 200


# Sessions


def test_a_port_session_is_described_and_guarded(web):
    session = port_session(web)
    attach = session.handle["attach"]
    assert re.fullmatch(r"/v1/sessions/port_[0-9a-f-]+/proxy", attach["url"])
    assert attach["events_url"] is None
    assert "first_frame" not in attach["token_transport"]
    headers = Way.of_session(session).get().json()["headers"]
    assert headers["host"] == f"localhost:{HTTP_PORT}"
    assert headers["x-forwarded-prefix"] == attach["url"]
    listed = web.api.list(f"{web.path}/sessions", kind="port")[0]
    assert (listed["id"], listed["state"]) == (session.id, "open")
    assert (listed["target_port"], listed["target_protocol"]) == (HTTP_PORT, "http")

    web.api.on_data_plane(None).refused(401, "GET", attach["url"])
    web.api.on_data_plane(port_session(web).token).refused(403, "GET", attach["url"])
    session.data_plane.refused(400, "GET", attach["url"], params={"token": session.token})
    session.data_plane.refused(400, "GET", f"/v1/sessions/{session.id}/events")
    process = web.command("true")
    process.data_plane.refused(400, "GET", f"/v1/sessions/{process.id}/proxy")
    idle = port_session(web, 9)
    refusal = idle.data_plane.refused(502, "GET", idle.handle["attach"]["url"])
    assert (refusal.code, "port 9" in refusal.message) == ("upstream_error", True)


def test_revoking_cuts_every_proxied_connection(web, preview):
    session, tcp, name = port_session(web), port_session(web, ECHO_PORT, "tcp"), unique()
    way = Way.of_session(session)
    with (
        way.websocket(additional_headers={}, subprotocols=[session.token]) as websocket,
        way.begin("GET", f"/quiet/{name}") as quiet,
        Way.of_session(tcp).websocket("") as tunnel,
    ):
        assert websocket.subprotocol == session.token
        until(lambda: preview.note(name) == "waiting", "the request to arrive")
        for revoked in (session, tcp):
            web.api.call("DELETE", revoked.session_path)
        assert_cut(websocket)
        assert_cut(tunnel)
        assert read_to_end(quiet) == b""
    until(lambda: preview.note(name) == "hung up", "the guest to notice")
    assert way.get().status_code == 401


def test_tcp_travels_as_binary_messages(server, web):
    session = port_session(web, ECHO_PORT, "tcp")
    at_attach = Way(server, None, f"/v1/sessions/{session.id}/attach", bearer(session.token))
    for way in (Way.of_session(session), at_attach):
        with way.websocket("") as tunnel:
            tunnel.send(b"")
            tunnel.send(b"\x00ping")
            assert tunnel.recv(PATIENCE) == b"\x00ping"
    for message, code in [("text", 1003), (b"reset", 1011)]:
        with at_attach.websocket("") as tunnel:
            tunnel.send(message)
            assert_cut(tunnel)
        assert tunnel.close_code == code
    with Way.of_session(port_session(web, GREETER_PORT, "tcp")).websocket("") as tunnel:
        assert list(tunnel) == [b"hello"]
    session.data_plane.refused(400, "GET", session.handle["attach"]["url"])
    with pytest.raises(InvalidStatus) as refused:
        Way.of_session(port_session(web, 9, "tcp")).websocket("").__enter__()
    assert refused.value.response.status_code == 502


def test_either_side_of_tcp_may_end_first(web, preview):
    with Way.of_session(port_session(web, ECHO_PORT, "tcp")).websocket(
        "?half_close=true"
    ) as tunnel:
        tunnel.send(b"last ")
        tunnel.send(b"")
        messages = list(tunnel)
    assert (b"".join(messages), messages[-1]) == (b"last goodbye", b"")
    greeter, name = Way.of_session(port_session(web, GREETER_PORT, "tcp")), unique()
    with greeter.websocket("?half_close=true") as tunnel:
        assert [tunnel.recv(PATIENCE), tunnel.recv(PATIENCE)] == [b"hello", b""]
        tunnel.send(name.encode())
        tunnel.send(b"")
        assert list(tunnel) == []
    until(lambda: preview.note(name) == "heard", "the guest to read on")


def test_cdp_urls_lead_back_through_the_proxy(server, web):
    session = new_session(web, "protocol", protocol="cdp", port=HTTP_PORT)
    way = Way.of_session(session)
    page = server.data_url.removeprefix("http://") + way.prefix + "/devtools/page/A1"
    expected = {
        "url": "ws://elsewhere/stays",
        "webSocketDebuggerUrl": f"ws://{page}",
        "devtoolsFrontendUrl": f"/devtools/inspector.html?ws={page}",
    }
    assert way.get("/json").json() == way.get("/json/list").json() == [expected]
    assert way.get("/json/version/").json() == expected
    assert way.request("PUT", "/json/new?about:blank").json() == expected
    assert way.prefix not in way.get("/json/protocol").text
    with way.websocket("/devtools/page/A1", origin="https://tool.example") as websocket:
        assert "tool.example" not in websocket.response.headers["X-Seen"]
        assert_echoes(websocket)
