"""The envd protocol without an SDK: its details, and input that is broken."""

import base64
import gzip
import random

import pytest
from support.api import unique
from support.envd import OCTETS, STREAM_TYPE, Envd, frame, sh
from support.settings import MIB
from support.wait import until

START = "process.Process/Start"
FORM = {"Content-Type": "multipart/form-data; boundary=xx"}
PART = b'--xx\r\nContent-Disposition: form-data; name="file"\r\n\r\nnew'


@pytest.fixture
def envd(server, e2b_shared):
    return Envd(server, e2b_shared.sandbox_id)


@pytest.fixture
def old_file(e2b_shared):
    return e2b_shared.files.write(f"/tmp/{unique()}/file", "old").path


def start(*arguments, **fields):
    return frame({"process": {"cmd": arguments[0], "args": arguments[1:]}} | fields)


def test_only_health_needs_no_token(server, envd, make_e2b):
    assert server.http.get(f"{server.data_url}/health", headers=envd.routing).status_code == 204
    other = Envd(server, make_e2b().sandbox_id).headers["X-Access-Token"]
    for token in ("", other):
        for request in ("GET /envs", "GET /metrics", "GET /files", "POST /files", f"POST /{START}"):
            assert envd.send(*request.split(), {"X-Access-Token": token}).status_code == 401


def test_only_a_credential_resumes_a_sandbox(server, make_e2b):
    sandbox = make_e2b(lifecycle={"on_timeout": "pause", "auto_resume": True})
    envd = Envd(server, sandbox.sandbox_id)
    url = sandbox.download_url("/etc/passwd")
    sandbox.pause()
    envd.send("GET", "/health", {"X-Access-Token": ""})
    assert envd.send("GET", "/envs", {"X-Access-Token": ""}).status_code == 401
    assert server.http.get(url.replace("passwd", "shadow")).status_code == 401
    assert sandbox.get_info().state == "paused"
    assert server.http.get(url).text.startswith("root:")


def test_a_signature_opens_only_files(server, envd, e2b_shared):
    query = e2b_shared.download_url("/etc/passwd").partition("?")[2]
    assert envd.send("GET", f"/files?{query}", {"X-Access-Token": ""}).status_code == 200
    assert envd.send("GET", f"/envs?{query}", {"X-Access-Token": ""}).status_code == 401


def test_envs_and_metrics(envd, e2b_shared):
    assert envd.send("GET", "/envs").json()["E2B_SANDBOX_ID"] == e2b_shared.sandbox_id
    metrics = envd.send("GET", "/metrics").json()
    assert 0 < metrics["mem_used"] < metrics["mem_total"]
    assert 0 < metrics["disk_used"] < metrics["disk_total"]
    assert 0 <= metrics["cpu_used_pct"] <= 100


def test_browsers_may_call_from_any_origin(server, envd, e2b_shared):
    asking = {"Origin": "https://app.example", "Access-Control-Request-Headers": "x-access-token"}
    # A preflight names the routing headers, and cannot carry them.
    for url in (f"{server.data_url}/{START}", e2b_shared.upload_url("a")):
        preflight = server.http.options(url, headers=asking)
        assert preflight.status_code == 204
        assert preflight.headers["Access-Control-Allow-Headers"] == "x-access-token"
    refusal = envd.send("GET", "/files?path=missing")
    assert (refusal.status_code, refusal.headers["Access-Control-Allow-Origin"]) == (404, "*")


def test_a_quiet_stream_is_kept_alive_and_a_tag_selects(envd):
    tag = unique()
    with envd.stream(START, start("cat", tag=tag), {"Keepalive-Ping-Interval": "1"}) as messages:
        assert "start" in next(messages)["event"]
        assert next(messages) == {"event": {"keepalive": {}}}
        selector = {"process": {"tag": tag}}
        typed = {"input": {"stdin": base64.b64encode(b"hi").decode()}}
        sent = frame({"start": selector}) + frame({"keepalive": {}}) + frame({"data": typed})
        assert envd.messages("process.Process/StreamInput", sent) == [{}, {}]
        events = (each for each in messages if each != {"event": {"keepalive": {}}})
        assert next(events) == {"event": {"data": {"stdout": "aGk="}}}
        signal = selector | {"signal": "SIGNAL_SIGTERM"}
        assert envd.send("POST", "/process.Process/SendSignal", json=signal).json() == {}
        end, ending = events
    assert (end["event"]["end"]["status"], ending) == ("signal: terminated", {})


def test_the_server_keeps_deadlines(envd, e2b_shared):
    soon = {"Connect-Timeout-Ms": "1000"}
    for method, body in [
        (START, start("sleep", "300")),
        ("filesystem.Filesystem/WatchDir", frame({"path": "/srv"})),
    ]:
        _, ending = envd.messages(method, body, soon)
        assert ending["error"]["code"] == "deadline_exceeded"

    deaf = e2b_shared.commands.run("sleep 300", background=True, stdin=True)
    flood = {"process": {"pid": deaf.pid}, "input": {"stdin": "A" * (4 * MIB)}}
    response = envd.send("POST", "/process.Process/SendInput", soon, json=flood)
    assert (response.status_code, response.json()["code"]) == (504, "deadline_exceeded")
    body = frame({"start": {"process": {"pid": deaf.pid}}})
    unfinished = STREAM_TYPE | soon | {"Content-Length": len(body) + 1}
    with envd.begin_post("/process.Process/StreamInput", unfinished) as connection:
        connection.sendall(body)
        assert b"deadline_exceeded" in connection.makefile("rb").read()
    assert deaf.kill()


