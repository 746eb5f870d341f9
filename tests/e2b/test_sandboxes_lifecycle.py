"""Deadlines, pauses and resumes, with E2B's SDK."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from e2b import AsyncSandbox, Sandbox, SandboxNotFoundException, SandboxState
from support.e2b import control, e2b_id, native
from support.wait import until

BOOT_ID = "/proc/sys/kernel/random/boot_id"
PAUSES = {"on_timeout": "pause"}


def seconds_left(sandbox):
    return (sandbox.get_info().end_at - datetime.now(UTC)).total_seconds()


def pause_mode(server, sandbox):
    return control(server, "GET", f"/sandboxes/{sandbox.sandbox_id}").json().get("pauseMode")


def test_field_case_3_a_sandbox_that_paused_at_its_timeout_does_so_again(server, make_e2b):
    sandbox = make_e2b(timeout=1, lifecycle=PAUSES)
    inside = native(server, sandbox)
    inside.wait_for_state("suspended")
    sandbox.connect(timeout=3)
    info = sandbox.get_info()
    assert (info.end_at - info.started_at).total_seconds() == pytest.approx(3, abs=0.5)
    inside.wait_for_state("suspended")
    assert sandbox.get_info().state == SandboxState.PAUSED
    assert sandbox.connect().commands.run("echo alive").stdout == "alive\n"


def test_field_case_4_connecting_never_brings_the_deadline_closer(make_e2b):
    sandbox = make_e2b(timeout=1800)
    deadline = sandbox.get_info().end_at
    Sandbox.connect(sandbox.sandbox_id)
    sandbox.commands.run("true")
    assert sandbox.get_info().end_at == deadline
    sandbox.connect(timeout=3600)
    assert sandbox.get_info().end_at > deadline + timedelta(minutes=29)


def test_the_async_client_holds_field_cases_3_and_4(server):
    async def scenario():
        sandbox = await AsyncSandbox.create(timeout=1800, lifecycle=PAUSES)
        deadline = (await sandbox.get_info()).end_at
        await AsyncSandbox.connect(sandbox.sandbox_id)
        assert (await sandbox.get_info()).end_at == deadline

        await sandbox.set_timeout(0)
        native(server, sandbox).wait_for_state("suspended")
        await asyncio.gather(*(sandbox.connect(timeout=3) for _ in range(4)))
        native(server, sandbox).wait_for_state("suspended")
        assert (await sandbox.get_info()).state == SandboxState.PAUSED
        assert await sandbox.kill()

    asyncio.run(scenario())


def test_traffic_does_not_hold_off_the_kill(server, e2b_sandbox):
    e2b_sandbox.commands.run("sleep 600", background=True, timeout=0)
    e2b_sandbox.set_timeout(1)
    until(lambda: not e2b_sandbox.is_running(), "the deadline")
    until(lambda: not native(server, e2b_sandbox).exists(), "the sandbox to be deleted")
    with pytest.raises(SandboxNotFoundException):
        e2b_sandbox.connect()


def test_a_pause_keeps_memory_and_tokens(server, e2b_sandbox):
    boot = e2b_sandbox.files.read(BOOT_ID)
    assert e2b_sandbox.pause(strict=True) is True
    assert e2b_sandbox.pause(mode="filesystem") is False
    assert pause_mode(server, e2b_sandbox) == "full"
    assert not e2b_sandbox.is_running()
    with pytest.raises(SandboxNotFoundException):
        e2b_sandbox.set_timeout(60)

    path = f"/v2/sandboxes/{e2b_sandbox.sandbox_id}/connect"
    assert [control(server, "POST", path).status_code for _ in range(2)] == [201, 200]
    assert 240 < seconds_left(e2b_sandbox) <= 300
    assert e2b_sandbox.files.read(BOOT_ID) == boot


def test_a_connect_during_a_pause_waits_and_resumes(server, e2b_sandbox):
    inside = native(server, e2b_sandbox)
    suspension = server.api.post(f"{inside.path}:suspend")
    e2b_sandbox.connect()
    assert server.api.finish(suspension)["state"] == "succeeded"
    assert inside.state() == "running"


def test_without_memory_a_sandbox_boots_from_its_files(server, make_e2b):
    sandbox = make_e2b(lifecycle=PAUSES | {"auto_resume": True})
    sandbox.files.write("kept", "text")
    boots = {sandbox.files.read(BOOT_ID)}
    sandbox.pause(mode="filesystem")
    assert pause_mode(server, sandbox) == "filesystem"
    assert not sandbox.is_running(), "traffic never boots a sandbox"
    boots.add(sandbox.connect().files.read(BOOT_ID))
    sandbox.pause()
    boots.add(sandbox.connect(on_resume="reboot").files.read(BOOT_ID))
    assert len(boots) == 3
    assert sandbox.commands.run("cat kept; echo $E2B_SANDBOX").stdout == "texttrue\n"


def test_only_authorized_traffic_resumes_a_sandbox(server, make_e2b):
    sandbox = make_e2b(timeout=1, lifecycle=PAUSES | {"auto_resume": True})
    inside = native(server, sandbox)
    inside.wait_for_state("suspended")
    routing = {"E2b-Sandbox-Id": sandbox.sandbox_id, "E2b-Sandbox-Port": "49983"}
    assert server.http.get(f"{server.data_url}/envs", headers=routing).status_code == 401
    assert inside.state() == "suspended"

    assert sandbox.commands.run("echo awake").stdout == "awake\n"
    assert 240 < seconds_left(sandbox) <= 300


def test_a_crashed_sandbox_looks_paused_until_its_deadline(server, make_e2b):
    sandbox = make_e2b(timeout=600)
    inside = native(server, sandbox)
    deadline = sandbox.get_info().end_at
    server.vmm_of(inside).kill()
    inside.wait_for_state("failed")
    info = sandbox.get_info()
    assert (info.state, info.end_at) == (SandboxState.PAUSED, deadline)
    log = control(server, "GET", f"/sandboxes/{sandbox.sandbox_id}/logs").json()
    assert log["logEntries"][-1]["fields"] == {"reason": "vmm_exited"}

    sandbox.connect(timeout=2)
    server.vmm_of(inside).kill()
    until(lambda: not inside.exists(), "the crashed sandbox to be deleted")


def test_connecting_extends_an_idle_timeout_once(create):
    made = create(idle_timeout="60s")
    sandbox = Sandbox.connect(e2b_id(made), timeout=900)
    made.sh("true")
    assert 800 < seconds_left(sandbox) <= 900
    assert made.record()["idle_timeout"] == "60s"


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_deadlines_and_tokens_outlive_the_server(make_server, point_e2b_at, end):
    server = make_server().start()
    point_e2b_at(server)
    lasting, killed, paused = (Sandbox.create(lifecycle=rule) for rule in (None, None, PAUSES))
    lasting.set_timeout(900)
    before = lasting.get_info()
    for sandbox in (killed, paused):
        sandbox.set_timeout(2)
    last_deadline = paused.get_info().end_at

    listeners = {"--listen": server.url, "--data-listen": server.data_url}
    getattr(server, end)()
    until(lambda: datetime.now(UTC) > last_deadline, "two deadlines to pass")
    server.start(*(part for f, url in listeners.items() for part in (f, url.split("//")[1])))

    assert lasting.commands.run("echo here").stdout == "here\n"
    after = lasting.get_info()
    assert (after.started_at, after.end_at) == (before.started_at, before.end_at)
    until(lambda: not native(server, killed).exists(), "the overdue sandbox to be deleted")
    native(server, paused).wait_for_state("suspended")
    assert paused.connect().is_running()
