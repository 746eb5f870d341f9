"""MCP's tools, through the official SDK's client."""

import base64
import re

import pytest
from jsonschema import Draft202012Validator
from mcp_clients import over_http, over_stdio, text_of
from support.api import unique, unknown_id
from support.sandbox import Sandbox
from support.settings import PATIENCE
from support.wait import until

PNG_START = b"\x89PNG\r\n\x1a\n"
LONG_ENOUGH = {"timeout_seconds": min(int(4 * PATIENCE), 3600)}


@pytest.fixture(scope="module")
def agent(server):
    with over_http(server.api) as connected:
        yield connected


@pytest.fixture(scope="module")
def box(shared):
    return {"sandbox_id": shared.id}


def connect(server, api, transport, mode):
    if transport == "http":
        return over_http(api, mode)
    return over_stdio(
        server, env={"SANDLOT_URL": server.url, "SANDLOT_API_KEY": api.token}, mode=mode
    )


@pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
@pytest.mark.parametrize("transport", ["http", "stdio"])
def test_each_transport_in_each_revision(server, box, transport, mode, version):
    with connect(server, server.api, transport, mode) as agent:
        assert agent.client.protocol_version == version
        assert agent.client.server_info.name == "sandlot"
        tools = agent.tools()
        for tool in tools:
            Draft202012Validator.check_schema(tool.input_schema)
            assert f"{tool.name} has no argument" in agent.failure(tool.name, colour="red")
        assert len(tools) == 10
        assert agent.text("run_command", **box, command="echo héllo") == "héllo\n[exit code 0]"


def test_a_sandbox_is_created_saved_forked_rolled_back_and_deleted(server, tenant):
    with connect(server, tenant.api, "stdio", "auto") as agent:
        made = agent.record("create_sandbox", name="work", env={"WORD": "first"})
        assert (made["name"], made["state"]) == ("work", "running")
        parent = {"sandbox_id": made["sandbox_id"]}
        agent.use("run_command", **parent, command="echo $WORD >note")
        snapshot = agent.record("snapshot_sandbox", **parent, name="before")["snapshot_id"]
        assert tenant.api.get(f"/v1/snapshots/{snapshot}")["label"] == "before"
        agent.use("write_file", **parent, path="note", content="second")

        (child,) = agent.record("fork_sandbox", **parent)["sandbox_ids"]
        agent.use("rollback_sandbox", **parent, snapshot="before")
        assert agent.text("read_file", **parent, path="note") == "first\n"
        Sandbox(tenant.api, child).act("suspend")
        assert agent.text("read_file", sandbox_id=child, path="note") == "second"

        listed = [each["sandbox_id"] for each in agent.record("list_sandboxes")["sandboxes"]]
        assert listed == [child, made["sandbox_id"]]
        for each in listed:
            agent.use("delete_sandbox", sandbox_id=each)
    assert tenant.api.list("/v1/sandboxes") == []
    assert tenant.api.send("DELETE", f"/v1/snapshots/{snapshot}").status_code == 204

    def audited():
        events = server.api.list("/admin/api/v1/audit-events", org_id=tenant.id, target=child)
        return {event["action"] for event in events if event["user_id"] == tenant.user_id}

    until(lambda: "DELETE /v1/sandboxes/{id}" in audited(), "the audit log")


def test_a_command_reports_both_streams_and_its_end(agent, box):
    command = "[[ bash ]] && printf '%s %s' $PWD $(id -u); printf 'bad \\xff' >&2; exit 3"
    told = agent.failure("run_command", **box, command=command, cwd="/tmp", user="root")
    assert told == "/tmp 0\n[stderr]\nbad \ufffd\n[exit code 3]"
    assert "/nowhere" in agent.failure("run_command", **box, command="true", cwd="/nowhere")
    told = agent.failure("run_command", **box, command="sleep 600", timeout_seconds=1)
    assert told.startswith("[killed after 1 s")


def test_long_output_keeps_both_ends_and_says_what_was_cut(agent, box):
    whole = "".join(f"{number}\n" for number in range(1, 100001))
    told = agent.text("run_command", **box, command="seq 100000")
    head, cut, tail = re.fullmatch(
        r"(.*)\n\[(\d+) bytes are cut here.*?\]\n(.*)\[exit code 0\]", told, re.DOTALL
    ).groups()
    assert head + whole[len(head) :][: int(cut)] + tail == whole
    assert len(told) < 25_000


def test_a_command_may_leave_a_process_running(agent, box, shared):
    agent.use("run_command", **box, command="nohup sleep 701 >/dev/null 2>&1 &")
    until(lambda: shared.is_running("sleep 701"), "the process")
    shared.sh(["pkill", "-xf", "sleep 701"])


