"""Files, watchers and signed URLs, through the published Python SDK."""

import asyncio
import hashlib
import io
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest
from e2b import (
    AsyncSandbox,
    AuthenticationException,
    FileNotFoundException,
    FilesystemEventType,
    FileType,
    InvalidArgumentException,
    NotEnoughSpaceException,
    Sandbox,
    SandboxException,
)
from support.api import unique
from support.envd import sh
from support.settings import MIB

ODD_NAMES = ["a b", 'say "hi"', "it's", "two\nlines", "naïve 文件", "a\\b", "50%+1&x=y#", "-rf;$x"]
WAYS_TO_WRITE = {"multipart": {}, "octets": {"use_octet_stream": True}, "gzip": {"gzip": True}}


@pytest.fixture
def files(e2b_shared):
    return e2b_shared.files


@pytest.fixture
def folder(files):
    path = f"/home/user/{unique()}"
    files.make_dir(path)
    return path


def names_in(files, folder):
    return [entry.name for entry in files.list(folder)]


@pytest.mark.parametrize("options", WAYS_TO_WRITE.values(), ids=WAYS_TO_WRITE)
@pytest.mark.parametrize("size", [0, 5, MIB + 1])
def test_bytes_round_trip(files, folder, options, size):
    content = random.randbytes(size)
    written = files.write(f"{folder}/new/file", content, **options)
    assert (written.name, written.path) == ("file", f"{folder}/new/file")
    assert files.read(written.path, "bytes") == content
    assert files.read(written.path, "bytes", gzip=True) == content


@pytest.mark.parametrize("options", WAYS_TO_WRITE.values(), ids=WAYS_TO_WRITE)
def test_odd_names_round_trip(files, folder, options):
    paths = [f"{folder}/{name}" for name in ODD_NAMES]
    written = files.write_files([{"path": path, "data": path} for path in paths], **options)
    assert [each.path for each in written] == paths
    assert names_in(files, folder) == sorted(ODD_NAMES)
    assert [files.read(path) for path in paths] == paths


def test_files_that_misstate_their_size(files):
    assert files.read("/proc/version").startswith("Linux version")
    assert files.read("/sys/class/net/lo/mtu") == "65536\n"
    symbols = files.read("/proc/kallsyms")
    assert len(symbols) > MIB
    assert symbols.endswith("\n")
    files.write("/proc/sys/kernel/domainname", "written")
    assert files.read("/proc/sys/kernel/domainname") == "written\n"


def test_the_user_decides_the_home_and_the_owner(files):
    name = unique()
    assert files.write(name, "mine").path == f"/home/user/{name}"
    assert files.write(f"~/{name}", "root's", user="root").path == f"/root/{name}"
    assert files.read(f"/root/{name}") == "root's"
    info = files.get_info(name)
    assert (info.owner, info.group, info.size, info.type) == ("user", "user", 4, FileType.FILE)
    assert (info.mode, info.permissions) == (0o644, "-rw-r--r--")
    assert abs(info.modified_time.timestamp() - time.time()) < 60
    assert files.get_info(name, user="root").owner == "root"
    for call in (files.read, files.get_info, lambda path, user: files.write(path, "", user=user)):
        with pytest.raises(AuthenticationException, match="invalid username: 'stranger'"):
            call(name, user="stranger")


def test_folders_are_made_listed_moved_and_removed(files, folder):
    assert files.make_dir(f"{folder}/a/b")
    assert not files.make_dir(f"{folder}/a/b")
    files.write(f"{folder}/z", "")
    assert files.rename(f"{folder}/z", f"{folder}/c/d/z").path == f"{folder}/c/d/z"
    assert names_in(files, folder) == ["a", "c"]
    below = [entry.path.removeprefix(folder) for entry in files.list(folder, depth=3)]
    assert below == ["/a", "/a/b", "/c", "/c/d", "/c/d/z"]
    assert not files.exists(f"{folder}/c/d/z/below-a-file")
    files.remove(folder)
    files.remove(folder)
    assert not files.exists(folder)


