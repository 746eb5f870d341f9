"""Creating, listing and describing sandboxes with E2B's SDK."""

import asyncio
import json
from datetime import UTC, datetime, timedelta

import pytest
from e2b import (
    AsyncSandbox,
    Sandbox,
    SandboxException,
    SandboxNotFoundException,
    SandboxQuery,
    SandboxState,
    Template,
)
from e2b.api.client.models import Template as Listed
from support.api import unique
from support.e2b import control, e2b_id, native
from support.wait import until

AWKWARD = {"a b": "c&d=e+f", "100%": "%20 ü'\"", "empty": ""}


def listed(order=None, limit=None, **query):
    pages = Sandbox.list(SandboxQuery(**query), limit=limit, order=order)
    ids = []
    while pages.has_next:
        ids += [info.sandbox_id for info in pages.next_items()]
    return ids


def test_a_sandbox_is_as_it_was_asked_for(server, make_e2b):
    network = {"allow_public_traffic": False, "mask_request_host": "localhost:${PORT}"}
    envs = {"LONG": "x" * 100_000, "ODD": "a\nb 'ü'"}
    sandbox = make_e2b(timeout=600, metadata=AWKWARD, envs=envs, network=network)

    inside = native(server, sandbox)
    assert inside.state() == "running"
    script = 'echo "$E2B_SANDBOX $E2B_SANDBOX_ID $E2B_TEMPLATE_ID ${#LONG} $ODD"'
    assert inside.sh(script) == f"true {sandbox.sandbox_id} base 100000 a\nb 'ü'"
    info = sandbox.get_info()
    assert (info.state, info.template_id, info.metadata) == (SandboxState.RUNNING, "base", AWKWARD)
    assert (info.cpu_count, info.memory_mb) == (1, 512)
    assert (info.end_at - info.started_at).total_seconds() == pytest.approx(600, abs=1)
    assert (info.lifecycle["on_timeout"], info.lifecycle["auto_resume"]) == ("kill", False)
    assert network.items() <= info.network.items()
    assert sandbox.traffic_access_token
    assert sandbox.get_host(80) == f"80-{sandbox.sandbox_id}.{server.env['E2B_DOMAIN']}"

    assert sandbox.kill() is True
    assert sandbox.kill() is False
    assert not inside.exists()
    with pytest.raises(SandboxNotFoundException):
        sandbox.get_info()


def test_a_size_is_chosen_at_creation_and_kept(server, make_e2b):
    sandbox = make_e2b(cpu_count=2, memory_mb=768)
    info = sandbox.get_info()
    assert (info.cpu_count, info.memory_mb) == (2, 768)
    assert sandbox.commands.run("nproc").stdout == "2\n"
    path = f"/v2/sandboxes/{sandbox.sandbox_id}/connect"
    assert control(server, "POST", path, {"cpuCount": 2}).status_code == 200
    assert "not supported" in control(server, "POST", path, {"cpuCount": 1}).json()["message"]


def test_the_native_record_holds_what_only_e2b_can_ask_for(server, make_e2b):
    metadata = {f"key{number}": "x" * 500 for number in range(100)}
    lifecycle = {"on_timeout": {"action": "pause", "mode": "filesystem"}}
    inside = native(server, make_e2b(timeout=2**31 - 1, metadata=metadata, lifecycle=lifecycle))
    record = inside.record()
    assert (record["idle_action"], record["metadata"]) == ("stop", metadata)
    server.api.post(f"{inside.path}:set_timeout", {"timeout": "1s"})
    inside.wait_for_state("stopped")


def test_both_generations_of_create_have_their_own_default_timeout(server):
    for prefix, seconds in [("", 15), ("/v2", 300)]:
        created = control(server, "POST", f"{prefix}/sandboxes", {"templateID": "base"})
        assert created.status_code == 201
        sandbox_id = created.json()["sandboxID"]
        info = Sandbox.get_info(sandbox_id)
        assert (info.end_at - info.started_at).total_seconds() == pytest.approx(seconds, abs=1)
        connected = control(server, "POST", f"{prefix}/sandboxes/{sandbox_id}/connect")
        assert (connected.status_code, connected.json()) == (200, created.json())
        assert Sandbox.kill(sandbox_id)


