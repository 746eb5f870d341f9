"""Guests that take all they can of their own machine, or send all they can to the host."""

import contextlib
import re

from support.containment import assert_works, contained
from support.files import Files
from support.internet import ONE, Internet
from support.settings import MIB, PATIENCE
from support.traffic import start_python
from support.wait import until
from support.web import new_session
from support.wire import attach_idly

FORK_BOMB = ["perl", "-e", "fork while 1"]


def workload(sandbox, name):
    """From the guest's cgroup, through the agent, which needs no new process for it."""
    return Files(sandbox).read(f"/sys/fs/cgroup/workload/{name}").decode()


def test_a_fork_bomb(sandbox, neighbour):
    room = int(sandbox.sh(["cat", "/proc/sys/kernel/threads-max"]))
    assert int(workload(sandbox, "pids.max")) < room
    # Emulated, thousands of processes would take minutes to make.
    sandbox.sh("echo 100 >/sys/fs/cgroup/workload/pids.max", user="root")

    def set_off():
        before = workload(sandbox, "pids.events")
        bomb = sandbox.start(FORK_BOMB)
        until(lambda: workload(sandbox, "pids.events") != before, "the bomb to meet its limit")
        return bomb

    with contained(sandbox, neighbour):
        set_off().kill()
        until(lambda: int(workload(sandbox, "pids.current")) == 0, "the bomb to die")
        assert_works(sandbox)
        set_off()


def test_a_memory_hog_dies_alone(sandbox, neighbour):
    with contained(sandbox, neighbour):
        bystander = sandbox.start(["sleep", "3600"])
        hog = ["dd", "if=/dev/zero", "of=/dev/null", "count=1", "bs=448M"]
        assert sandbox.exec(hog)["signal"] == 9
        assert "oom_kill 1" in workload(sandbox, "memory.events")
        assert "state" not in bystander.process()
        assert_works(sandbox)


def test_a_full_disk(sandbox, neighbour):
    files = Files(sandbox)
    with contained(sandbox, neighbour):
        files.write("/home/user/work", b"precious")
        filling = sandbox.exec("fallocate -l 1T /filler; cat /dev/zero >/rest", user="root")
        assert "No space left" in filling["stderr"]
        assert "disk_mib" in files.put("/home/user/work", bytes(MIB), status=412).message
        assert sandbox.sh(["cat", "/home/user/work"]) == "precious"


def test_a_flood_of_output(sandbox, neighbour):
    with contextlib.ExitStack() as readers, contained(sandbox, neighbour):
        result = sandbox.exec("dd if=/dev/zero bs=1M count=32 status=none", max_output_bytes=1000)
        assert (len(result["stdout"]), result["output_truncated"]) == (1000, True)
        for _ in range(3):
            readers.enter_context(attach_idly(sandbox.command(["cat", "/dev/zero"])))
        assert_works(sandbox)
        sandbox.start(["cat", "/dev/zero"])


def test_a_flood_of_console_text(server, sandbox, neighbour):
    def lines_printed():
        return max(map(int, re.findall(r"^(\d{99})\r", sandbox.console(), re.MULTILINE)), default=0)

    with contained(sandbox, neighbour):
        sandbox.start("seq -f %099.0f 1000000 >/dev/console", user="root")
        until(lambda: lines_printed() > 7000, "700 kB of console text", 2 * PATIENCE)
        assert len(sandbox.console()) <= 256 * 1024
        assert (server.folder_of(sandbox) / "console.log").stat().st_size <= 576 * 1024


def skip_to(connection, word):
    seen = b""
    while word not in seen:
        piece = connection.recv(1 << 16)
        assert piece, f"the stream ended before {word}"
        seen = seen[-len(word) :] + piece


def test_a_flood_of_watch_events(sandbox, neighbour):
    folder = "/dev/shm/" + "/".join(["d" * 250] * 12)
    sandbox.sh(["mkdir", "-p", folder])
    watch = new_session(sandbox, "file-watch", path=folder)
    storm = "while (1) { mkdir 'x'; rmdir 'x'; print qq(stormed\\n) if ++$n == 1500 }"
    with contained(sandbox, neighbour), attach_idly(watch) as stream:
        skip_to(stream, b"attached")
        with sandbox.command(["perl", "-e", f"$| = 1; {storm}"], cwd=folder).events() as output:
            output.until_output(b"stormed")
        # That was 9 MB of events. What the reader had no room for was dropped, and it is told so.
        skip_to(stream, b"resync_required")


def test_a_flood_of_connections_and_datagrams():
    sink, cap = 9999, 24
    flood = f"""
        def refused():
            connection = outcome(connect, {ONE!r}, {sink})
            if not isinstance(connection, str):
                connection.setblocking(False)
                held.append(connection)
            return isinstance(connection, str)

        held, piece, datagrams = [], bytes(1 << 17), udp()
        while not refused():
            pass
        for turn in range(1, 1 << 30):
            refused()
            outcome(held[turn % len(held)].send, piece)
            for port in range(4):
                outcome(datagrams.sendto, b"x", ({ONE!r}, 10000 + (4 * turn + port) % 50000))
            if turn == 100:
                print(len(held), "held", flush=True)
    """
    with Internet() as internet, internet.server(f"[egress]\nmax_connections = {cap}") as server:
        unread = []
        internet.listen(sink, lambda connection: unread.append(connection.dup()))
        server.start()
        sandbox, neighbour = server.api.create(), server.api.create()
        with contained(sandbox, neighbour, mib=48):
            with start_python(sandbox, flood).events() as stream:
                stream.until_output(f"{cap} held".encode())
            assert len(unread) == cap
            log = f"{sandbox.path}/network-log"
            until(
                lambda: server.api.get(log, limit=1)["data"][0]["sequence"] > 1,
                "the log to drop its oldest entries",
            )
            assert neighbour.sh(["curl", "-sS", ONE]) == ONE
        for connection in unread:
            connection.close()
