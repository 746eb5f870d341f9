"""A server whose changes to its files are traced, and which can be struck at any of them.

A step is a line such as "rename data/a data/b". Its verb is create, mkdir, write, sync, rename,
link or unlink. The product has no hook for this: disk_faults.c stands between it and libc.
"""

import contextlib
import fcntl
import os
import shutil
import signal
import struct
import subprocess
from pathlib import Path

from support.server import Server
from support.settings import PATIENCE

KILL, FILL = "kill", "fill"
PLAN = struct.Struct("iii1024s1024s1024s")


def compile_library(folder):
    library = folder / "disk_faults.so"
    source = Path(__file__).with_suffix(".c")
    flags = ["-shared", "-fPIC", "-U_FORTIFY_SOURCE", "-Wall", "-Werror"]
    subprocess.run(["cc", *flags, "-o", library, source], check=True)
    return library


class TracedServer(Server):
    def __init__(self, library, *arguments, **options):
        super().__init__(*arguments, **options)
        self.library = shutil.copy(library, self.folder)
        for name, content in ("trace", b""), ("plan", bytes(PLAN.size)):
            (self.folder / name).write_bytes(content)
            (self.folder / name).chmod(0o666)

    def spawn(self, *arguments, env=None, **options):
        if arguments[0] == "serve":
            env = {
                "LD_PRELOAD": self.library,
                "DISK_FAULTS_PROGRAM": str(self.binary),
                "DISK_FAULTS_ROOT": str(self.folder.resolve()),
                "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
            } | (env or {})
        return super().spawn(*arguments, env=env, **options)

    def steps(self):
        """All that it has done so far."""
        return (self.folder / "trace").read_text().split("\n")[:-1]

    @contextlib.contextmanager
    def _plan(self):
        with (self.folder / "plan").open("r+b", buffering=0) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield file

    def arm(self, fault, pattern, skip=0):
        """The fault comes in place of a step that matches, after `skip` such steps have passed."""
        with self._plan() as file:
            file.write(PLAN.pack({KILL: 1, FILL: 2}[fault], skip, 0, pattern.encode(), b"", b""))

    def struck(self):
        """The step at which the fault came, or nothing."""
        with self._plan() as file:
            return PLAN.unpack(file.read())[4].partition(b"\0")[0].decode()

    def disarm(self):
        """Frees the disk too. Returns struck()."""
        with self._plan() as file:
            file.write(bytes(struct.calcsize("iii")))
        return self.struck()

    def start_after_kill(self):
        assert self.process.wait(PATIENCE) == -signal.SIGKILL
        self.process = None
        self.start()