def test_lists_are_filtered_ordered_and_paged(make_e2b):
    group = {"group": unique()}
    first, second, third = (make_e2b(metadata=group | extra) for extra in ({}, AWKWARD, {}))
    a, b, c = (sandbox.sandbox_id for sandbox in (first, second, third))
    first.pause()

    for limit in (None, 1, 2):
        assert listed(metadata=group, limit=limit) == [c, b, a]
        assert listed(metadata=group, limit=limit, order="asc") == [a, b, c]
    assert listed(metadata=group | AWKWARD) == [b]
    assert listed(metadata=group | {"a b": "c"}) == []
    assert listed(metadata=group, state=[SandboxState.PAUSED]) == [a]
    assert listed(metadata=group, state=[SandboxState.RUNNING]) == [c, b]
    assert listed(metadata=group, state=list(SandboxState)) == [c, b, a]
    assert listed(metadata=group, started_after=second.get_info().started_at) == [c, b]
    assert listed(metadata=group, template="base") == [c, b, a]
    assert listed(metadata=group, template="other") == []

    first.connect()
    assert listed(metadata=group) == [a, c, b], "a resume counts as a start"


def test_an_idempotency_key_makes_one_sandbox(server, make_e2b):
    key, metadata = unique(), {"group": unique()}

    async def create_twice():
        options = {"metadata": metadata, "idempotency_key": key}
        return await asyncio.gather(AsyncSandbox.create(**options), AsyncSandbox.create(**options))

    ids = {sandbox.sandbox_id for sandbox in asyncio.run(create_twice())}
    assert ids == {make_e2b(metadata=metadata, idempotency_key=key).sandbox_id}
    assert listed(metadata=metadata) == list(ids)
    other = control(
        server, "POST", "/v2/sandboxes", {"templateID": "base"}, headers={"Idempotency-Key": key}
    )
    assert (other.status_code, other.json()["error_code"]) == (409, "idempotency_request_mismatch")


def test_a_native_sandbox_works_through_e2b(create):
    tag = unique()
    made = create(metadata={"tag": tag, "count": 7, "flag": True}, auto_lifecycle={})
    sandbox = Sandbox.connect(e2b_id(made))
    info = sandbox.get_info()
    assert info.metadata == {"tag": tag, "count": "7", "flag": "true"}
    assert info.end_at > datetime.now(UTC) + timedelta(days=3650)
    assert listed(metadata={"tag": tag, "count": "7"}) == [sandbox.sandbox_id]
    assert sandbox.commands.run("echo $SANDLOT_SANDBOX_ID").stdout == made.id + "\n"

    made.act("pause")
    assert sandbox.get_info().state == SandboxState.PAUSED
    assert not sandbox.is_running()
    sandbox.connect()
    assert made.state() == "running"
    assert sandbox.kill()
    assert not made.exists()


def test_metrics_are_the_guests_own(server, e2b_sandbox):
    began = datetime.now(UTC)
    (first,) = e2b_sandbox.get_metrics()
    assert first.cpu_count == 1
    assert 0 < first.mem_used < first.mem_total <= 512 << 20
    assert first.disk_used < first.disk_total <= 4096 << 20

    native(server, e2b_sandbox).start("head -c 50M /dev/zero >/home/user/big; while :; do :; done")

    def shows_the_load():
        last = e2b_sandbox.get_metrics()[-1]
        return last.cpu_used_pct > 50 and last.disk_used >= first.disk_used + (50 << 20)

    until(shows_the_load, "a sample with the load in it")
    assert e2b_sandbox.get_metrics(end=began - timedelta(seconds=2)) == []
    assert e2b_sandbox.get_metrics(start=began + timedelta(hours=1)) == []
    e2b_sandbox.pause()
    assert e2b_sandbox.get_metrics(start=began)[0] == first
    assert e2b_sandbox.get_info().state == SandboxState.PAUSED


def test_the_log_tells_of_operations(server, e2b_sandbox):
    e2b_sandbox.pause()
    path = f"/sandboxes/{e2b_sandbox.sandbox_id}/logs"
    log = control(server, "GET", path).json()
    messages = ["create succeeded", "suspend succeeded"]
    assert [entry["message"] for entry in log["logEntries"]] == messages
    assert [json.loads(entry["line"])["level"] for entry in log["logs"]] == ["info", "info"]
    start = int(datetime.fromisoformat(log["logs"][0]["timestamp"]).timestamp() * 1000) + 1
    later = control(server, "GET", path, params={"start": start}).json()
    assert later["logEntries"] == log["logEntries"][1:]


def test_the_built_in_template_is_listed(server):
    listed = map(Listed.from_dict, control(server, "GET", "/templates").json())
    (base,) = (each for each in listed if each.template_id == "base")
    assert (base.template_id, base.names, base.memory_mb) == ("base", ["base"], 512)
    assert Template.exists("base")
    assert not Template.exists("absent")


def test_the_client_reports_a_template_with_no_mcp_gateway():
    metadata = {"group": unique()}
    with pytest.raises(SandboxException, match="Failed to start MCP gateway"):
        Sandbox.create("base", metadata=metadata, mcp={"duckduckgo": {}})
    assert listed(metadata=metadata) == []
