"""Commands, terminals and git, through the published Python SDK."""

import asyncio
import hashlib
import random

import pytest
from e2b import (
    AsyncSandbox,
    AuthenticationException,
    CommandExitException,
    InvalidArgumentException,
    NotFoundException,
    PtySize,
    Sandbox,
    SandboxException,
    TimeoutException,
)
from support.api import unique
from support.e2b import e2b_id, native
from support.envd import read_until, sh
from support.settings import MIB
from support.wait import until

KILLED = "killed or reached its end of life"


def is_running(sandbox, command_line):
    return bool(sh(sandbox, f"pgrep -xf '{command_line}' || true"))


def test_a_command_has_its_output_and_its_exit_code(e2b_shared):
    result = e2b_shared.commands.run("echo é; echo problem >&2; cat")
    assert (result.stdout, result.stderr, result.exit_code) == ("é\n", "problem\n", 0)
    with pytest.raises(CommandExitException) as failure:
        e2b_shared.commands.run("echo partial; exit 3")
    assert (failure.value.exit_code, failure.value.error) == (3, "exit status 3")
    assert failure.value.stdout == "partial\n"


def test_user_folder_and_variables(e2b_shared):
    report = "echo $(whoami) $PWD $E2B_SANDBOX_ID $NOTE"
    assert sh(e2b_shared, report) == f"user /home/user {e2b_shared.sandbox_id}"
    options = {"user": "root", "cwd": "/tmp", "envs": {"E2B_SANDBOX_ID": "own", "NOTE": "a'b"}}
    assert sh(e2b_shared, report, **options) == "root /tmp own a'b"


def test_what_cannot_start_says_why(e2b_shared):
    with pytest.raises(AuthenticationException, match="invalid username: 'stranger'"):
        e2b_shared.commands.run("true", user="stranger")
    with pytest.raises(InvalidArgumentException, match="/no/such"):
        e2b_shared.commands.run("true", cwd="/no/such")
    with pytest.raises(InvalidArgumentException, match="envs"):
        e2b_shared.commands.run("true", envs={"A=B": "c"})
    with pytest.raises(InvalidArgumentException, match="at most"):
        e2b_shared.commands.run("#" * (2 * MIB))


def test_much_output_arrives_whole(e2b_shared):
    assert sh(e2b_shared, "seq 1000000").split() == [str(n) for n in range(1, 1000001)]


def test_stdin_is_sent_streamed_and_closed(e2b_shared):
    first, second = random.randbytes(3 * MIB), random.randbytes(MIB)
    handle = e2b_shared.commands.run("sha256sum", background=True, stdin=True)
    handle.send_stdin(first)
    e2b_shared.commands.stream_input(handle.pid, [second, "é"])
    handle.send_stdin("still open")
    handle.close_stdin()
    expected = hashlib.sha256(first + second + "éstill open".encode()).hexdigest()
    assert handle.wait().stdout.split()[0] == expected


def test_streamed_input_is_not_held_back(e2b_shared):
    handle = e2b_shared.commands.run("cat", background=True, stdin=True)

    def conversation():
        for line in ("one", "two"):
            yield line
            read_until(handle, line)

    e2b_shared.commands.stream_input(handle.pid, conversation())
    assert handle.kill()


def test_input_needs_an_open_stdin_and_a_process(e2b_shared):
    handle = e2b_shared.commands.run("sleep 300", background=True)
    with pytest.raises(SandboxException, match="stdin is closed"):
        handle.send_stdin("x")
    handle.kill()
    with pytest.raises(NotFoundException):
        e2b_shared.commands.stream_input(999999, ["x"])
    with pytest.raises(NotFoundException):
        e2b_shared.commands.connect(999999)
    assert not e2b_shared.commands.kill(999999)


def test_kill_ends_the_whole_group(e2b_shared):
    handle = e2b_shared.commands.run("sleep 301 & sleep 301 & echo ready; wait", background=True)
    read_until(handle, "ready")
    assert handle.kill()
    with pytest.raises(CommandExitException) as failure:
        handle.wait()
    assert (failure.value.exit_code, failure.value.error) == (-1, "signal: killed")
    until(lambda: not is_running(e2b_shared, "sleep 301"), "the children to end")
    assert not handle.kill()


def test_a_timeout_kills_a_command_but_not_one_that_was_only_joined(e2b_shared):
    with pytest.raises(TimeoutException):
        e2b_shared.commands.run("sleep 302", timeout=1)
    until(lambda: not is_running(e2b_shared, "sleep 302"), "the command to end")
    handle = e2b_shared.commands.run("sleep 303", background=True, timeout=0)
    with pytest.raises(TimeoutException):
        e2b_shared.commands.connect(handle.pid, timeout=1).wait()
    assert handle.kill()


def test_a_command_that_leaves_a_server_behind_returns(e2b_shared):
    pid = sh(e2b_shared, "sleep 304 & echo $!")
    sh(e2b_shared, f"kill {pid}")


def test_output_waits_for_a_client_that_was_away(e2b_shared):
    done = f"/tmp/{unique()}"
    script = f"echo before; read go; echo away; touch {done}; read go; echo back"
    handle = e2b_shared.commands.run(script, background=True, stdin=True)
    read_until(handle, "before\n")
    handle.disconnect()
    assert handle.pid in [process.pid for process in e2b_shared.commands.list()]
    handle.send_stdin("\n")
    until(lambda: e2b_shared.files.exists(done), "the output")
    again = Sandbox.connect(e2b_shared.sandbox_id).commands.connect(handle.pid)
    again.send_stdin("\n")
    assert again.wait().stdout == "away\nback\n"


