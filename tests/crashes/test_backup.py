"""`sandlot admin backup` and `restore`."""

import io
import json
import re
import signal
import subprocess
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from belongings import Belongings, trusting
from notes import data_of, is_on_disk, read_note, write_note
from support.sandbox import Sandbox
from support.settings import MIB, PATIENCE
from support.snapshots import delete_snapshot, snapshot
from support.wait import until

# Writes a rising number to the first and then the last block of a file, each straight to the disk.
# So at any one moment the first holds the same number as the last, or the next.
WRITER = r"""
    open F, "+>", "/var/tmp/turns" or die $!;
    syswrite F, "x" x (8 << 20); syscall 74, fileno F; $| = 1;
    for (my $turn = 1; ; ++$turn) {
        for my $end ("first", "last") {
            sysseek F, $end eq "first" ? 0 : (8 << 20) - 4096, 0;
            syswrite F, sprintf("%s end, turn %09d", $end, $turn); syscall 75, fileno F;
        }
        print "writing\n" if $turn == 1;
    }
"""


def turn_at(end, disk):
    found = (re.findall(f"{end} end, turn (\\d{{9}})".encode(), run) for run in data_of(disk))
    return max(int(turn) for turns in found for turn in turns)


def space_of(folder):
    return int(subprocess.check_output(["du", "-sB1", folder]).split()[0])


def test_a_running_server_is_backed_up_and_restored_elsewhere(internet):
    config = trusting(internet)
    with internet.server(config) as old, internet.server(config) as new:
        belongings = Belongings(old.start(), with_template=False)
        busy = old.api.create()
        note = write_note(busy)
        busy.sh("sync")
        writer = busy.command(["perl", "-e", WRITER])
        with writer.events() as stream:
            stream.until_output(b"writing\n")

        file = old.folder / "backup.tar.zst"
        report = old.cli("admin", "backup", file).stdout
        assert "sandboxes 2, snapshots 1" in report and "1 had a VM" in report
        assert file.stat().st_mode & 0o777 == 0o600
        assert not (old.data_dir / "backing-up").exists()
        writer.kill()
        assert read_note(busy) == note
        assert "exists" in old.cli("admin", "backup", file, status=1).stderr
        assert "not empty" in old.cli("admin", "restore", file, status=1).stderr

        new.cli("admin", "restore", file)
        assert space_of(new.data_dir) < space_of(old.data_dir) + MIB
        disk = new.folder_of(busy) / "disk"
        assert is_on_disk(disk, note)
        assert turn_at("first", disk) - turn_at("last", disk) in (0, 1)
        belongings.check_on(new.start(), internet)
        assert Sandbox(new.api, busy.id).state() == "failed"
        for server in old, new:
            belongings.api_on(server).delete_sandboxes()


@pytest.fixture
def small(make_server):
    """A stopped server without its blobs, which are nearly all of a backup's cost."""
    server = make_server().start()
    server.stop()
    for blob in server.data_dir.glob("blobs/*"):
        blob.unlink()
    return server


def tar_of(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for entry, content in members:
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def test_what_is_not_a_whole_backup_of_ours_is_refused_and_leaves_nothing(small, make_server):
    file = small.folder / "backup"
    assert "lacks its files" in small.cli("admin", "backup", file).stderr
    whole = file.read_bytes()
    with tarfile.open(fileobj=io.BytesIO(subprocess.check_output(["zstdcat", file]))) as tar:
        members = [(entry, tar.extractfile(entry).read()) for entry in tar]
    head, *middle, tail = members

    def with_head(**changes):
        return tar_of([(head[0], json.dumps(json.loads(head[1]) | changes).encode()), *middle])

    link = tarfile.TarInfo("link")
    link.type, link.linkname = tarfile.SYMTYPE, str(small.folder)
    altered = [(entry, content.replace(b"native", b"naitve")) for entry, content in members]
    target = make_server()
    for content, complaint in [
        (b"", "is not a backup"),
        (tar_of(middle), "is not a backup"),
        (whole[: len(whole) // 2], "damaged"),
        (tar_of([head, *middle]), "it ends early"),
        (tar_of([head, *middle[:-1], tail]), "checksum"),
        (tar_of(altered), "checksum"),
        (tar_of([head, (tarfile.TarInfo("../../escaped"), b"x")]), "does not belong"),
        (tar_of([head, (tarfile.TarInfo(str(target.folder / "escaped")), b"x")]), "not belong"),
        (tar_of([head, (link, b"")]), "does not belong"),
        (with_head(format=999), "has format 999"),
        (with_head(schema=999), "has schema 999"),
    ]:
        (target.folder / "bad").write_bytes(content)
        assert complaint in target.cli("admin", "restore", "bad", status=1).stderr
        assert list(target.data_dir.iterdir()) == []
    assert not (target.folder / "escaped").exists()
    assert "has no sandlot.db" in target.cli("admin", "backup", "none", status=1).stderr

    (target.folder / "good").write_bytes(whole)
    target.cli("admin", "restore", "good")
    assert target.start().api.token == small.api.token


def test_an_interrupted_backup_leaves_nothing(make_server):
    server = make_server().start()
    partial = server.folder / "backup.partial"
    arguments = "admin", "backup", "backup", "--data-dir", server.data_dir
    # It keeps the backup busy for as long as the test needs: holes cost no space, but some time.
    with (server.data_dir / "blobs/vast").open("wb") as file:
        file.truncate(8 << 40)
    with server.spawn(*arguments, stderr=subprocess.PIPE) as backup:
        until(partial.exists, "the backup to begin")
        backup.send_signal(signal.SIGINT)
        assert b"interrupted" in backup.communicate(timeout=PATIENCE)[1]
    assert not list(server.folder.glob("backup*"))
    assert not (server.data_dir / "backing-up").exists()


@pytest.mark.long
@pytest.mark.timeout(20 * PATIENCE)
def test_a_backup_is_consistent_while_things_come_and_go(make_server):
    old, new = make_server().start(), make_server()
    steady, done = old.api.create(), threading.Event()
    note = write_note(steady)
    steady.sh("sync")

    def churn():
        kept = snapshot(steady)
        while not done.is_set():
            old.api.create(template=kept["id"]).delete()
            newer = snapshot(steady)
            delete_snapshot(old.api, kept)
            kept = newer
            steady.act("suspend", "wake")

    with ThreadPoolExecutor() as pool:
        churning = pool.submit(churn)
        until(lambda: old.api.list("/v1/snapshots"), "the first snapshot")
        try:
            report = old.cli("admin", "backup", "backup", patience=5 * PATIENCE)
        finally:
            done.set()
        churning.result()
    assert report.stderr == ""

    new.cli("admin", "restore", old.folder / "backup", patience=5 * PATIENCE)
    new.start()
    assert new.api.list("/v1/snapshots")
    for record in new.api.list("/v1/snapshots"):
        assert read_note(new.api.create(template=record["id"])) == note
    restored = Sandbox(new.api, steady.id)
    restored.act("start")
    assert restored.sh("cat note") == note