def test_links_are_described(e2b_shared, files, folder):
    sh(e2b_shared, "mkdir real; ln -s real link; ln -s gone loose", cwd=folder)
    link, loose, _ = files.list(folder)
    assert (link.type, link.symlink_target_type) == (FileType.SYMLINK, FileType.DIR)
    assert (link.symlink_target, link.permissions) == (f"{folder}/real", "Lrwxrwxrwx")
    assert (loose.type, loose.symlink_target_type) == (FileType.SYMLINK, None)


def test_wrong_paths_are_refused(files, folder):
    file = files.write(f"{folder}/file", "").path
    for call in (files.read, files.get_info, files.list, files.watch_dir):
        with pytest.raises(FileNotFoundException, match="missing"):
            call(f"{folder}/missing")
    with pytest.raises(FileNotFoundException):
        files.rename(f"{folder}/missing", file)
    for call, path in [
        (files.list, file),
        (files.make_dir, file),
        (files.watch_dir, file),
        (files.read, folder),
        (files.read, "/dev/zero"),
        (files.remove, ""),
        (lambda path: files.write(path, bytes(8 * MIB)), folder),
    ]:
        with pytest.raises(InvalidArgumentException):
            call(path)
    assert files.exists(file)


def test_metadata_is_kept_and_replaced(files, folder):
    path = f"{folder}/file"
    assert files.write(path, "1", metadata={"Kind": "a b"}).metadata == {"kind": "a b"}
    assert files.list(folder)[0].metadata == {"kind": "a b"}
    files.write(path, io.BytesIO(b"2"), metadata={"other": "c"})
    with pytest.raises(InvalidArgumentException, match="4096"):
        files.write(path, "3", metadata={"large": "x" * 5000})
    assert (files.read(path), files.get_info(path).metadata) == ("2", {"other": "c"})


def test_a_full_disk_leaves_the_old_file(e2b_shared, files, folder):
    sh(e2b_shared, f"mount -t tmpfs -o size=1m small {folder}", user="root")
    files.write(f"{folder}/file", "old")
    for options in WAYS_TO_WRITE.values():
        with pytest.raises(NotEnoughSpaceException):
            files.write(f"{folder}/file", bytes(32 * MIB), **options)
    assert sh(e2b_shared, "ls -A; cat file", cwd=folder) == "file\nold"


def test_a_polled_watcher(files, folder):
    watcher = files.watch_dir(folder, recursive=True, include_entry=True)
    files.make_dir(f"{folder}/sub")
    made = watcher.get_new_events()[0]
    assert (made.name, made.type) == ("sub", FilesystemEventType.CREATE)
    assert made.entry.type == FileType.DIR
    files.write(f"{folder}/sub/a", "1")
    files.rename(f"{folder}/sub/a", f"{folder}/b")
    files.remove(f"{folder}/b")
    assert [f"{event.type.value} {event.name}" for event in watcher.get_new_events()] == [
        *("create sub/a", "chmod sub/a", "write sub/a"),
        *("rename sub/a", "create b", "remove b"),
    ]
    assert watcher.get_new_events() == []
    watcher.stop()
    with pytest.raises(SandboxException, match="watcher"):
        watcher.stop()


def test_the_async_client(e2b_shared, folder):
    async def scenario():
        files = (await AsyncSandbox.connect(e2b_shared.sandbox_id)).files
        events = asyncio.Queue()
        watcher = await files.watch_dir(folder, on_event=events.put_nowait)
        paths = [f"{folder}/{number}" for number in range(20)]
        await asyncio.gather(*(files.write(path, path) for path in paths))
        assert await asyncio.gather(*map(files.read, paths)) == paths
        await files.write(f"{folder}/streamed", io.BytesIO(bytes(MIB)), gzip=True)
        stream = await files.read(f"{folder}/streamed", "stream")
        assert sum([len(chunk) async for chunk in stream]) == MIB
        await files.remove(paths[0])
        while (event := await events.get()).type != FilesystemEventType.REMOVE:
            pass
        assert event.name == "0"
        await watcher.stop()

    asyncio.run(scenario())