def test_a_client_that_left_holds_nothing_up(e2b_shared):
    done = f"/tmp/{unique()}"
    script = f"read go; head -c {8 * MIB} /dev/zero; echo last; touch {done}"
    handle = e2b_shared.commands.run(script, background=True, stdin=True)
    handle.disconnect()
    handle.send_stdin("\n")
    # Sooner than the agent would give up on the reader by itself.
    until(lambda: e2b_shared.files.exists(done), "the command to end", patience=25)
    kept = e2b_shared.commands.connect(handle.pid).wait().stdout
    assert kept.endswith("\0last\n")
    assert len(kept) <= 4 * MIB


def test_a_terminal_is_resized_left_and_rejoined(e2b_shared):
    pty = e2b_shared.pty
    terminal = pty.create(PtySize(rows=24, cols=80), envs={"WORD": "shown"})
    pty.send_stdin(terminal.pid, b"echo $WORD $(stty size)\n")
    read_until(terminal, "shown 24 80")
    terminal.disconnect()
    pty.resize(terminal.pid, PtySize(rows=50, cols=132))
    again = pty.connect(terminal.pid)
    pty.stream_input(terminal.pid, ["stty size\n", "exit 4\n"])
    assert "shown 24 80" not in read_until(again, "50 132")
    with pytest.raises(CommandExitException) as failure:
        again.wait()
    assert failure.value.exit_code == 4
    assert not pty.kill(terminal.pid)


def test_the_async_client(e2b_shared):
    async def scenario():
        sandbox = await AsyncSandbox.connect(e2b_shared.sandbox_id)
        results = await asyncio.gather(*(sandbox.commands.run(f"echo {n}") for n in range(8)))
        assert [result.stdout for result in results] == [f"{n}\n" for n in range(8)]

        echoes = asyncio.Queue()
        cat = await sandbox.commands.run(
            "cat", background=True, stdin=True, on_stdout=echoes.put_nowait
        )
        await cat.send_stdin("first")
        assert await echoes.get() == "first"
        second_listener = await sandbox.commands.connect(cat.pid)
        await cat.send_stdin("second")
        await cat.close_stdin()
        assert (await cat.wait()).stdout == "firstsecond"
        assert (await second_listener.wait()).stdout == "second"

        screen = bytearray()
        terminal = await sandbox.pty.create(PtySize(rows=24, cols=80), on_data=screen.extend)
        await sandbox.pty.send_stdin(terminal.pid, b"echo $((6 * 7)); exit\n")
        await terminal.wait()
        assert b"42\r\n" in screen

    asyncio.run(scenario())


def test_each_api_sees_the_processes_of_the_other(server, e2b_shared, shared):
    handle = e2b_shared.commands.run("sleep 305", background=True, cwd="/tmp", envs={"A": "b"})
    listed = next(each for each in e2b_shared.commands.list() if each.pid == handle.pid)
    assert (listed.cmd, listed.args) == ("/bin/bash", ["-l", "-c", "sleep 305"])
    assert (listed.cwd, listed.envs) == ("/tmp", {"A": "b"})
    processes = f"{native(server, e2b_shared).path}/processes"
    record = next(each for each in server.api.list(processes) if each["pid"] == handle.pid)
    server.api.post(f"{processes}/{record['process_id']}:kill")
    with pytest.raises(CommandExitException, match="-1"):
        handle.wait()

    command = shared.start(["sleep", "306"])
    commands = Sandbox.connect(e2b_id(shared)).commands
    pid = next(each.pid for each in commands.list() if each.args == ["306"])
    assert commands.kill(pid)
    command.wait_for_exit()


def test_a_pause_and_a_kill_cut_a_stream_and_say_so(e2b_sandbox):
    handle = e2b_sandbox.commands.run("echo before; cat", background=True, stdin=True)
    read_until(handle, "before\n")
    # Any request that follows the output shows that the agent knows of its delivery.
    e2b_sandbox.commands.list()
    e2b_sandbox.pause()
    with pytest.raises(TimeoutException, match=KILLED):
        handle.wait()
    assert not e2b_sandbox.is_running()

    e2b_sandbox.connect()
    again = e2b_sandbox.commands.connect(handle.pid)
    again.send_stdin("after")
    assert read_until(again, "after") == "after"
    e2b_sandbox.kill()
    with pytest.raises(TimeoutException, match=KILLED):
        again.wait()
    with pytest.raises(TimeoutException, match="was not found"):
        e2b_sandbox.commands.run("true")


def test_git(e2b_shared):
    git, root = e2b_shared.git, f"/tmp/{unique()}"
    git.init(f"{root}/origin", initial_branch="main")
    e2b_shared.files.write(f"{root}/origin/notes.txt", "one\n")
    assert [each.name for each in git.status(f"{root}/origin").file_status] == ["notes.txt"]
    git.add(f"{root}/origin")
    git.commit(f"{root}/origin", "It's a start", author_name="A", author_email="a@example.com")
    git.clone(f"{root}/origin", f"{root}/copy")
    git.create_branch(f"{root}/copy", "topic")
    git.push(f"{root}/copy", remote="origin", branch="topic")
    assert git.branches(f"{root}/origin").branches == ["main", "topic"]
    assert e2b_shared.files.read(f"{root}/copy/notes.txt") == "one\n"
