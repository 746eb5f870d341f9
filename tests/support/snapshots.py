"""Forks, snapshots and rollbacks through the native API, and a guest that checks itself."""

from support.sandbox import Sandbox

# Holds 16 MiB of memory and a file of 2 MiB. It keeps rewriting half of each, some of it with
# zeros, and leaves the other half alone, so that a snapshot that misses a new change or forgets an
# old one is caught. The file goes to the disk and is read back from there, so a disk that is a
# moment older or newer than the memory is caught too. After SIGUSR1 it checks all of both, and
# answers with the number of times that it has been asked.
CHECKER = r"""
    my (@pages, @versions, @blocks, $asked, $answers);
    sub content { my ($i, $v) = @_; $v % 3 == 2 ? "\0" x 4096 : pack("NN", $i, $v) x 512 }
    sub page { $pages[$_[0]] eq content($_[0], $versions[$_[0]]) or die "page $_[0] is wrong\n" }
    sub put { sysseek F, $_[0] * 4096, 0; syswrite F, content($_[0], $blocks[$_[0]]) or die $! }
    sub block {
        sysseek F, $_[0] * 4096, 0; sysread F, my $bytes, 4096;
        $bytes eq content($_[0], $blocks[$_[0]]) or die "block $_[0] is wrong\n";
    }
    sub sync_and_forget { syscall 75, fileno F; syscall 221, fileno F, 0, 0, 4 }
    sub answer { open my $to, ">", "/dev/shm/answer"; print $to $_[0] }
    open F, "+>", "/var/tmp/blocks" or die $!;
    $pages[$_] = content($_, $versions[$_] = 0) for 0..4095;
    $blocks[$_] = 0, put($_) for 0..511;
    $SIG{USR1} = sub { $asked = 1 };
    $SIG{__DIE__} = sub { $SIG{USR1} = "IGNORE"; answer(@_) };
    $0 = "checker"; $| = 1; print "ready\n";
    while (1) {
        for (1..16) {
            my $i = int rand 2048;
            page($i);
            substr($pages[$i], 0, 4096) = content($i, ++$versions[$i]);
        }
        my $i = int rand 256;
        block($i); ++$blocks[$i]; put($i); sync_and_forget;
        if ($asked) { $asked = 0; page($_) for 0..4095; block($_) for 0..511; answer(++$answers) }
        select undef, undef, undef, 0.2;
    }
"""


def start_checker(sandbox):
    sandbox.sh(["mkfifo", "/dev/shm/answer"])
    with sandbox.command(["perl", "-e", CHECKER]).events() as stream:
        stream.until_output(b"ready\n")


def check(sandbox):
    """How often this line of descent has been checked, this time included."""
    answer = sandbox.sh("pkill -USR1 -x checker && cat /dev/shm/answer")
    assert answer.isdigit(), answer
    return int(answer)


def try_fork(sandbox, count):
    operation = sandbox.api.operate("POST", f"{sandbox.path}:fork", {"count": count})
    return operation["result"]["results"]


def fork(sandbox, count=1):
    results = try_fork(sandbox, count)
    assert [result.get("error") for result in results] == [None] * count
    return [Sandbox(sandbox.api, result["sandbox_id"]) for result in results]


def snapshot(sandbox, **fields):
    """The new snapshot's record."""
    operation = sandbox.api.operate("POST", f"{sandbox.path}/snapshots", fields)
    return sandbox.api.get(f"/v1/snapshots/{operation['result']['snapshot_id']}")


def delete_snapshot(api, record):
    assert api.send("DELETE", f"/v1/snapshots/{record['id']}").status_code == 204


def roll_back(sandbox, name=None, restart=True):
    body = {"snapshot_name": name, "auto_restart": restart}
    return sandbox.api.operate("POST", f"{sandbox.path}:rollback", body)
