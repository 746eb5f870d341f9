"""Commands, processes and sessions, and their output as server-sent events."""

import signal
from datetime import datetime, timedelta

import pytest
from support.api import unique
from support.guest import PAUSE
from support.sandbox import Command
from support.settings import SLOWNESS
from support.streams import only, output, types
from support.wait import until


def test_a_normal_run(shared):
    command = shared.command("echo out; sleep 0.1; echo err >&2; exit 7")
    with command.events() as stream:
        assert stream.response.headers["cache-control"] == "no-cache"
        events = stream.rest()
    assert types(events) == [
        *("attached", "process_started", "stdout", "stderr", "process_exited", "closed")
    ]
    attached, started, out, err, exited, closed = events
    assert attached["session_id"] == started["process_id"] == exited["process_id"] == command.id
    assert [(e.id, e["seq"], e.data) for e in (out, err)] == [(1, 1, b"out\n"), (2, 2, b"err\n")]
    assert (exited["exit_code"], exited["status"], exited["output_truncated"]) == (
        7,
        "exited",
        False,
    )
    assert closed["reason"] == "backend_closed"

    process = command.process()
    assert (process["state"], process["exit_code"], process["exit_status"]) == (
        "exited",
        7,
        "exited",
    )
    assert (process["pid"], process["command"][:2]) == (started["pid"], ["sh", "-c"])
    assert "ended_at" in process


def test_the_handle(shared):
    handle = shared.command(["true"]).handle
    session_id, attach = handle["session_id"], handle["attach"]
    assert (handle["process_id"], handle["sandbox_id"]) == (session_id, shared.id)
    assert handle["state"] == "pending"
    assert attach["url"] == f"/v1/sessions/{session_id}/attach"
    assert attach["events_url"] == f"/v1/sessions/{session_id}/events"
    created = datetime.fromisoformat(handle["created_at"])
    for expiring, life in (handle, timedelta(hours=24)), (attach, timedelta(minutes=5)):
        expiry = datetime.fromisoformat(expiring["expires_at"])
        assert abs(expiry - created - life) < timedelta(seconds=5)


def test_a_process_starts_at_the_first_attach_and_never_again(api, shared):
    mark = f"/tmp/{unique()}"
    command = shared.command(f"echo ran >>{mark}")
    shared.sh(f"sleep 0.2; test ! -e {mark}")
    api.refused(404, "GET", command.path)
    racing = [command.events() for _ in range(4)]
    for events in [stream.rest() for stream in racing] + [command.run()]:
        assert only(events, "process_exited")["exit_code"] == 0
    assert shared.sh(["cat", mark]) == "ran"


def test_a_head_request_does_not_start_the_process(api, shared):
    command = shared.command(["true"])
    assert command.data_plane.send("HEAD", command.events_path).status_code == 200
    api.refused(404, "GET", command.path)


def test_the_post_itself_can_stream(api, shared):
    path = f"{shared.path}/commands"
    first, *events = api.stream("POST", path, {"command": ["echo", "hi"]}).rest()
    assert types(events) == ["attached", "process_started", "stdout", "process_exited", "closed"]
    assert output(Command(shared, first["command"]).run()) == output(events) == b"hi\n"

    body = {"command": ["sh"], "pty": {"cols": 80, "rows": 24}}
    refusal = api.refused(400, "POST", path, body, headers={"Accept": "text/event-stream"})
    assert refusal.details["field"] == "pty"


def test_a_process_started_over_sse_has_no_input_and_no_terminal(shared):
    assert only(shared.command(["cat"], stdin=True).run(), "process_exited")["exit_code"] == 0
    terminal = shared.command(["sh"], pty={"cols": 80, "rows": 24})
    path = f"/v1/sessions/{terminal.id}/events"
    terminal.data_plane.refused(400, "GET", path)


def test_last_event_id_continues_a_cut_stream(shared):
    command = shared.command(f"{PAUSE}; echo second")
    with command.events() as stream:
        last = stream.until_output(b"waiting\n")[-1]
    command.signal(signal.SIGUSR1)
    events = command.run(after=last.id)
    assert output(events) == b"second\n"
    assert "resync_required" not in types(events)
    assert output(command.run()) == b"waiting\nsecond\n"

    at_the_end = command.run(after=only(events, "stdout").id)
    assert types(at_the_end)[-2:] == ["process_exited", "closed"]
    assert {"stdout", "resync_required"}.isdisjoint(types(at_the_end))


