"""The host as the kernel shows it, whatever the server claims."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

import psutil


def is_alive(process):
    """An orphan stays a zombie on hosts whose init does not reap."""
    try:
        if not process.is_running():
            return False
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    except psutil.NoSuchProcess:
        return False


def processes_using(folder):
    """Other processes that hold a descriptor on anything in `folder`."""
    users = []
    for process in psutil.process_iter():
        with contextlib.suppress(OSError):
            links = map(os.readlink, Path(f"/proc/{process.pid}/fd").iterdir())
            if process.pid != os.getpid() and any(to.startswith(f"{folder}/") for to in links):
                users.append(process)
    return users


def status_of(process):
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def cgroup_of(process):
    """The process's cgroup v2 folder, or None on a host that has none."""
    lines = Path(f"/proc/{process.pid}/cgroup").read_text().splitlines()
    paths = [line.removeprefix("0::/") for line in lines if line.startswith("0::")]
    mounts = [m.mountpoint for m in psutil.disk_partitions(all=True) if m.fstype == "cgroup2"]
    return Path(mounts[0], paths[0]) if paths and mounts else None


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def checksums_of(folder):
    """Sizes and CRCs, which take a fraction of a hash's time over gigabytes."""
    return {path: subprocess.check_output(["cksum", path]) for path in files_in(folder)}


def copy_tree(source, target, owner=None):
    """Links the files where it can. Another owner needs real copies."""
    link = ["cp", "--archive", "--link", source, target]
    if not owner and subprocess.run(link, capture_output=True).returncode == 0:
        return
    shutil.rmtree(target, ignore_errors=True)
    subprocess.run(["cp", "--archive", "--reflink=auto", source, target], check=True)
    if owner:
        subprocess.run(["chown", "--recursive", f"{owner}:", target], check=True)
