"""`sandlot cp`."""

import contextlib
import http.server
import io
import json
import os
import pty
import signal
import stat
import subprocess
import tarfile
import tempfile
import threading
from pathlib import Path

import pytest
from support.api import unknown_id
from support.files import (
    AWKWARD_NAMES,
    describe_tree,
    escapes,
    hard_link,
    member,
    noise,
    plant_tree,
    symlink,
    tar_of,
)
from support.settings import MIB, PATIENCE
from support.wait import until


@pytest.fixture
def here(server):
    """An empty folder on this machine, below the one where the command runs."""
    previous = os.umask(0o022)
    path = Path(tempfile.mkdtemp(dir=server.folder))
    yield path
    os.umask(previous)
    subprocess.run(["chmod", "-R", "u+rwX", path], check=True)


@pytest.fixture
def there(shared, folder):
    return f"{shared.id}:{folder}"


def start_copy(server, *arguments, **options):
    return server.spawn("cp", "--data-dir", server.data_dir, *arguments, **options)


def test_files_go_both_ways_by_the_rules_of_cp(server, files, folder, here, there):
    (here / "back").mkdir()
    for name in AWKWARD_NAMES:
        (here / name).write_bytes(noise(1000))
        (here / name).chmod(0o750)
        result = server.cli("cp", here / name, there)
        assert (result.stdout, result.stderr) == ("", "")
        server.cli("cp", f"{there}/{name}", here / "back")
        assert (here / "back" / name).read_bytes() == (here / name).read_bytes()
        assert stat.S_IMODE((here / "back" / name).stat().st_mode) == 0o750

    (here / "empty").touch(0o600)
    server.cli("cp", here / "empty", f"{there}/a b")
    assert [files.stat(f"{folder}/a b")[key] for key in ("size_bytes", "mode")] == [0, 0o750]
    server.cli("cp", f"{files.sandbox.id}:/proc/version", here / "empty")
    assert (here / "empty").read_bytes() == files.read("/proc/version")
    assert stat.S_IMODE((here / "empty").stat().st_mode) == 0o600
    server.cli("cp", f"{there}/-r", "/dev/null")
    assert Path("/dev/null").is_char_device()


def test_folders_go_both_ways_by_the_rules_of_cp(server, shared, files, folder, here, there):
    tree = plant_tree(here / "tree")
    os.mkfifo(here / "fifo")
    server.cli("cp", tree, f"{there}/renamed")
    server.cli("cp", f"{there}/renamed", here / "copy")
    assert describe_tree(here / "copy") == describe_tree(tree)

    shared.sh("mkdir in; ln -s in link", cwd=folder)
    assert "leaving out" in server.cli("cp", f"{here}/.", f"{there}/link").stderr
    assert files.names_in(f"{folder}/in") == ["copy", "tree"]
    server.cli("cp", f"{tree}/locked/", there)
    assert files.names_in(f"{folder}/locked") == ["inside"]
    (here / "into").mkdir()
    server.cli("cp", f"{there}/in/tree", here / "into")
    assert describe_tree(here / "into/tree") == describe_tree(tree)
    server.cli("cp", f"{there}/locked/.", here / "into")
    assert sorted(os.listdir(here / "into")) == ["inside", "tree"]


def test_standard_streams_and_users(server, shared, files, folder, there):
    data = noise(3 * MIB)
    server.cli("cp", "-u", "root", "-", f"{there}/f", input=data)
    assert files.stat(f"{folder}/f")["owner_uid"] == 0
    assert server.cli("cp", f"{there}/f", "-", input=b"").stdout == data
    server.cli("cp", "-", there, input=tar_of(member("a/b", b"piped")))
    archive = server.cli("cp", f"{there}/a", "-", input=b"").stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as piped:
        assert piped.extractfile("b").read() == b"piped"
    assert "Permission denied" in server.cli("cp", f"{shared.id}:/etc/shadow", "-", status=1).stderr
    assert "root:" in server.cli("cp", "-u", "root", f"{shared.id}:/etc/shadow", "-").stdout
    with open("/dev/zero", "rb") as endless:
        refused = start_copy(server, "-", f"{shared.id}:/etc/x", stdin=endless)
        assert refused.wait(PATIENCE) == 1


def test_mistakes_are_named_and_change_nothing(server, files, folder, here, there):
    (here / "f").write_text("mine")
    files.put(f"{folder}/f", b"theirs")
    for operands in [], ["a"], ["a", "b"], ["a:x", "b:y"], ["a", "b", "c:"], ["./a:b", "c"]:
        server.cli("cp", *operands, status=2)
    for source, target, complaint in [
        (here / "missing", there, "No such file"),
        (f"{there}/missing", here, "No such file"),
        (f"{there}/f", here / "missing/f", "No such file"),
        (here, f"{there}/f", "not a folder"),
        (there, here / "f", "not a folder"),
        (here / "f", f"{there}/new/", "not a folder"),
        (f"{there}/f", f"{here}/new/", "not a folder"),
        (here / "f", "no-such-sandbox:", "no sandbox"),
    ]:
        assert complaint in server.cli("cp", source, target, status=1).stderr
    assert (os.listdir(here), (here / "f").read_text()) == (["f"], "mine")
    assert (files.names_in(folder), files.read(f"{folder}/f")) == (["f"], b"theirs")


