"""A sandbox's files through the native API, and archives and trees to try it with."""

import base64
import contextlib
import io
import os
import random
import stat
import tarfile

from support.wait import until

AWKWARD_NAMES = ["a b", 'it\'s "so"', "line\nbreak", "žluťoučký 日本", "e\u0301", "100%+&=?#", "-r"]


def encoded(data):
    return base64.b64encode(data).decode()


def noise(size):
    return random.randbytes(size)


class Files:
    """Each call must succeed, unless it is given the `status` of a refusal, which it returns."""

    def __init__(self, sandbox, api=None):
        self.sandbox = sandbox
        self.api = api or sandbox.api

    def _send(self, method, route, body=None, status=None, **options):
        path = f"{self.sandbox.path}/{route}"
        if status:
            return self.api.refused(status, method, path, body, **options)
        response = self.api.send(method, path, body, **options)
        assert response.is_success, f"{method} {route}: {response.text}"
        return response

    def call(self, verb, status=None, key=True, **body):
        answer = self._send("POST", f"files:{verb}", body, status, key=key)
        return answer if status else answer.content if verb == "read" else answer.json()

    def stat(self, path):
        return self.call("stat", path=path)["entry"]

    def write(self, path, data, **fields):
        return self.call("write", path=path, data_base64=encoded(data), **fields)

    def get(self, path, route="files", status=None, headers=None, **query):
        return self._send(
            "GET", route, None, status, params={"path": path} | query, headers=headers
        )

    def put(self, path, content, route="files", status=None, headers=None, **query):
        options = {"params": {"path": path} | query, "headers": headers, "content": content}
        answer = self._send("PUT", route, None, status, **options)
        return answer if status else answer.json()

    def read(self, path, **query):
        return self.get(path, **query).content

    @contextlib.contextmanager
    def stream(self, path, route="files"):
        """The pieces of a download, as they arrive."""
        url = f"{self.api.server.url}{self.sandbox.path}/{route}"
        headers = {"Authorization": f"Bearer {self.api.token}"}
        with self.api.server.http.stream("GET", url, params={"path": path}, headers=headers) as got:
            assert got.status_code == 200, got.read()
            yield got.iter_raw()

    def names_in(self, folder):
        """All of them. The API's own list leaves out the files of unfinished uploads."""
        return sorted(self.sandbox.sh(["ls", "-A", folder], user="root").splitlines())

    def wait_for_names(self, folder, count):
        until(lambda: len(self.names_in(folder)) == count, f"{count} names in {folder}")


def member(name, data=b"", **fields):
    info = tarfile.TarInfo(name)
    info.size = len(data)
    for field, value in fields.items():
        setattr(info, field, value)
    return info, data


def symlink(name, target):
    return member(name, type=tarfile.SYMTYPE, linkname=str(target))


def hard_link(name, target):
    return member(name, type=tarfile.LNKTYPE, linkname=str(target))


def tar_of(*members):
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w") as archive:
        for info, data in members:
            archive.addfile(info, io.BytesIO(data))
    return output.getvalue()


def escapes(outside):
    """Archives that aim at the folder `outside`, a sibling of their target with a file `victim`."""
    victim = f"{outside}/victim"
    return {
        "dots": [member("../outside/victim", b"owned")],
        "inner dots": [member("a/../../outside/victim", b"owned")],
        "absolute": [member(victim, b"owned")],
        "long name": [member("a/" * 80 + "../" * 81 + "outside/victim", b"owned")],
        "file below a symlink": [symlink("s", outside), member("s/victim", b"owned")],
        "relative symlink": [symlink("s", "../outside"), member("s/new/new", b"owned")],
        "link below a symlink": [symlink("s", outside), symlink("s/victim", "x")],
        "mode through a symlink": [symlink("s", outside), member("s", type=tarfile.DIRTYPE)],
        "symlink over a folder": [member("s/a"), symlink("s", outside), member("s/victim")],
        "twin of a symlink": [symlink("s", outside), hard_link("t", "s"), member("t/victim")],
        "absolute hard link": [hard_link("h", victim)],
        "hard link with dots": [hard_link("h", "../outside/victim")],
        "hard link through a symlink": [symlink("s", outside), hard_link("h", "s/victim")],
        "the folder as a symlink": [symlink(".", outside), member("victim", b"owned")],
        "device": [member("null", type=tarfile.CHRTYPE, devmajor=1, devminor=3)],
        "fifo": [member("pipe", type=tarfile.FIFOTYPE)],
    }


def plant_tree(root):
    """One of everything that a folder can carry."""
    deep = root / ("long" * 30) / ("longer" * 30)
    for made in deep, root / "empty", root / "locked":
        made.mkdir(parents=True)
    for name in [*AWKWARD_NAMES, os.fsdecode(b"caf\xe9"), "locked/inside", deep / "leaf"]:
        (root / name).write_bytes(noise(100))
    (root / "nothing").touch()
    (root / "large").write_bytes(noise(1_500_000))
    (root / "twin").hardlink_to(root / "large")
    (root / "link").symlink_to("a b")
    (root / "dangling").symlink_to("/no/such/" + "place" * 30)
    for name, mode in {"a b": 0o755, "nothing": 0o400, "empty": 0o700, "locked": 0o555}.items():
        (root / name).chmod(mode)
    for index, path in enumerate([root, *root.rglob("*")]):
        os.utime(path, (0, 1_000_000_000 + index), follow_symlinks=False)
    return root


def describe_tree(root):
    def describe(path):
        status = path.lstat()
        facts = stat.filemode(status.st_mode), int(status.st_mtime)
        if path.is_symlink():
            return *facts, os.readlink(path)
        return (*facts, status.st_nlink, path.read_bytes()) if path.is_file() else facts

    return {str(path.relative_to(root)): describe(path) for path in [root, *root.rglob("*")]}
