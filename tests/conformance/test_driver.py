import contextlib
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest
from support import host, settings
from support.guest import (
    PAUSE,
    BlockChecker,
    assert_clock_is_right,
    boot_id,
    numbered_blocks,
)
from support.streams import only, output, types
from support.wait import until

short = pytest.mark.short
# In blocks: more than the 4 MiB that a guest keeps, and on a fast host far more.
HEAVY_OUTPUT = 384 if settings.SLOWNESS == 1 else 128

# Holds 16 MiB. It keeps rewriting half of the pages, some with zeros, and leaves the other half
# alone, so that a snapshot that misses a new change or forgets an old one is caught. After SIGUSR1
# it checks every page and says so.
MEMORY_CHECKER = r"""
    $| = 1;
    my (@pages, @versions, $asked);
    sub content { my ($i, $v) = @_; $v % 3 == 2 ? "\0" x 4096 : pack("NN", $i, $v) x 512 }
    sub check { $pages[$_[0]] eq content($_[0], $versions[$_[0]]) or die "page $_[0] is wrong\n" }
    $pages[$_] = content($_, $versions[$_] = 0) for 0..4095;
    $SIG{USR1} = sub { $asked = 1 };
    print "intact\n";
    while (1) {
        for (1..16) {
            my $i = int rand 2048;
            check($i);
            substr($pages[$i], 0, 4096) = content($i, ++$versions[$i]);
        }
        if ($asked) { $asked = 0; check($_) for 0..4095; print "intact\n" }
        select undef, undef, undef, 0.01;
    }
"""


def assert_gone(vmm):
    assert not host.is_alive(vmm), f"{vmm} is still running"


@short
def test_exec(server, sandbox):
    record = sandbox.record()
    assert (record["vmm"], record["isolation"]) == (settings.VMM, settings.ISOLATION)
    assert record["started_from"] == "snapshot"
    assert settings.VMM in " ".join(server.vmm_of(sandbox).cmdline())
    result = sandbox.exec('cat; echo "$WORD" >&2; exit 3', input="in", env={"WORD": "err"})
    assert (result["stdout"], result["stderr"], result["exit_code"]) == ("in", "err\n", 3)
    assert_clock_is_right(sandbox)


@short
def test_pause_and_suspend_keep_processes_memory_and_files(server, sandbox):
    sandbox.sh("echo on-disk >note; echo in-memory >/dev/shm/note")
    command = sandbox.command(f"{PAUSE}; cat note /dev/shm/note; echo more >>note; sync")
    with command.events() as stream:
        stream.until_output(b"waiting\n")
        vmm = server.vmm_of(sandbox)
        sandbox.act("pause", "resume")
        assert server.vmm_of(sandbox) == vmm
        sandbox.act("suspend")
        assert_gone(vmm)
        sandbox.act("wake")
        assert_clock_is_right(sandbox)
        command.signal(signal.SIGUSR1)
        events = stream.rest()
    assert output(events) == b"on-disk\nin-memory\n"
    assert only(events, "process_exited")["exit_code"] == 0


def test_a_paused_guest_does_not_run(server, sandbox):
    sandbox.start("while :; do :; done")
    vmm = server.vmm_of(sandbox)
    busy = vmm.cpu_percent(interval=1)
    sandbox.act("pause")
    assert vmm.cpu_percent(interval=1) < busy / 4


def test_a_stop_keeps_files_and_a_booted_guest_can_be_suspended(server, sandbox):
    first_boot = boot_id(sandbox)
    sandbox.sh("echo unflushed >note; touch /dev/shm/lost")
    vmm = server.vmm_of(sandbox)
    sandbox.act("stop")
    assert_gone(vmm)
    sandbox.act("start")
    assert boot_id(sandbox) != first_boot
    sandbox.sh("test ! -e /dev/shm/lost && echo in-memory >/dev/shm/note")
    sandbox.act("suspend", "wake")
    assert sandbox.sh("cat note /dev/shm/note") == "unflushed\nin-memory"


