"""The server stops, crashes and starts again."""

import json
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import host
from support.api import unique
from support.guest import PAUSE
from support.sandbox import Sandbox
from support.streams import only, output
from support.wait import until


def states(server):
    return {record["id"]: record["state"] for record in server.api.list("/v1/sandboxes")}


def test_after_sigkill_the_list_matches_what_runs_and_all_work(make_server):
    server = make_server().start()
    *running, suspended = sandboxes = [server.api.create() for _ in range(4)]
    commands = [sandbox.start(f"{PAUSE}; echo {sandbox.id}") for sandbox in sandboxes]
    for command in commands:
        with command.events() as stream:
            stream.until_output(b"waiting")
    suspended.act("suspend")
    vmms = [server.vmm_of(sandbox) for sandbox in running]
    before = states(server)

    server.crash_and_restart()
    assert states(server) == before
    assert [server.vmm_of(sandbox) for sandbox in running] == vmms
    suspended.act("wake")
    for sandbox, command in zip(sandboxes, commands, strict=True):
        command.signal(signal.SIGUSR1)
        assert output(command.run()) == f"waiting\n{sandbox.id}\n".encode()


def test_a_vmm_that_died_while_the_server_was_away_is_noticed(make_server):
    server = make_server().start()
    lost, paused = server.api.create(), server.api.create()
    paused.act("pause")
    vmm = server.vmm_of(lost)
    server.kill()
    vmm.kill()
    until(lambda: not host.is_alive(vmm), "the VMM to end")
    server.start()
    assert states(server) == {lost.id: "failed", paused.id: "paused"}
    assert lost.ready_condition()["reason"] == "vmm_exited"
    paused.act("wake")
    assert paused.sh("echo here") == "here"


def test_operations_accepted_before_a_crash_are_finished_after_it(make_server):
    server = make_server().start()
    api, key = server.api, unique()
    suspending, deleting = api.create(), api.create()
    suspending.sh("head -c 32M /dev/zero | tr '\\0' x >/dev/shm/ballast")
    accepted = [
        api.post(f"{suspending.path}:suspend"),
        api.post(f"{suspending.path}:wake"),
        api.call("DELETE", deleting.path),
        api.post("/v1/sandboxes", {"template": "base"}, key=key),
    ]
    server.crash_and_restart()
    assert [api.finish(each)["state"] for each in accepted] == ["succeeded"] * 4
    created = Sandbox(api, api.post("/v1/sandboxes", {"template": "base"}, key=key)["sandbox_id"])
    assert created.id == accepted[-1]["sandbox_id"]
    assert states(server) == {suspending.id: "running", created.id: "running"}
    assert suspending.sh("stat -c %s /dev/shm/ballast") == str(32 * 1024 * 1024)
    api.delete_sandboxes()
    assert not server.other_processes()


@pytest.mark.parametrize(
    "stop_signal", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT], ids=lambda s: s.name
)
def test_a_stop_leaves_no_process_and_the_next_start_brings_all_back(make_server, stop_signal):
    server = make_server().start()
    running, paused, suspended = (server.api.create() for _ in range(3))
    paused.act("pause")
    suspended.act("suspend")
    before = states(server)
    command = running.command(f"{PAUSE}; echo after")
    with command.events() as stream:
        last = stream.until_output(b"waiting\n")[-1]
        server.stop(stop_signal)
    assert not server.other_processes()

    server.start()
    until(lambda: states(server) == before, "the sandboxes to be as they were")
    command.signal(signal.SIGUSR1)
    events = command.run(after=last.id)
    assert (output(events), only(events, "process_exited")["exit_code"]) == (b"after\n", 0)


def test_keep_running_leaves_the_vms_to_the_next_server(make_server):
    server = make_server().start("--keep-running")
    sandbox = server.api.create()
    command = sandbox.command(["cat"], stdin=True)
    vmm = server.vmm_of(sandbox)
    with command.websocket() as socket:
        socket.input(1, b"before\n")
        socket.until_output(b"before\n")
        server.stop()
        socket.rest()
        assert socket.connection.close_code == 1012
    assert host.is_alive(vmm)

    server.start()
    assert server.vmm_of(sandbox) == vmm
    with command.websocket() as socket:
        socket.input(1, b"after\n")
        assert output(socket.until_output(b"after\n")) == b"before\nafter\n"