def test_signed_urls_need_no_header(server, e2b_shared, files, folder):
    path = f"{folder}/naïve + odd"
    upload = e2b_shared.upload_url(path, use_signature_expiration=600)
    assert server.http.post(upload, files={"file": b"content"}).json()[0]["path"] == path
    download = e2b_shared.download_url(path, "root")
    assert server.http.get(download).content == b"content"
    by_filename = server.http.post(e2b_shared.upload_url(""), files={"file": (f"{folder}/b", b"2")})
    assert by_filename.status_code == 200
    assert files.read(f"{folder}/b") == "2"

    expired = server.http.get(e2b_shared.download_url(path, use_signature_expiration=-10))
    assert expired.json() == {"code": 401, "message": "signature is already expired"}
    for misuse in (
        server.http.get(upload),
        server.http.post(download, files={"file": b"overwritten"}),
        server.http.get(download.replace("odd", "other")),
        server.http.get(download.replace("=root", "=user")),
    ):
        assert misuse.json() == {"code": 401, "message": "invalid signature"}


def test_a_pause_in_the_middle_of_transfers(e2b_sandbox):
    files = e2b_sandbox.files
    files.write("kept", "old")
    sh(e2b_sandbox, "truncate -s 1G sparse")
    watcher = files.watch_dir("/home/user")
    download = files.read("sparse", "stream")
    next(download)

    def interrupted():
        for number in range(32):
            if number == 16:
                e2b_sandbox.pause()
            yield bytes(MIB)

    with pytest.raises(SandboxException, match=r"was not found|end of life"):
        files.write("kept", interrupted())
    with pytest.raises(httpx.TransportError):
        for _ in download:
            pass
    e2b_sandbox.connect()
    assert files.read("kept") == "old"
    assert names_in(files, "/home/user")[-2:] == ["kept", "sparse"]
    files.write("kept", "new")
    assert files.read("kept") == "new"
    assert [event.name for event in watcher.get_new_events()] == ["kept"]


class Pattern(io.RawIOBase):
    """A file whose every MiB differs, and that is nowhere kept."""

    def __init__(self, mebibytes):
        self.digest = hashlib.md5()
        filler = random.randbytes(MIB - 4)
        self._blocks = (number.to_bytes(4) + filler for number in range(mebibytes))
        self._block = io.BytesIO()

    def read(self, size):
        if not (piece := self._block.read(size)):
            self._block = io.BytesIO(next(self._blocks, b""))
            piece = self._block.read(size)
        self.digest.update(piece)
        return piece


@pytest.mark.timeout(3600)
def test_a_large_file_passes_in_flat_memory(make_server, point_e2b_at):
    mebibytes = 2048 if os.environ.get("SANDLOT_TEST_LARGE") else 64
    # A server that has never held a large body, whose heap could hide the growth.
    server = make_server().start()
    point_e2b_at(server)
    files = Sandbox.create(timeout=3600).files
    files.read(files.write("warm-up", bytes(4 * MIB)).path)

    def round_trip(octets):
        source, copy = Pattern(mebibytes), hashlib.md5()
        files.write("large", source, use_octet_stream=octets)
        for chunk in files.read("large", "stream"):
            copy.update(chunk)
        assert files.get_info("large").size == mebibytes * MIB
        assert copy.digest() == source.digest.digest()
        files.remove("large")

    memory_info = psutil.Process(server.process.pid).memory_info
    peak = before = memory_info().rss
    with ThreadPoolExecutor(1) as pool:
        trips = [pool.submit(round_trip, octets) for octets in (True, False)]
        while not trips[-1].done():
            peak = max(peak, memory_info().rss)
            time.sleep(0.02)
    for trip in trips:
        trip.result()
    print(f"{mebibytes} MiB, twice: the server grew by {(peak - before) / MIB:.1f} MiB")
    if not server.is_sanitized():
        assert peak - before < 16 * MIB