@short
def test_suspends_and_pauses_during_heavy_output_lose_nothing(sandbox):
    blocks = HEAVY_OUTPUT
    suspend, pause = ("suspend", "wake"), ("pause", "resume")
    interruptions = {blocks // 24: suspend, blocks // 4: pause, blocks * 5 // 12: suspend}
    checker, seen, acting = BlockChecker(), [], []
    with sandbox.command(numbered_blocks(blocks)).events() as stream, ThreadPoolExecutor(1) as pool:
        for event in stream:
            checker.feed(event)
            seen.append(event["type"])
            for due in [block for block in interruptions if block <= checker.blocks]:
                acting.append(pool.submit(sandbox.act, *interruptions.pop(due)))
    assert [done.result()["state"] for done in acting] == ["succeeded"] * 3
    checker.assert_complete(blocks)
    assert "backend_reconnected" in seen, "the output ended before the first suspend"


@short
def test_adoption_after_sigkill_and_then_a_suspend(server, sandbox):
    blocks, checker = HEAVY_OUTPUT, BlockChecker()
    command = sandbox.command(numbered_blocks(blocks))
    waiter = sandbox.command(f"{PAUSE}; echo after")
    with waiter.events() as stream:
        last = stream.until_output(b"waiting\n")[-1]
    vmm = server.vmm_of(sandbox)
    with command.events() as stream:
        before_crash = stream.until("stdout")
        server.kill()
        with pytest.raises(httpx.TransportError):
            before_crash.extend(stream)
    assert host.is_alive(vmm)

    server.start()
    assert (sandbox.state(), server.vmm_of(sandbox)) == ("running", vmm)
    for event in before_crash + command.run(after=before_crash[-1].id):
        checker.feed(event)
    checker.assert_complete(blocks)
    sandbox.act("suspend")
    assert_gone(vmm)
    sandbox.act("wake")
    waiter.signal(signal.SIGUSR1)
    assert output(waiter.run(after=last.id)) == b"after\n"


def test_a_paused_sandbox_is_adopted_and_resumes(server, sandbox):
    sandbox.act("pause")
    vmm = server.vmm_of(sandbox)
    server.crash_and_restart()
    assert (sandbox.state(), server.vmm_of(sandbox)) == ("paused", vmm)
    sandbox.act("resume")
    assert sandbox.sh("echo answers") == "answers"


@short
def test_a_paused_sandbox_comes_back_paused_and_can_be_suspended_so(server, sandbox):
    sandbox.sh("echo kept >/dev/shm/note")
    sandbox.act("pause")
    server.stop()
    server.start()
    sandbox.wait_for_state("paused")
    sandbox.act("suspend", "wake")
    assert sandbox.sh("cat /dev/shm/note") == "kept"


def test_a_vmm_that_dies_while_no_server_runs_is_cleaned_up(server, sandbox):
    vmm = server.vmm_of(sandbox)
    cgroup = host.cgroup_of(vmm)
    server.kill()
    vmm.kill()
    until(lambda: not host.is_alive(vmm), "the VMM to end")
    server.start()
    assert (sandbox.state(), sandbox.ready_condition()["reason"]) == ("failed", "vmm_exited")
    folder = server.folder_of(sandbox)
    left = {path.name for path in folder.iterdir()}
    assert left <= {"base.json", "console.log", "console.pipe", "disk"}
    assert (folder / "disk").stat().st_mode & 0o777 == 0o600
    assert not (cgroup and cgroup.name == sandbox.id and cgroup.exists())


def test_memory_survives_repeated_suspends_and_pauses(sandbox):
    command = sandbox.command(["perl", "-e", MEMORY_CHECKER])
    rounds = [("suspend", "wake"), ("pause", "resume"), ("pause", "suspend", "wake")] * 2
    with command.events() as stream:
        stream.until_output(b"intact\n")
        for actions in rounds:
            sandbox.act(*actions)
            command.signal(signal.SIGUSR1)
            assert "stderr" not in types(stream.until_output(b"intact\n"))


@short
def test_clones_differ_in_randomness_and_share_no_files(create):
    script = """
        head -c 16 /dev/urandom | od -An -tx8; cat /proc/sys/kernel/random/uuid
        test ! -e note && touch note
    """
    first, second = (create().sh(script).splitlines() for _ in range(2))
    assert len(set(first + second)) == 4


def test_a_killed_vmm_fails_the_sandbox_which_can_start_again(server, sandbox):
    sandbox.sh("echo kept >note; sync")
    with sandbox.command(["sleep", "3600"]).events() as stream:
        stream.until("process_started")
        server.vmm_of(sandbox).kill()
        assert types(stream.rest())[-2:] == ["error", "closed"]
    sandbox.wait_for_state("failed")
    assert sandbox.ready_condition()["reason"] == "vmm_exited"
    sandbox.act("start")
    assert sandbox.sh(["cat", "note"]) == "kept"


def test_a_hung_vmm_can_be_killed(server, sandbox):
    vmm = server.vmm_of(sandbox)
    vmm.suspend()
    sandbox.act("kill")
    assert_gone(vmm)
    assert sandbox.state() == "stopped"


@pytest.mark.parametrize(
    ("key", "state", "reason"),
    [
        ("o", "stopped", "guest_powered_off"),
        ("b", "stopped", "guest_rebooted"),
        ("c", "failed", "guest_panic"),
    ],
)
def test_a_guest_that_ends_itself_says_how(server, sandbox, key, state, reason):
    vmm = server.vmm_of(sandbox)
    command = sandbox.command(f"{PAUSE}; echo {key} >/proc/sysrq-trigger; sleep 600", user="root")
    with command.events() as stream:
        stream.until_output(b"waiting\n")
        command.signal(signal.SIGUSR1)
        stream.rest()
    sandbox.wait_for_state(state)
    assert sandbox.ready_condition()["reason"] == reason
    assert_gone(vmm)


def test_a_guest_cannot_run_guests(sandbox):
    flags = set(sandbox.sh(["grep", "^flags", "/proc/cpuinfo"]).split())
    assert flags & {"sse2", "svm", "vmx"} == {"sse2"}


def test_the_vmm_is_held_by_a_cgroup_of_its_own(server, sandbox):
    if "no cgroup limits" in server.log():
        pytest.skip("this host gives the server no cgroups")
    vmm = server.vmm_of(sandbox)
    cgroup = host.cgroup_of(vmm)

    def read(name):
        return (cgroup / name).read_text().strip()

    assert cgroup.name == sandbox.id
    assert (read("cpu.max"), read("pids.max")) == ("150000 100000", "256")
    assert int(read("memory.max")) == 784 * settings.MIB
    before = int(read("memory.current"))
    sandbox.sh("head -c 64M /dev/zero >/dev/shm/ballast")
    assert int(read("memory.current")) - before > 48 * settings.MIB
    assert "nr_periods 0" not in read("cpu.stat")

    # What the guest has written can be neither dropped nor swapped, so the kernel ends the VMM.
    with contextlib.suppress(FileNotFoundError):
        (cgroup / "memory.swap.max").write_text("0")
    (cgroup / "memory.max").write_text(str(32 * settings.MIB))
    sandbox.wait_for_state("failed")
    assert not cgroup.exists()


def cut_in_half(path):
    """Replaces the file, which may be a hard link to one that others need."""
    status = path.stat()
    with path.open("rb") as file:
        start = file.read(min(status.st_size // 2, settings.MIB))
    path.unlink()
    path.write_bytes(start)
    os.chown(path, status.st_uid, status.st_gid)


def test_a_damaged_snapshot_fails_the_wake_and_start_gives_the_files_back(server, sandbox):
    sandbox.sh("echo unflushed >note")
    sandbox.act("suspend")
    files = host.files_in(server.folder_of(sandbox) / "snapshot")
    cut_in_half(max(files, key=lambda path: path.stat().st_size))
    assert sandbox.attempt("wake")["terminal_error_code"] == "failed_precondition"
    assert sandbox.state() == "suspended"
    sandbox.act("start")
    assert sandbox.ready_condition()["reason"] == "memory_lost"
    assert sandbox.sh(["cat", "note"]) == "unflushed"


@short
def test_the_host_is_clean_afterwards(server, sandbox):
    """Last in the file, so that it also sees what the tests above left."""
    own_cgroup = host.cgroup_of(psutil.Process(server.process.pid))
    cgroup = host.cgroup_of(server.vmm_of(sandbox))
    sandbox.delete()

    assert server.api.list("/v1/sandboxes") == []
    until(lambda: not server.other_processes(), "every VMM to end")
    assert list((server.data_dir / "sandboxes").iterdir()) == []
    # Jails and cgroups are named after their sandbox's UUID.
    uuids = {sandbox_id.removeprefix("sbx_") for sandbox_id in server.seen_sandbox_ids}
    folders = [server.folder] + ([cgroup.parent] if cgroup != own_cgroup else [])
    left = [p for folder in folders for p in folder.rglob("*") if any(u in p.name for u in uuids)]
    assert left == []
    assert cgroup == own_cgroup or not cgroup.exists()
    assert str(server.folder) not in str(psutil.disk_partitions(all=True))
