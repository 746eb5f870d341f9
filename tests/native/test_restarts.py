"""The server stops, crashes and starts again."""

import shutil
import signal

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


@pytest.mark.parametrize("stop_signal", [signal.SIGTERM, signal.SIGINT], ids=lambda s: s.name)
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