def test_a_terminal_gets_a_progress_bar(server, here, there):
    (here / "f").write_bytes(noise(2 * MIB))
    for operands in (here / "f", there), (f"{there}/f", here / "g"):
        screen, terminal = pty.openpty()
        process = start_copy(server, *operands, stderr=terminal)
        os.close(terminal)
        shown = b""
        with open(screen, "rb", 0) as output, contextlib.suppress(OSError):
            while piece := output.read(4096):
                shown += piece
        assert process.wait(PATIENCE) == 0
        assert shown.splitlines()[-1].startswith(b"100% [###")
        assert b"2.0 MiB " in shown


def test_ctrl_c_leaves_the_old_file_and_no_other(server, shared, files, folder, here, there):
    def interrupt(process):
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 130

    (here / "big").write_text("old")
    shared.sh("truncate -s 100G big", cwd=folder)
    for source in f"{there}/big", f"{there}/.":
        process = start_copy(server, source, here)
        until(lambda: len(os.listdir(here)) == 2, "the download to begin")
        interrupt(process)
        assert (os.listdir(here), (here / "big").read_text()) == (["big"], "old")

    files.put(f"{folder}/big", b"old")
    with start_copy(server, "-", f"{there}/big", stdin=subprocess.PIPE) as process:
        process.stdin.write(noise(MIB))
        process.stdin.flush()
        files.wait_for_names(folder, 2)
        interrupt(process)
    files.wait_for_names(folder, 1)
    assert files.read(f"{folder}/big") == b"old"


class HostileAnswers(http.server.BaseHTTPRequestHandler):
    """Stands in for a server whose guest has taken over its agent."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        kind = "directory" if self.server.is_folder else "file"
        entry = {"path": "/..", "name": "../outside/victim", "file_type": kind, "mode": 0o6777}
        self.answer(json.dumps({"entry": entry}).encode(), 0)

    def do_GET(self):
        self.answer(self.server.body, self.server.missing)

    def answer(self, body, missing):
        self.send_response(200)
        self.send_header("Content-Length", str(len(body) + missing))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def receive(server):
    """Copies `body` to `target`, as the guest's /x."""
    with http.server.HTTPServer(("127.0.0.1", 0), HostileAnswers) as hostile:
        threading.Thread(target=hostile.serve_forever, args=(0.01,), daemon=True).start()
        env = {"SANDLOT_URL": f"http://127.0.0.1:{hostile.server_port}", "SANDLOT_API_KEY": "k"}

        def copy(body, target, status=0, is_folder=True, missing=0):
            hostile.body, hostile.is_folder, hostile.missing = body, is_folder, missing
            return server.cli("cp", f"{unknown_id('sbx')}:/x", target, env=env, status=status)

        yield copy
        hostile.shutdown()


def test_a_guest_cannot_write_outside_the_target(receive, here):
    outside = here / "outside"
    outside.mkdir()
    (outside / "victim").write_text("safe")
    before = describe_tree(outside)
    for name, members in escapes(outside).items():
        complaint = receive(tar_of(*members), here / name, 1).stderr
        assert "the archive" in complaint or "Is a directory" in complaint, name
        assert describe_tree(outside) == before, name

    members = symlink("f", outside / "victim"), hard_link("g", "f"), symlink("x", outside)
    receive(tar_of(*members, member("f", b"1"), member("g", b"2")), here / "first")
    assert [(here / "first" / name).read_text() for name in "fg"] == ["1", "2"]
    # The next copies meet the symlink that the first has left.
    receive(tar_of(member("victim", b"owned")), here / "first", 1)
    (here / "first/x").unlink()
    (here / "first/x").symlink_to(outside / "victim")
    receive(b"mine", here / "first", is_folder=False)
    assert (here / "first/x").read_text() == "mine"
    assert describe_tree(outside) == before


def test_a_guest_gives_no_special_mode_bits(receive, here):
    folder = member("d", type=tarfile.DIRTYPE, mode=0o7777)
    receive(tar_of(folder, member("d/f", mode=0o6777)), here / "tree")
    receive(b"", here / "file", is_folder=False)
    modes = {stat.S_IMODE((here / name).stat().st_mode) for name in ("tree/d", "tree/d/f", "file")}
    assert modes == {0o755}


def test_a_download_that_is_cut_off_leaves_the_old_file(receive, here):
    (here / "x").mkdir()
    (here / "x/f").write_text("old")
    part = tar_of(member("f", noise(4 * MIB)))[: 3 * MIB]
    assert "cut off" in receive(part, here / "x/f", 1, is_folder=False, missing=1).stderr
    assert "cut off" in receive(part, here, 1, missing=1).stderr
    assert "not a whole tar" in receive(part, here, 1).stderr
    assert (os.listdir(here / "x"), (here / "x/f").read_text()) == (["f"], "old")
