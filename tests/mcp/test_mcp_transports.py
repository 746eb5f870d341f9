"""MCP's two transports, with the messages that the SDK would never send."""

import json
import signal
import subprocess

import pytest
from mcp_clients import over_stdio
from support import host
from support.settings import MIB, PATIENCE

NEWEST = "2026-07-28"
META = {
    "io.modelcontextprotocol/protocolVersion": NEWEST,
    "io.modelcontextprotocol/clientCapabilities": {},
}
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


def modern(method, meta=META, **params):
    """A message and the headers that go with it."""
    headers = {"MCP-Protocol-Version": next(iter(meta.values())), "Mcp-Method": method}
    headers |= {"Mcp-Name": params["name"]} if "name" in params else {}
    return PING | {"method": method, "params": params | {"_meta": meta}}, headers


def fault(api, message, headers=None, **options):
    response = api.send("POST", "/mcp", message, headers=headers, **options)
    return response.status_code, response.json()["error"]["code"]


def test_malformed_messages(api):
    as_json = {"Content-Type": "application/json"}
    assert fault(api, None, as_json, content=b"{") == (400, -32700)
    for message in [PING], 7, {"id": 1}, PING | {"id": None}, PING | {"params": []}:
        assert fault(api, message) == (400, -32600), message
    assert fault(api, PING | {"method": "resources/list"}) == (200, -32601)
    assert fault(api, *modern("resources/list")) == (404, -32601)
    assert fault(api, *modern("tools/call", name="format_disk")) == (400, -32602)
    api.refused(413, "POST", "/mcp", PING | {"params": {"filler": "x" * 8 * MIB}})
    api.refused(405, "GET", "/mcp")


def test_versions_and_mirrored_headers(api):
    message, headers = modern("tools/call", name="list_sandboxes")
    for name in headers:
        assert fault(api, message, headers | {name: "other"}) == (400, -32020)
        assert fault(api, message, headers | {name: None}) == (400, -32020)
    encoded = headers | {"Mcp-Name": "=?base64?bGlzdF9zYW5kYm94ZXM=?="}
    assert api.post("/mcp", message, headers=encoded)["result"]["resultType"] == "complete"

    version, _ = META
    assert fault(api, *modern("tools/list", {version: NEWEST})) == (400, -32602)
    message, headers = modern("tools/list", META | {version: "2099-01-01"})
    error = api.send("POST", "/mcp", message, headers=headers).json()["error"]
    assert (error["code"], error["data"]["supported"][0]) == (-32022, NEWEST)
    for asked, agreed in ("2024-11-05", "2024-11-05"), ("2099-01-01", "2025-11-25"):
        hello = PING | {"method": "initialize", "params": {"protocolVersion": asked}}
        assert api.post("/mcp", hello)["result"]["protocolVersion"] == agreed


def test_only_a_page_from_localhost_may_call(api):
    for origin in "http://localhost:6274", "http://127.0.0.1", "http://[::1]:3000":
        assert api.post("/mcp", PING, headers={"Origin": origin})["result"] == {}
    for origin in [
        "https://example.com",
        "http://localhost.example.com",
        "http://3000-abc.sandlot.localhost:8090",
        "null",
    ]:
        api.refused(403, "POST", "/mcp", PING, headers={"Origin": origin})


def spawn_mcp(server, *flags, env=None):
    return server.spawn("mcp", *flags, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def ask(process, line):
    process.stdin.write((line if isinstance(line, bytes) else json.dumps(line).encode()) + b"\n")
    process.stdin.flush()
    return json.loads(process.stdout.readline())


def test_stdio_outlasts_bad_lines_and_prints_only_answers(server):
    env = {"SANDLOT_URL": server.url, "SANDLOT_API_KEY": server.api.token}
    with spawn_mcp(server, env=env) as process:
        assert ask(process, b"not \xff JSON")["error"]["code"] == -32700
        assert "8 MiB" in ask(process, b"x" * 9 * MIB)["error"]["message"]
        assert ask(process, modern("odd\nname")[0])["error"]["code"] == -32601
        notice = b'{"jsonrpc": "2.0", "method": "notifications/initialized"}\n\n'
        saved_on_windows = b"\xef\xbb\xbf" + json.dumps(PING).encode() + b"\r"
        assert ask(process, notice + saved_on_windows)["result"] == {}
        assert process.communicate(timeout=PATIENCE)[0] == b""
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("url", "cause"), [(None, "answered 401"), ("http://127.0.0.1:1", "127.0.0.1:1")]
)
def test_stdio_says_why_the_server_does_not_serve(server, url, cause):
    env = {"SANDLOT_URL": url or server.url, "SANDLOT_API_KEY": "wrong"}
    with spawn_mcp(server, env=env) as process:
        answer = ask(process, PING)
        assert answer["id"] == 1
        assert cause in answer["error"]["message"]


def test_with_no_server_it_starts_its_own(make_server):
    unstarted = make_server(own_cache=True)
    with over_stdio(unstarted, *unstarted.flags) as agent:
        box = {"sandbox_id": agent.record("create_sandbox")["sandbox_id"]}
        assert agent.text("run_command", **box, command="uname").startswith("Linux")
        agent.use("delete_sandbox", **box)


@pytest.mark.parametrize("ending", ["input", "signal"])
def test_its_own_servers_sandboxes_end_with_it(make_server, ending):
    unstarted = make_server(own_cache=True)
    runs = unstarted.cache_dir / "runs"
    with spawn_mcp(unstarted, *unstarted.flags) as process:
        assert not ask(process, modern("tools/call", name="create_sandbox")[0])["result"]["isError"]
        (folder,) = [each for each in runs.iterdir() if each.is_dir()]
        assert host.processes_using(folder)
        if ending == "signal":
            process.send_signal(signal.SIGTERM)
        else:
            process.stdin.close()
        assert process.wait(PATIENCE) == 0
    assert not folder.exists()
    assert not host.processes_using(folder)
