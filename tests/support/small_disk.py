"""A server whose disk a test can fill."""

import contextlib
import os
import pwd
import subprocess
from pathlib import Path

import pytest


@contextlib.contextmanager
def on_a_small_disk(server):
    """Starts it with a tmpfs for a data folder, in a mount namespace of its own."""
    server.data_dir.mkdir()
    owner = pwd.getpwnam(server.user).pw_uid if server.user else 0
    mount = f'mount -t tmpfs -o size=8G,mode=700,uid={owner} tmpfs "$0" && echo mounted && cat'
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    command = ["unshare", *as_root, "--mount", "sh", "-c", mount, server.data_dir]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this host gives the tests no mount namespace")
        user_namespace = ["--user", "--preserve-credentials"] if as_root else []
        server.launcher = ["nsenter", f"--target={holder.pid}", "--mount", *user_namespace]
        server.root = Path(f"/proc/{holder.pid}/root")
        yield server.start()


def resize_disk(server, size):
    remount = ["mount", "--options-mode=ignore", "-o", f"remount,size={size}", server.data_dir]
    subprocess.run([*server.launcher, *remount], check=True)
