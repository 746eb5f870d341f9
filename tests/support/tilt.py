"""Tilt, on the checkout's Tiltfile."""

import contextlib
import os
import subprocess

from support import host, settings
from support.daemon import CLUSTER_TOOLS


@contextlib.contextmanager
def tilt(folder, *arguments, binary=settings.BINARY, launcher=(), env=None):
    """Yields its process, which logs to `folder`/tilt.log, watches `binary` and compiles none."""
    ours = ("SANDLOT_", "TILT_", "XDG_")
    clean = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    given = {
        "PATH": f"{CLUSTER_TOOLS}:{os.environ['PATH']}",
        "HOME": str(folder),
        "KUBECONFIG": str(folder / "no-cluster"),
        "SANDLOT_BIN": str(binary),
        "SANDLOT_CACHE_DIR": str(settings.CACHE_DIR),
    }
    with (folder / "tilt.log").open("wb") as log:
        process = subprocess.Popen(
            [*launcher, CLUSTER_TOOLS / "tilt", *map(str, arguments)],
            cwd=settings.REPO,
            env=clean | given | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(settings.PATIENCE)
        finally:
            process.kill()
            for left in host.processes_using(folder):
                left.kill()


def rebuild(binary):
    """Replaces the binary, as a linker does, with one that works the same but has other bytes."""
    draft = binary.with_suffix(".draft")
    draft.write_bytes(binary.read_bytes() + b"\0")
    draft.chmod(0o755)
    draft.rename(binary)
