"""Terminal and file-watch sessions."""

import pytest
from support.api import unique
from support.streams import only, output, types
from support.web import new_session


@pytest.fixture
def folder(shared):
    path = f"/tmp/{unique()}"
    shared.sh(["mkdir", "-p", f"{path}/inner"])
    return path


def changes_until(stream, last_path):
    changes = []
    while not changes or changes[-1][1] != last_path:
        event = stream.until("file_event")[-1]
        changes.append((event["kind"], event["path"]))
    return changes


def test_a_terminal_is_a_shell_that_outlives_its_client(shared):
    size = {"cols": 100, "rows": 30}
    session = new_session(shared, "terminal", cwd="/tmp", env={"WORD": "héllo"}, size=size)
    assert (session.handle["kind"], session.events_path) == ("terminal", None)
    session.data_plane.refused(400, "GET", f"/v1/sessions/{session.id}/events")
    with session.websocket() as terminal:
        terminal.input(1, b"kept=7; echo $WORD $PWD $(stty size)\n")
        terminal.until_output("héllo /tmp 30 100".encode())
        terminal.send("close")
        terminal.until("closed")
    assert session.process()["command"] == ["/bin/sh"]
    with session.websocket() as terminal:
        terminal.send("resize", cols=51, rows=17)
        terminal.input(1, b"stty size; exit $kept\n")
        events = terminal.until("closed")
    assert b"17 51" in output(events)
    assert only(events, "process_exited")["exit_code"] == 7


def test_a_terminal_takes_a_command_and_has_a_default_size(shared):
    session = new_session(shared, "terminal", command=["stty", "size"])
    assert output(session.websocket().rest()) == b"24 80\r\n"


@pytest.mark.parametrize(("transport", "recursive"), [("events", False), ("websocket", True)])
def test_a_watch_reports_each_kind_of_change(shared, folder, transport, recursive):
    session = new_session(shared, "file-watch", path=folder, recursive=recursive)
    with getattr(session, transport)() as stream:
        stream.until("attached")
        script = "echo x >'a é'; chmod 600 'a é'; mv 'a é' b; rm b; : >inner/deep; mkdir end"
        shared.sh(script, cwd=folder)
        changes = changes_until(stream, f"{folder}/end")
    expected = [(kind, "a é") for kind in ("created", "modified", "chmod", "renamed")]
    expected += [("created", "b"), ("removed", "b")]
    assert changes[:6] == [(kind, f"{folder}/{name}") for kind, name in expected]
    assert (("created", f"{folder}/inner/deep") in changes) == recursive


def test_a_watch_has_no_replay_and_takes_no_input(shared, folder):
    session = new_session(shared, "file-watch", path=folder)
    with session.events() as first:
        first.until("attached")
    shared.sh(["mkdir", f"{folder}/missed"])
    with session.websocket() as stream:
        assert stream.until("resync_required")[-1]["reason"] == "file_watch_restarted"
        stream.input(1, b"x")
        assert stream.until("error")[-1]["code"] == "input_not_supported"
        stream.send("heartbeat", seq=2)
        assert stream.until("control_accepted")[-1]["seq"] == 2
        shared.sh(["mkdir", f"{folder}/seen"])
        assert changes_until(stream, f"{folder}/seen") == [("created", f"{folder}/seen")]
        shared.api.call("DELETE", session.session_path)
        assert stream.until("closed")[-1]["reason"] == "revoked"


def test_watching_a_missing_folder_names_it(shared):
    events = new_session(shared, "file-watch", path="/no/such/folder").run()
    assert types(events) == ["attached", "error", "closed"]
    assert "/no/such/folder" in events[1]["message"]


def test_sessions_are_listed_by_kind_and_carry_on_after_a_suspend(sandbox):
    terminal = new_session(sandbox, "terminal")
    watch = new_session(sandbox, "file-watch", path="/tmp")
    made = {
        "terminal": terminal,
        "file_watch": watch,
        "process": sandbox.command("true"),
        "port": new_session(sandbox, "port", port=80, protocol="tcp"),
        "protocol": new_session(sandbox, "protocol", port=9222, protocol="cdp"),
    }
    path = f"{sandbox.path}/sessions"
    assert [record["kind"] for record in sandbox.api.list(path, limit=2)] == list(reversed(made))
    for kind, session in made.items():
        assert sandbox.api.list(path, kind=kind) == [sandbox.api.get(session.session_path)]
    assert sandbox.api.get(watch.session_path)["target_path"] == "/tmp"

    with terminal.websocket() as shell, watch.events() as changes:
        shell.until("process_started")
        changes.until("attached")
        sandbox.act("suspend")
        shell.send("resize", cols=61, rows=19)
        changes.until("backend_reconnecting")
        sandbox.act("wake")
        shell.until("backend_reconnected")
        shell.input(1, b"stty size; mkdir /tmp/after\n")
        shell.until_output(b"19 61")
        changes_until(changes, "/tmp/after")
        sandbox.delete()
        assert types(changes.rest())[-2:] == ["error", "closed"]