def test_watchers_end_with_their_streams(envd):
    # More than a sandbox can have at once.
    for _ in range(270):
        with envd.stream("filesystem.Filesystem/WatchDir", frame({"path": "/srv"})) as messages:
            assert next(messages) == {"start": {}}


@pytest.mark.parametrize(
    ("body", "code", "words"),
    [
        (b"", "invalid_argument", "one frame"),
        (start("true") * 2, "invalid_argument", "one frame"),
        (start("true")[:-1], "invalid_argument", "inside a frame"),
        (b'{"process": {}}', "invalid_argument", "flags"),
        (frame(gzip.compress(b"{}", mtime=0), flags=1), "invalid_argument", "uncompressed"),
        (b"\0\xff\xff\xff\xff", "resource_exhausted", "limit"),
        (frame(b"{nope"), "invalid_argument", "not valid JSON"),
        (frame([]), "invalid_argument", "must be an object"),
        (frame({"process": {"cmd": 1}}), "invalid_argument", "process.cmd"),
        (start("no-such-program"), "invalid_argument", "no-such-program"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_stream_gets_an_error_frame(envd, body, code, words):
    (ending,) = envd.messages(START, body)
    assert ending["error"]["code"] == code
    assert words in ending["error"]["message"]


def test_a_broken_unary_call_gets_an_error(envd):
    for method, message in [
        ("SendSignal", {"process": {"pid": 1}, "signal": "SIGNAL_UNSPECIFIED"}),
        ("SendInput", {"process": {"pid": 1}, "input": {"stdin": "*"}}),
        ("CloseStdin", {"process": {}}),
    ]:
        response = envd.send("POST", f"/process.Process/{method}", json=message)
        assert (response.status_code, response.json()["code"]) == (400, "invalid_argument")
    binary = {"Content-Type": "application/proto"}
    assert envd.send("POST", "/process.Process/List", binary).status_code == 415
    assert envd.send("GET", "/process.Process/List").status_code == 405


def test_an_unknown_method_or_compression_is_unimplemented(envd):
    for method, headers in ("Fly", {}), ("List", {"Content-Encoding": "gzip"}):
        response = envd.send("POST", f"/process.Process/{method}", headers, json={})
        assert (response.status_code, response.json()["code"]) == (501, "unimplemented")
    compressed = {"Connect-Content-Encoding": "gzip"}
    for method, headers in ("process.Process/Fly", {}), (START, compressed):
        (ending,) = envd.messages(method, start("true"), headers)
        assert ending["error"]["code"] == "unimplemented"


@pytest.mark.parametrize(
    ("headers", "body", "words"),
    [
        (FORM, PART, "closing boundary"),
        (FORM, b"no boundary here", "does not hold the boundary"),
        (FORM, PART.replace(b"file", b"other") + b"\r\n--xx--", "no part named 'file'"),
        ({"Content-Type": "multipart/form-data"}, PART, "name a boundary"),
        ({"Content-Type": "text/plain"}, b"new", "Content-Type"),
        (OCTETS | {"Content-Encoding": "gzip"}, b"not gzip", "damaged"),
        (OCTETS | {"Content-Encoding": "gzip"}, gzip.compress(b"new")[:-1], "ends early"),
        (OCTETS | {"Content-Encoding": "br"}, b"new", "not supported"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_upload_leaves_the_old_file(envd, e2b_shared, old_file, headers, body, words):
    refusal = envd.send("POST", f"/files?path={old_file}", headers, content=body).json()
    assert refusal["code"] == 400
    assert words in refusal["message"]
    assert e2b_shared.files.read(old_file) == "old"


@pytest.mark.parametrize("headers", [FORM, OCTETS], ids=["multipart", "octets"])
def test_an_upload_that_is_cut_off_leaves_no_trace(envd, e2b_shared, old_file, headers):
    def count_files():
        return int(sh(e2b_shared, f"ls -A $(dirname {old_file}) | wc -l"))

    with envd.begin_post(f"/files?path={old_file}", headers | {"Content-Length": 9 * MIB}) as sent:
        sent.sendall(PART + bytes(MIB))
        until(lambda: count_files() == 2, "the upload to begin")
    until(lambda: count_files() == 1, "the upload to be given up")
    assert e2b_shared.files.read(old_file) == "old"


def test_ranges_lengths_and_encodings(envd, e2b_shared):
    content = random.randbytes(MIB // 2)
    target = "/files?path=" + e2b_shared.files.write(f"/tmp/{unique()}.html", content).path
    for asked, expected in [("5-9", content[5:10]), ("1-", content[1:]), ("-3", content[-3:])]:
        response = envd.send("GET", target, {"Range": f"bytes={asked}"})
        assert (response.status_code, response.content) == (206, expected)
    assert response.headers["Content-Range"] == "bytes 524285-524287/524288"
    outside = envd.send("GET", target, {"Range": f"bytes={len(content)}-"})
    assert (outside.status_code, outside.headers["Content-Range"]) == (416, "bytes */524288")

    head = envd.send("HEAD", target).headers
    assert (head["Content-Length"], head["Content-Type"]) == ("524288", OCTETS["Content-Type"])
    packed = envd.send("GET", target, {"Accept-Encoding": "gzip"})
    assert (packed.headers["Content-Encoding"], packed.content) == ("gzip", content)
    empty = e2b_shared.files.write(f"/tmp/{unique()}", "").path
    nothing = envd.send("GET", f"/files?path={empty}", {"Accept-Encoding": "gzip"})
    assert nothing.headers["Content-Length"] == "0"