@pytest.mark.parametrize("transport", ["http", "stdio"])
def test_cancelling_a_call_kills_its_command_and_holds_up_no_other(server, box, shared, transport):
    with connect(server, server.api, transport, "auto") as agent:
        call = agent.begin("run_command", **box, command="sleep 702; true", timeout_seconds=3600)
        until(lambda: shared.is_running("sleep 702"), "the command to start")
        agent.use("run_command", **box, command="true")
        call.cancel()
        until(lambda: not shared.is_running("sleep 702"), "the command to end")
        agent.use("run_command", **box, command="true")


def test_a_long_file_is_read_in_parts_that_split_no_character(agent, box, folder):
    path, content = f"{folder}/new folder/a&b=%2F?.txt", "x" + "€" * 40_000
    assert agent.text("write_file", **box, path=path, content=content) == "Wrote 120001 bytes."
    parts, offset = [], 0
    while offset is not None:
        part, *notes = agent.use("read_file", **box, path=path, offset=offset).content
        parts.append(part.text)
        offset = int(re.search(r"offset (\d+)", notes[0].text)[1]) if notes else None
    assert ("".join(parts), len(parts)) == (content, 3)


def test_binary_files_and_images(agent, box, folder):
    def write(content):
        encoded = base64.b64encode(content).decode()
        agent.use("write_file", **file, content=encoded, encoding="base64")
        return encoded

    file = box | {"path": f"{folder}/file"}
    encoded = write(bytes(range(256)))
    assert "encoding base64" in agent.failure("read_file", **file)
    assert agent.text("read_file", **file, encoding="base64") == encoded
    encoded = write(PNG_START + bytes(1 << 20))
    (image,) = agent.use("read_file", **file).content
    assert (image.mime_type, image.data == encoded) == ("image/png", True)
    agent.use("run_command", **box, command=f"truncate -s 4M {file['path']}")
    assert "3 MiB at most" in agent.failure("read_file", **file)


def test_a_mistake_is_explained_to_the_model(agent, box):
    for tool, arguments, remedy in [
        ("run_command", box, "command is required"),
        ("run_command", {"sandbox_id": "../../orgs", "command": "true"}, "from create_sandbox"),
        ("run_command", box | {"command": "true", "timeout_seconds": 0}, "from 1 to 3600"),
        ("delete_sandbox", {"sandbox_id": unknown_id("sbx")}, "there is no sandbox"),
        ("read_file", box | {"path": "/no/such"}, "/no/such"),
        ("write_file", box | {"path": "/etc/motd", "content": ""}, "(?i)permission denied"),
        ("create_sandbox", {"template": unique()}, "template"),
        ("rollback_sandbox", box | {"snapshot": unique()}, "snapshot"),
        ("run_code", box | {"code": "1"}, "code-interpreter-v1"),
        ("run_code", box | {"code": "1", "language": "cobol"}, "one of python, javascript"),
    ]:
        assert re.search(remedy, agent.failure(tool, **arguments)), tool


@pytest.mark.timeout(20 * PATIENCE)  # The first create may have to make the template.
def test_cells_keep_their_variables_and_a_chart_comes_back_as_an_image(agent, api):
    made = agent.record("create_sandbox", template="code-interpreter-v1")
    box = {"sandbox_id": made["sandbox_id"]}
    cell = box | LONG_ENOUGH
    try:
        assert agent.text("run_code", **cell, code="x = 6; print('set'); x * 7") == "set\n42\n"
        assert "ZeroDivisionError" in agent.failure("run_code", **cell, code="x / 0")
        told = agent.failure(
            "run_code", **box, code="import time; time.sleep(3000)", timeout_seconds=1
        )
        assert "[interrupted after 1 s" in told
        assert "bytes are cut here" in agent.text("run_code", **cell, code="print('y' * 100_000)")
        code = "import matplotlib.pyplot as plt; plt.figure(figsize=(2, 2)); plt.plot([1, x]);"
        result = agent.use("run_code", **cell, code=code)
        (image,) = [item for item in result.content if item.type == "image"]
        assert base64.b64decode(image.data).startswith(PNG_START), text_of(result)
        sessions = api.list(f"/v1/sandboxes/{made['sandbox_id']}/sessions")
        assert {session["state"] for session in sessions} == {"revoked"}
    finally:
        agent.use("delete_sandbox", **box)


@pytest.mark.long
def test_a_call_that_outlasts_the_keep_alive_is_still_one_answer(agent, box):
    assert agent.text("run_command", **box, command="sleep 22; echo late").startswith("late\n")