def test_a_suspended_sandbox_wakes_after_the_cache_was_deleted(make_server):
    server = make_server(own_cache=True).start()
    sandbox = server.api.create()
    sandbox.sh("echo on-disk >note; echo in-memory >/dev/shm/note")
    sandbox.act("suspend")
    server.stop()
    shutil.rmtree(server.cache_dir)

    server.start(ready=False)
    sandbox.act("wake")
    assert sandbox.sh("cat note /dev/shm/note; git --version").startswith("on-disk\nin-memory\ngit")


def test_a_stop_also_suspends_sandboxes_that_were_just_accepted(make_server):
    server = make_server().start()
    accepted = [server.api.post("/v1/sandboxes", {"template": "base"}) for _ in range(3)]
    server.stop()
    assert not server.other_processes()
    server.start()
    expected = {each["sandbox_id"]: "running" for each in accepted}
    until(lambda: states(server) == expected, "the sandboxes to be back")


def test_a_paused_sandbox_does_not_run_across_a_restart(make_server):
    server = make_server().start()
    sandbox = server.api.create()
    sandbox.start("while :; do echo tick >/dev/console; sleep 0.02; done", user="root")
    until(lambda: "tick" in sandbox.console(), "the loop to run")
    sandbox.act("pause")
    server.stop()
    log = server.data_dir / "sandboxes" / sandbox.id / "console.log"
    ticks = log.read_text().count("tick")

    server.start()
    sandbox.wait_for_state("paused")
    sandbox.act("suspend")
    assert log.read_text().count("tick") == ticks
    sandbox.act("wake")
    until(lambda: sandbox.console().count("tick") > ticks, "the loop to go on")


def test_files_of_a_newer_format_are_refused_and_nothing_is_lost(make_server):
    server = make_server().start()
    running, suspended = sandboxes = [server.api.create(), server.api.create()]
    for sandbox in sandboxes:
        sandbox.sh("echo kept >/dev/shm/note")
    suspended.act("suspend")
    server.kill()
    folder = server.data_dir / "sandboxes"
    files = [folder / running.id / "vm.json", folder / suspended.id / "snapshot/snapshot.json"]
    originals = [file.read_text() for file in files]
    for file, text in zip(files, originals, strict=True):
        file.write_text(json.dumps(json.loads(text) | {"format": 999}))

    server.start()
    for sandbox in sandboxes:
        assert "format 999" in sandbox.attempt("start")["terminal_error"]["message"]
    for file, text in zip(files, originals, strict=True):
        file.write_text(text)
    for sandbox in sandboxes:
        sandbox.act("start")
        assert sandbox.sh("cat /dev/shm/note") == "kept"


def test_input_outlasts_a_suspend_and_its_loss_in_a_crash_is_told(make_server):
    server = make_server().start()
    sandbox, key = server.api.create(), unique()
    script = "touch began; until [ -e go ]; do sleep 0.05; done; rm began go; wc -c"
    body = {"command": ["sh", "-c", script], "input": "x" * 1_500_000}

    def begin(pool, key):
        call = pool.submit(server.api.post, f"{sandbox.path}:exec", body, key=key)
        until(lambda: sandbox.exec("test -e began")["exit_code"] == 0, "the command to begin")
        return call

    with ThreadPoolExecutor() as pool:
        call = begin(pool, unique())
        sandbox.act("suspend", "wake")
        sandbox.sh("touch go")
        assert call.result()["stdout"] == "1500000\n"
        begin(pool, key)
        server.crash_and_restart()
    refusal = server.api.refused(412, "POST", f"{sandbox.path}:exec", body, key=key)
    assert "before the command had all of its input" in refusal.message
