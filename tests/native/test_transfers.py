"""Streamed files and archives."""

import contextlib
import gzip
import hashlib
import io
import os
import subprocess
import tarfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest
from support import host
from support.api import unique
from support.files import (
    Files,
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

LARGE_MIB = 2048 if os.environ.get("SANDLOT_TEST_LARGE") == "1" else 128


class GaveUpError(Exception):
    pass


def test_a_file_goes_in_and_out(files, folder):
    path = f"{folder}/made/for/it"
    for size in 0, 1, 128 * 1024, 128 * 1024 + 1, 3 * MIB:
        data = noise(size)
        assert files.put(path, data) == {"bytes_written": size}
        got = files.get(path)
        assert (got.content, got.headers["content-length"]) == (data, str(size))
    assert got.headers["x-content-type-options"] == "nosniff"
    head = files.api.send("HEAD", f"{files.sandbox.path}/files", params={"path": path})
    assert head.headers["content-length"] == str(3 * MIB)
    assert files.stat(path)["mode"] == 0o644
    files.put(path, iter([b"#!/bin/sh\n", b"echo first"]), mode="755")
    files.put(path, b"#!/bin/sh\necho second")
    assert files.sandbox.sh([path]) == "second"


def test_files_under_proc_and_sys_have_their_real_length(shared, files):
    assert files.read("/proc/version").decode().strip() == shared.sh(["cat", "/proc/version"])
    assert files.read("/sys/class/net/lo/mtu") == b"65536\n"
    symbols = files.read("/proc/kallsyms")
    assert (len(symbols) > MIB, symbols[-1:]) == (True, b"\n")
    files.put("/proc/sys/kernel/domainname", b"round.trip\n", user="root")
    assert files.read("/proc/sys/kernel/domainname") == b"round.trip\n"
    content = files.read("/proc/sys/kernel/random", route="archive")
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        assert archive.extractfile("boot_id").read() == files.read(
            "/proc/sys/kernel/random/boot_id"
        )


def test_ranges(files, folder):
    path, data = f"{folder}/f", noise(MIB)
    files.put(path, data)
    spans = {"0-0": (0, 1), "5-300000": (5, 300001), "9-": (9, MIB), "-7": (MIB - 7, MIB)}
    spans |= {"-99999999": (0, MIB), f"{MIB - 1}-99999999": (MIB - 1, MIB)}
    for asked, (start, end) in spans.items():
        got = files.get(path, headers={"Range": f"bytes={asked}"})
        assert (got.status_code, got.content) == (206, data[start:end])
        assert got.headers["content-range"] == f"bytes {start}-{end - 1}/{MIB}"
    for asked in f"{MIB}-", "-0":
        files.get(path, status=416, headers={"Range": f"bytes={asked}"})
    ignored = [{"Range": text} for text in ("bytes=0-1,5-6", "bytes=9-1", "bytes=-", "lines=1-2")]
    for headers in [*ignored, {"Range": "bytes=1-", "If-Range": '"old"'}]:
        got = files.get(path, headers=headers)
        assert (got.status_code, got.content) == (200, data)


def test_a_bad_transfer_is_refused_and_changes_nothing(files, folder):
    path = f"{folder}/f"
    files.put(path, b"old")
    for route in "files", "archive":
        assert files.get("", route, 400).details["field"] == "path"
        assert files.get(f"{folder}/missing", route, 404).details["resource"] == "path"
        assert files.get(folder, route, 400, user="nobody-here").details["field"] == "user"
        files.put(path, b"new", route, 415, {"Content-Encoding": "br"})
    files.get(folder, status=400)
    files.get(path, "archive", 400)
    files.put(folder, b"new", status=400)
    files.put(f"{folder}/new/", b"new", status=400)
    files.put(path, tar_of(member("a")), "archive", 400)
    files.put(path, b"new", status=400, headers={"Content-Range": "bytes 0-2/9"})
    for mode in "rwx", "999", "", "420000":
        assert files.put(path, b"new", status=400, mode=mode).details["field"] == "mode"
    assert (files.read(path), files.names_in(folder)) == (b"old", ["f"])


@pytest.mark.parametrize("route", ["files", "archive"])
def test_an_upload_that_is_cut_off_leaves_the_old_file(files, folder, route):
    files.put(f"{folder}/f", b"old")

    def body():
        yield tar_of(member("f", bytes(8 * MIB)))[: 3 * MIB]
        files.wait_for_names(folder, 2)
        raise GaveUpError

    with pytest.raises(GaveUpError):
        files.put(folder if route == "archive" else f"{folder}/f", body(), route)
    files.wait_for_names(folder, 1)
    assert files.read(f"{folder}/f") == b"old"


def test_a_full_disk_leaves_the_old_file(shared, files, folder):
    path, data = f"{folder}/f", noise(6 * MIB)
    shared.sh(["mount", "-t", "tmpfs", "-o", "size=2m", "small", folder], user="root")
    try:
        files.put(path, b"old")
        for refusal in (
            files.put(path, data, status=412),
            files.put(folder, tar_of(member("f", data)), "archive", 412),
            files.write(path, data, status=412),
            files.write(path, data, append=True, status=412),
        ):
            assert "No space left" in refusal.message
        assert (files.read(path), files.names_in(folder)) == (b"old", ["f"])
        files.put(path, data[:MIB])
    finally:
        shared.sh(["umount", "--lazy", folder], user="root")


@pytest.mark.parametrize("options", ["--format=gnu", "--format=pax --gzip"])
def test_a_folder_goes_in_and_out(files, folder, tmp_path, options):
    tree = plant_tree(tmp_path / "tree")
    archive = subprocess.check_output(["tar", "-c", *options.split(), "-C", tree, "."])
    counts = files.put(f"{folder}/new/tree", archive, "archive")
    assert counts == {"files_written": 15, "bytes_written": 1_501_000}
    assert files.stat(f"{folder}/new/tree/twin")["link_count"] == 2
    back = tmp_path / "back"
    back.mkdir()
    content = files.read(f"{folder}/new/tree", route="archive")
    unpacked = subprocess.run(["tar", "-xp", "-C", back], input=content, capture_output=True)
    assert (unpacked.returncode, unpacked.stderr) == (0, b"")
    assert describe_tree(back) == describe_tree(tree)
    assert files.put(f"{folder}/new/tree", archive, "archive") == counts


def test_many_small_files_and_a_sparse_one(shared, files, folder, tmp_path):
    contents = {f"d{n % 20}/e{n % 3}/{n}": noise(n) for n in range(500)}
    files.put(folder, tar_of(*(member(*item) for item in contents.items())), "archive")
    with (tmp_path / "sparse").open("wb") as sparse:
        os.pwrite(sparse.fileno(), b"middle", MIB)
        sparse.truncate(3 * MIB)
    files.put(folder, subprocess.check_output(["tar", "-cS", "-C", tmp_path, "sparse"]), "archive")
    contents["sparse"] = (tmp_path / "sparse").read_bytes()
    shared.sh(["mkfifo", f"{folder}/left-out"])
    with tarfile.open(fileobj=io.BytesIO(files.read(folder, route="archive"))) as archive:
        assert {m.name: archive.extractfile(m).read() for m in archive if not m.isdir()} == contents


def test_no_entry_leaves_the_folder(shared, files, folder):
    outside = f"{folder}/outside"
    files.put(f"{outside}/victim", b"safe")
    before = files.stat(outside), files.call("list", path=outside)
    for name, members in escapes(outside).items():
        assert files.put(f"{folder}/{name}", tar_of(*members), "archive", 400), name

    shared.sh(f"mkdir there; ln -s {outside} there/s; ln -s {outside}/victim there/f", cwd=folder)
    files.put(f"{folder}/there", tar_of(member("s/victim", b"owned")), "archive", 400)
    files.put(f"{folder}/there", tar_of(member("f", b"mine")), "archive")
    members = symlink("f", f"{outside}/victim"), hard_link("g", "f")
    files.put(f"{folder}/new", tar_of(*members, member("f", b"1"), member("g", b"2")), "archive")
    read = [files.read(f"{folder}/{name}") for name in ("there/f", "new/f", "new/g")]
    assert read == [b"mine", b"1", b"2"]
    assert (files.stat(outside), files.call("list", path=outside)) == before


def test_a_damaged_archive_is_refused(files, folder):
    files.put(f"{folder}/f", b"old")
    whole = tar_of(member("f", noise(300_000)))
    packed = gzip.compress(whole)
    wrong_checksum = packed[:-8] + bytes(4) + packed[-4:]
    huge_header = tar_of(member("f", pax_headers={"comment": "x" * 3 * MIB}))
    for body in b"", noise(5000), whole[:200_000], packed[:-20], wrong_checksum, huge_header:
        files.put(folder, body, "archive", 400)
    assert (files.read(f"{folder}/f"), files.names_in(folder)) == (b"old", ["f"])
    files.put(folder, gzip.compress(whole[:999]) + gzip.compress(whole[999:]), "archive")
    assert files.stat(f"{folder}/f")["size_bytes"] == 300_000


def test_a_download_that_fails_midway_is_cut(shared, files, folder):
    shared.sh("touch z; chmod 0 z", cwd=folder)
    assert "/z" in files.get(folder, "archive", 403).message
    shared.sh("truncate -s 1M a", cwd=folder)
    with pytest.raises(httpx.TransportError):
        files.get(folder, "archive")
    for path, route in (f"{folder}/a", "files"), (folder, "archive"):
        shared.sh("rm -f z; truncate -s 1G a", cwd=folder)
        with files.stream(path, route) as pieces:
            shared.sh("truncate -s 0 a", cwd=folder)
            with pytest.raises(httpx.TransportError):
                list(pieces)


def test_stalled_uploads_hold_no_thread(files, folder):
    count = 40  # More than the server has threads for blocking work.
    archive = gzip.compress(tar_of(member("f", noise(200_000))))
    stalled, released = threading.Barrier(count + 1), threading.Event()

    def body():
        yield archive[:100_000]
        stalled.wait(PATIENCE)
        released.wait(PATIENCE)
        yield archive[100_000:]

    with ThreadPoolExecutor(count) as pool:
        uploads = [pool.submit(files.put, f"{folder}/{n}", body(), "archive") for n in range(count)]
        stalled.wait(PATIENCE)
        files.write(f"{folder}/other", b"unhindered")
        released.set()
        assert {upload.result()["bytes_written"] for upload in uploads} == {200_000}


def test_a_suspend_in_the_middle_of_transfers_leaves_the_sandbox_usable(sandbox):
    files, data = Files(sandbox), noise(4 * MIB)
    archive = tar_of(member("b", data))
    for name in "in/a", "in/b":
        files.put(name, b"old")
    sandbox.sh("mkdir out; truncate -s 1G out/big")
    suspended = threading.Event()

    def halting(content):
        yield content[: 2 * MIB]
        suspended.wait(PATIENCE)
        yield content[2 * MIB :]

    with ThreadPoolExecutor() as pool, contextlib.ExitStack() as streams:
        uploads = [
            pool.submit(files.put, "in/a", halting(data), status=409),
            pool.submit(files.put, "in", halting(archive), "archive", 409),
        ]
        streams.callback(suspended.set)
        downloads = [
            streams.enter_context(files.stream(*place))
            for place in (("out/big", "files"), ("out", "archive"))
        ]
        files.wait_for_names("/home/user/in", 4)
        sandbox.act("suspend")
        suspended.set()
        assert {upload.result().details["reason"] for upload in uploads} == {"sandbox_not_running"}
        for pieces in downloads:
            with pytest.raises(httpx.TransportError):
                list(pieces)
    sandbox.act("wake")
    assert sandbox.sh("cat in/a in/b") == "oldold"
    files.put("in/a", data)
    files.put("in", archive, "archive")
    assert files.read("in/a") == data == files.read("in/b")


def test_an_append_that_meets_a_suspend_is_finished_by_its_repeat(sandbox):
    files, data, key = Files(sandbox), noise(16 * MIB), unique()
    files.put("log", b"old")
    with ThreadPoolExecutor() as pool:
        first = pool.submit(files.write, "log", data, append=True, key=key)
        until(lambda: files.stat("log")["size_bytes"] > 3, "the append to begin")
        sandbox.act("suspend")
        # On a fast host it may have ended already.
        assert first.exception() is None or "sandbox_not_running" in str(first.exception())
    sandbox.act("wake")
    files.write("log", data, append=True, key=key)
    assert files.read("log") == b"old" + data


@pytest.mark.timeout(4 * PATIENCE * LARGE_MIB / 128)
def test_a_large_file_goes_in_and_out_in_flat_memory(make_server):
    # A server that has never held a large answer, whose heap could hide the growth.
    server = make_server().start()
    files = Files(server.api.create())
    files.put("large", noise(4 * MIB))
    files.read("large")
    process = psutil.Process(server.process.pid)
    with open(f"/proc/{process.pid}/clear_refs", "w") as peak_reset:
        peak_reset.write("5")
    before = process.memory_info().rss
    sent, received, filler = hashlib.sha256(), hashlib.sha256(), noise(MIB - 4)

    def blocks():
        for number in range(LARGE_MIB):
            sent.update(block := number.to_bytes(4, "big") + filler)
            yield block

    start = time.monotonic()
    assert files.put("large", blocks()) == {"bytes_written": LARGE_MIB * MIB}
    middle = time.monotonic()
    with files.stream("large") as pieces:
        for piece in pieces:
            received.update(piece)
    peak = int(host.status_of(process)["VmHWM"].removesuffix(" kB")) * 1024
    print(
        f"{LARGE_MIB} MiB: {middle - start:.1f} s in, {time.monotonic() - middle:.1f} s out;",
        f"the server had {before / MIB:.1f} MiB before, and {peak / MIB:.1f} MiB at its peak",
    )
    assert received.hexdigest() == sent.hexdigest()
    if not server.is_sanitized():
        assert peak - before < 16 * MIB
