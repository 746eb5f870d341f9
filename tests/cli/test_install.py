"""`sandlot install firecracker`, against a mirror on loopback."""

import hashlib
import io
import os
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

ARCHIVE = "/v1.16.1/firecracker-v1.16.1-x86_64.tgz"
DIRECT = {"no_proxy": "*"}


class Mirror(BaseHTTPRequestHandler):
    """Like the real site, it redirects to where the files are. It also acts as a proxy."""

    def do_GET(self):
        self.server.requests.append(self.path)
        path = urlsplit(self.path).path
        content = self.server.files.get(path.removeprefix("/store"))
        moved = not path.startswith("/store")
        self.send_response_only(302 if moved else 404 if content is None else 200)
        self.send_header("Location", f"/store{path}")
        self.end_headers()
        self.wfile.write(b"" if moved else content or b"")


def publish(mirror, programs=("firecracker", "jailer")):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name in [f"{p}-v1.16.1-x86_64{end}" for p in programs for end in (".debug", "")]:
            member = tarfile.TarInfo(f"release-v1.16.1-x86_64/{name}")
            member.size = len(name)
            archive.addfile(member, io.BytesIO(name.encode()))
    digest = hashlib.sha256(packed.getvalue()).hexdigest()
    mirror.files = {
        ARCHIVE: packed.getvalue(),
        f"{ARCHIVE}.sha256.txt": f"{digest}  firecracker-v1.16.1-x86_64.tgz\n".encode(),
    }
    return digest


@pytest.fixture
def mirror():
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.url, server.requests = f"http://127.0.0.1:{server.server_port}/", []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def idle(make_server):
    return make_server()


def install(idle, url, status=0, env=DIRECT):
    return idle.cli("install", "firecracker", "--base-url", url, status=status, env=env)


def test_it_installs_both_programs_and_says_what_it_checked(idle, mirror):
    digest = publish(mirror)
    for _ in "new", "again":
        stdout = install(idle, mirror.url).stdout
    assert digest in stdout
    assert "not a forged release" in stdout
    programs = sorted((idle.data_dir / "bin").iterdir())
    assert [(path.name, path.read_text(), os.access(path, os.X_OK)) for path in programs] == [
        ("firecracker", "firecracker-v1.16.1-x86_64", True),
        ("jailer", "jailer-v1.16.1-x86_64", True),
    ]


def test_it_goes_through_a_proxy(idle, mirror):
    publish(mirror)
    nobody_listens = "http://127.0.0.1:1"
    proxied = {"http_proxy": mirror.url, "no_proxy": "", "NO_PROXY": ""}
    install(idle, nobody_listens, env=proxied)
    assert f"{nobody_listens}{ARCHIVE}" in mirror.requests


@pytest.mark.parametrize("fault", ["damaged", "no checksum", "empty checksum", "no jailer"])
def test_a_bad_release_installs_nothing(idle, mirror, fault):
    publish(mirror, ["firecracker"] if fault == "no jailer" else ["firecracker", "jailer"])
    if fault == "damaged":
        mirror.files[ARCHIVE] += b"\0"
    elif fault.endswith("checksum"):
        mirror.files[f"{ARCHIVE}.sha256.txt"] = None if fault == "no checksum" else b""
    cause = {"no checksum": "404", "no jailer": "no readable jailer"}.get(fault, "SHA-256")
    assert cause in install(idle, mirror.url, status=1).stderr
    assert not (idle.data_dir / "bin").exists()


def test_it_installs_nothing_else(idle, mirror):
    assert "firecracker" in idle.cli("install", "qemu", "--base-url", mirror.url, status=2).stderr
    assert mirror.requests == []