def test_a_last_event_id_past_the_end_replays_with_a_warning(shared):
    command = shared.command(["echo", "hi"])
    command.run()
    events = command.run(after=999)
    assert only(events, "resync_required")["reason"] == "cursor_out_of_window"
    assert types(events).index("resync_required") < types(events).index("stdout")
    assert output(events) == b"hi\n"


@pytest.mark.parametrize("value", ["abc", "-1", "1.5", str(2**63)])
def test_a_malformed_last_event_id(shared, value):
    shared.command(["true"]).attach_refused(400, headers={"Last-Event-ID": value})


def test_a_command_outlives_its_reader(shared):
    command = shared.start(["sleep", "600"])
    assert shared.is_running("sleep 600")
    assert "state" not in command.process()
    with command.events() as stream:
        stream.until("attached")
        command.kill()
        exited = only(stream.rest(), "process_exited")
    assert (exited["status"], exited["exit_code"]) == ("signaled", 137)
    assert command.process()["signal"] == 9


def test_kill_leaves_no_child(shared):
    command = shared.command("sleep 300 & sleep 300 & echo forked; wait")
    with command.events() as stream:
        stream.until_output(b"forked")
        until(lambda: shared.is_running("sleep 300"), "the children")
        command.kill()
        stream.until("process_exited")
    until(lambda: not shared.is_running("sleep 300"), "the children to end")


def test_a_timeout_ends_the_process(shared):
    events = shared.command(["sleep", "606"], timeout="1s").run()
    assert only(events, "process_exited")["status"] == "timed_out"
    assert not shared.is_running("sleep 606")


def test_signals(api, shared):
    command = shared.command(f"trap 'exit 42' HUP; {PAUSE}")
    with command.events() as stream:
        stream.until_output(b"waiting")
        for number in 0, 65:
            api.refused(400, "POST", f"{command.path}:signal", {"signal": number})
        command.signal(signal.SIGHUP)
        assert only(stream.rest(), "process_exited")["exit_code"] == 42


def test_the_list_has_running_processes_by_id(api, sandbox):
    running = [sandbox.start(["sleep", "600"], cwd="/tmp", user="root") for _ in range(3)]
    sandbox.sh("true")
    sandbox.command(["true"])
    listed = api.list(f"{sandbox.path}/processes", limit=2)
    assert [process["process_id"] for process in listed] == sorted(c.id for c in running)
    assert {(process["cwd"], process["user"]) for process in listed} == {("/tmp", "root")}


def test_process_sessions(api, sandbox):
    older = sandbox.command(["true"])
    created = api.post(f"{sandbox.path}/process-sessions", {"command": ["sleep", "600"]})
    assert (created["state"], created["scopes"]) == ("pending", ["process:connect"])
    session = Command(sandbox, created)
    with session.events() as stream:
        stream.until("process_started")
        read = api.get(session.session_path)
    assert (read["state"], read["attach"]) == ("open", None)
    listed = api.list(f"{sandbox.path}/sessions", limit=1, kind="process")
    assert [(each["id"], each["attach"]) for each in listed] == [
        (session.id, None),
        (older.id, None),
    ]
    assert api.list(f"{sandbox.path}/sessions", kind="terminal") == []


def test_the_agent_answers_under_cpu_and_memory_pressure(api, sandbox):
    hog = sandbox.command(["perl", "-e", 'my @all; push @all, "x" x 1e7 while 1'])
    loops = sandbox.command(
        "for i in 1 2 3 4 5 6 7 8; do while :; do :; done & done; echo on; wait"
    )
    with hog.events() as hogging, loops.events() as looping:
        looping.until_output(b"on")
        assert sandbox.sh("echo kept >note; cat note", timeout=f"{50 * SLOWNESS}s") == "kept"
        assert api.list(f"{sandbox.path}/processes")
        loops.kill()
        assert only(looping.rest(), "process_exited")["exit_code"] == 137
        assert only(hogging.rest(), "process_exited")["exit_code"] != 0
    assert sandbox.sh(["cat", "note"]) == "kept"
    assert sandbox.state() == "running"
