"""Root in a guest can kill the agent, or take its place on the link."""

import contextlib
from pathlib import Path

import pytest
from support import settings
from support.containment import contained
from support.files import Files
from support.wait import until
from support.web import bearer, new_session
from support.wire import attach_idly, begin, response_on

FALSE_AGENT = Path(__file__).with_name("false_agent.py").read_text()
# No signal from inside kills a PID 1, but returning into a wiped stack does.
WIPE_STACK = """
set -- $(sed -n 's/^\\([0-9a-f]*\\)-\\([0-9a-f]*\\) .*\\[stack\\]/\\1 \\2/p' /proc/1/maps)
dd if=/dev/zero of=/proc/1/mem bs=$((0x$2 - 0x$1)) count=1 seek=$((0x$1)) oflag=seek_bytes \\
  conv=notrunc
"""


def start_blindly(sandbox, command):
    """Its start may never be reported. Returns the stream's socket."""
    return attach_idly(sandbox.command(command, user="root"))


@pytest.fixture
def replaced(sandbox):
    """The files of a sandbox whose agent has been replaced."""
    if settings.VMM != "qemu":
        pytest.skip("the false agent speaks only on QEMU's serial port")
    files = Files(sandbox)
    with sandbox.command(["python3", "-S", "-c", FALSE_AGENT], user="root").events() as stream:
        stream.until("attached")
        until(lambda: "asked again" in refusal_of(files, "ready", 404), "the false agent")
    return files


def refusal_of(files, lie, status):
    return files.call("stat", status, path=f"/lie/{lie}").message


def test_a_killed_agent_fails_its_sandbox(sandbox, neighbour):
    with contained(sandbox, neighbour), start_blindly(sandbox, WIPE_STACK):
        sandbox.wait_for_state("failed")
        assert "guest crashed" in sandbox.ready_condition()["message"]


def test_an_agent_that_breaks_the_protocol_loses_its_link_each_time(sandbox, neighbour, replaced):
    with contained(sandbox, neighbour):
        for lie in "noise", "gigabyte", "reset":
            assert refusal_of(replaced, lie, 404) == "asked again", lie
        # Whether the host first sees too many bytes or too many answers is a race.
        overrun = sandbox.api.send("POST", f"{sandbox.path}/files:stat", {"path": "/lie/overrun"})
        assert overrun.status_code in (404, 412)


def test_an_agent_that_lies_within_the_protocol(sandbox, neighbour, replaced):
    with contextlib.ExitStack() as readers, contained(sandbox, neighbour, mib=48):
        assert "malformed" in refusal_of(replaced, "malformed", 500)
        assert "malformed" in refusal_of(replaced, "twice", 500)
        refusal_of(replaced, "unauthorized", 500)
        text = refusal_of(replaced, "escapes", 404)
        assert text.isprintable() and len(text) <= 1024

        listing = replaced.call("list", path="/lie/endless")
        assert (len(listing["entries"]), listing["truncated"]) == (10000, True)

        for _ in range(4):
            watch = readers.enter_context(new_session(sandbox, "file-watch", path="/").events())
            watch.until("resync_required")


def test_an_agent_that_never_answers(server, sandbox, neighbour, replaced):
    def ask(route, body):
        path = f"{sandbox.path}{route}"
        return waiting.enter_context(
            begin(server.url, "POST", path, bearer(server.api.token), body)
        )

    with contextlib.ExitStack() as waiting:
        with contained(sandbox, neighbour):
            asked = [ask("/files:stat", {"path": "/"}) for _ in range(50)]
            asked += [ask(":exec", {"command": ["true"]}) for _ in range(50)]
            assert refusal_of(replaced, "ready", 404) == "asked again"
        # The delete lets them all go.
        assert all(response_on(connection).status >= 400 for connection in asked)


@pytest.mark.long
def test_a_silent_agent_only_delays_a_request_and_a_suspend(sandbox, neighbour, replaced):
    with contained(sandbox, neighbour, mib=64):
        assert "did not answer" in replaced.call("stat", 503, path="/").message
        sandbox.act("suspend")
        assert sandbox.state() == "suspended"
