"""What the server and its VMMs may do to the host, and what a poor host does to them."""

import ctypes
import fcntl
import os
import pwd
import shutil
import subprocess
from pathlib import Path

import psutil
import pytest
from support import host, settings
from support.settings import MIB
from support.small_disk import resize_disk

qemu_only = pytest.mark.skipif(settings.VMM != "qemu", reason="describes QEMU's confinement")


def has_user_namespaces():
    return subprocess.run(["unshare", "--user", "true"], capture_output=True).returncode == 0


def has_landlock():
    landlock_create_ruleset, ask_for_version = 444, 1
    return ctypes.CDLL(None).syscall(landlock_create_ruleset, None, 0, ask_for_version) > 0


def namespace(pid, kind):
    return os.readlink(f"/proc/{pid}/ns/{kind}")


def guest_memory_mapping(vmm):
    """The permissions and inode of the mapping that is the guest's 512 MiB of RAM."""
    for line in Path(f"/proc/{vmm.pid}/maps").read_text().splitlines():
        addresses, permissions, _, _, inode, *_ = line.split()
        start, end = (int(address, 16) for address in addresses.split("-"))
        if end - start == 512 * MIB and inode != "0":
            return permissions, int(inode)
    raise AssertionError("the guest's memory is not mapped from a file")


def can_write_through(descriptor):
    # The link's own mode shows how the descriptor was opened.
    if not descriptor.lstat().st_mode & 0o200:
        return False
    if not os.readlink(descriptor).startswith("/memfd:"):
        return True
    with descriptor.open("rb") as file:
        future_write = 0x10
        return not fcntl.fcntl(file, fcntl.F_GET_SEALS) & (fcntl.F_SEAL_WRITE | future_write)


def assert_confined(server, sandbox):
    vmm = server.vmm_of(sandbox)
    status = host.status_of(vmm)
    assert (status["Seccomp"], status["NoNewPrivs"], int(status["CapEff"], 16)) == ("2", "1", 0)
    permissions, memory_inode = guest_memory_mapping(vmm)
    assert permissions.endswith("p")
    shared_inodes = {memory_inode} | {
        p.stat().st_ino for p in host.files_in(server.data_dir / "blobs")
    }
    for descriptor in Path(f"/proc/{vmm.pid}/fd").iterdir():
        target = os.readlink(descriptor)
        assert "sandlot.db" not in target
        if descriptor.is_file() and descriptor.stat().st_ino in shared_inodes:
            assert not can_write_through(descriptor), f"{target} is open for writing"
    assert vmm.net_connections("inet") == []
    return vmm


@qemu_only
@pytest.mark.skipif(not has_user_namespaces(), reason="this host has no user namespaces")
def test_qemu_sees_no_network_and_none_of_the_servers_files(server, sandbox, shared):
    for _ in "created", "woken":
        vmm = assert_confined(server, sandbox)
        for kind in "user", "mnt", "net", "ipc":
            assert namespace(vmm.pid, kind) != namespace(server.process.pid, kind)
        interfaces = Path(f"/proc/{vmm.pid}/net/dev").read_text()
        assert not any(f" {name}:" in interfaces for name in psutil.net_if_addrs() if name != "lo")
        for secret in server.data_dir / "sandlot.db", server.folder_of(shared), Path("/etc/shadow"):
            assert not Path(f"/proc/{vmm.pid}/root{secret}").exists()
        sandbox.act("suspend", "wake")


@qemu_only
@pytest.mark.skipif(not has_landlock(), reason="this host's kernel has no Landlock")
def test_qemu_under_landlock(make_server):
    server = make_server('[vmm]\nconfinement = "landlock"\n').start()
    sandbox = server.api.create()
    sandbox.sh("echo kept >/dev/shm/note")
    vmm = assert_confined(server, sandbox)
    assert namespace(vmm.pid, "mnt") == namespace(server.process.pid, "mnt")
    sandbox.act("suspend", "wake")
    assert_confined(server, sandbox)
    assert sandbox.sh("cat /dev/shm/note") == "kept"


def test_the_guest_has_no_network_card(shared):
    assert shared.sh("find /sys/class/net/*/ -maxdepth 1 -name device") == ""


def test_sandboxes_change_neither_the_blobs_nor_each_other(make_server):
    server = make_server().start()
    create = server.api.create
    blobs = server.data_dir / "blobs"
    before = host.checksums_of(blobs)
    assert before
    assert all(path.stat().st_mode & 0o222 == 0 for path in before)
    vandal = create()
    vandal.sh("head -c 64M /dev/zero | tr '\\0' x >/dev/shm/x; rm /usr/bin/git; sync", user="root")
    vandal.act("suspend", "wake")
    vandal.sh(
        "for disk in /dev/vd?; do dd if=/dev/zero of=$disk bs=4k count=9 oflag=direct; done; :",
        user="root",
    )
    vandal.delete()
    after = host.checksums_of(blobs)
    assert {path: after.get(path) for path in before} == before
    create().sh("test -x /usr/bin/git && test ! -e /dev/shm/x")


@pytest.mark.skipif(os.geteuid() != 0, reason="the whole run already has no privileges")
def test_the_server_needs_no_privileges(make_server):
    user = settings.USER or "nobody"
    server = make_server(user=user).start()
    sandbox = server.api.create()
    sandbox.sh("echo kept >/dev/shm/note")
    assert server.vmm_of(sandbox).uids().real == pwd.getpwnam(user).pw_uid
    server.crash_and_restart()
    sandbox.act("suspend", "wake")
    assert sandbox.sh("cat /dev/shm/note") == "kept"


def test_a_data_folder_with_a_long_and_awkward_name(make_server):
    sandbox = make_server(data_name="my, 'données' = " + "x" * 150).start().api.create()
    sandbox.act("suspend", "wake")
    assert sandbox.sh("echo fine") == "fine"


def test_on_a_full_disk_the_server_still_starts_and_deletes(server_on_a_small_disk):
    server = server_on_a_small_disk
    sandbox = server.api.create()
    sandbox.act("suspend")
    resize_disk(server, shutil.disk_usage(server.visible_data_dir).used)
    for number in range(2000):
        change = {"metadata": {"number": number, "filler": "x" * 1000}}
        response = server.api.send("PATCH", sandbox.path, change, headers={"Prefer": "wait=60"})
        if response.status_code != 202:
            break
    assert (response.status_code, response.json()["code"]) == (503, "capacity_unavailable")

    server.stop()
    server.start()
    sandbox.delete()
    assert not list((server.visible_data_dir / "sandboxes").iterdir())


def test_a_suspend_on_a_full_disk_leaves_the_sandbox_running(server_on_a_small_disk):
    server = server_on_a_small_disk
    sandbox = server.api.create()
    digest = sandbox.sh("yes ballast | head -c 48M >/dev/shm/ballast; sync; cksum /dev/shm/ballast")
    # Shrinking the disk fills it without using the host's memory.
    size = shutil.disk_usage(server.visible_data_dir).used + 8 * MIB
    resize_disk(server, size)
    operation = sandbox.attempt("suspend")
    assert operation["state"] == "failed"
    assert "space" in operation["terminal_error"]["message"]
    assert sandbox.state() == "running"
    assert sandbox.sh("cksum /dev/shm/ballast") == digest
    assert shutil.disk_usage(server.visible_data_dir).free > 4 * MIB

    resize_disk(server, "8G")
    sandbox.act("suspend", "wake")
    assert sandbox.sh("cksum /dev/shm/ballast") == digest
