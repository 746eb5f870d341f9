"""What only Firecracker has: its jail, its devices and its diffs. These need the real program."""

import json
import os
import signal
from pathlib import Path

import pytest
from support import host, settings
from support.guest import PAUSE
from support.settings import MIB
from support.streams import output
from support.wait import until

pytestmark = pytest.mark.skipif(
    settings.VMM != "firecracker", reason="needs Firecracker and KVM; see `./dev lab`"
)
IS_JAILED = os.geteuid() == 0 and not settings.USER
jailed = pytest.mark.skipif(not IS_JAILED, reason="only root's Firecracker is jailed")


def test_auto_prefers_firecracker_and_doctor_explains(server):
    def doctor(*flags):
        report = server.cli_json("doctor", "--cache-dir", server.cache_dir, *flags)
        return report["vmm"], {check["name"]: check["detail"] for check in report["checks"]}

    vmm, details = doctor()
    assert vmm == "firecracker"
    assert ("unjailed" in details["confinement"]) != IS_JAILED
    assert details["confinement"] in server.log()

    config = server.folder / "other.toml"
    config.write_text('vmm.firecracker_path = "/bin/true"')
    vmm, details = doctor("--config", config)
    assert vmm == "qemu"
    assert "needs Firecracker 1.16" in details["vmm"]


def test_every_thread_is_filtered_and_the_memory_is_shared_privately(server, sandbox):
    vmm = server.vmm_of(sandbox)
    for thread in Path(f"/proc/{vmm.pid}/task").iterdir():
        # KVM runs helper threads in the process, which never leave the kernel.
        if not (thread / "comm").read_text().startswith("kvm-"):
            assert "Seccomp:\t2" in (thread / "status").read_text()
    blobs = {str(path.stat().st_ino) for path in host.files_in(server.data_dir / "blobs")}
    mappings = [line.split() for line in Path(f"/proc/{vmm.pid}/maps").read_text().splitlines()]
    assert {mapping[1] for mapping in mappings if mapping[4] in blobs} == {"rw-p"}


@jailed
@pytest.mark.short
def test_the_jail(server, sandbox):
    for _ in "created", "woken":
        vmm = server.vmm_of(sandbox)
        uid = vmm.uids().real
        assert uid >= 1_900_000_000
        assert {*vmm.uids(), *vmm.gids()} == {uid}
        status = host.status_of(vmm)
        assert (int(status["CapPrm"], 16), status["Groups"]) == (0, "")
        for kind in "mnt", "net", "pid", "ipc":
            assert os.readlink(f"/proc/{vmm.pid}/ns/{kind}") != os.readlink(f"/proc/self/ns/{kind}")
        assert Path(f"/proc/{vmm.pid}/net/dev").read_text().count(":") == 1

        files = {path.name: path.stat() for path in host.files_in(Path(f"/proc/{vmm.pid}/root"))}
        assert files.keys() == {"disk", "layer0", "layer1", "firecracker", "firecracker.pid"}
        disk = files["disk"]
        assert (disk.st_uid, disk.st_gid, disk.st_mode & 0o777) == (0, uid, 0o660)
        for blob in map(Path.stat, host.files_in(server.data_dir / "blobs")):
            assert blob.st_mode & 0o777 == 0o444
            assert uid not in (blob.st_uid, blob.st_gid)

        sandbox.act("suspend")
        for path in host.files_in(server.folder_of(sandbox)):
            assert (path.stat().st_gid, path.stat().st_mode & 0o777) == (0, 0o600)
        sandbox.act("wake")


@jailed
def test_servers_share_their_uids_across_restarts(make_server):
    config = "[vmm]\njail_first_uid = 1800000000\njail_uid_count = 2\n"
    one, other = (make_server(config).start() for _ in range(2))
    first = one.api.create()
    one.crash_and_restart()
    second = other.api.create()
    uids = {one.vmm_of(first).uids().real, other.vmm_of(second).uids().real}
    assert uids == {1800000000, 1800000001}
    refused = one.api.attempt("POST", "/v1/sandboxes", {"template": "base"})
    assert "jail_uid_count" in refused["terminal_error"]["message"]
    second.delete()
    assert one.api.create().sh("echo room") == "room"


@pytest.mark.short
def test_a_suspend_after_pauses_and_a_restart_saves_only_what_changed(server, sandbox):
    sandbox.act("pause", "resume", "pause")
    server.crash_and_restart()
    sandbox.act("suspend")
    manifest = json.loads((server.folder_of(sandbox) / "snapshot/snapshot.json").read_text())
    assert manifest["base"]
    assert sum(manifest["memory"]["layers"][0]["pages"][1::2]) * 4096 < 32 * MIB


def test_freed_memory_returns_to_the_host_and_can_be_used_across_suspends(server, sandbox):
    def anonymous_memory():
        return int(host.status_of(server.vmm_of(sandbox))["RssAnon"].split()[0]) * 1024

    def fill(word, mib):
        sandbox.sh(f"yes {word} | dd of=/dev/shm/f bs=1M count={mib} iflag=fullblock conv=notrunc")

    fill("old", 32)
    # The old content is now in the file that the VM maps, beneath the pages that it will free.
    sandbox.act("suspend", "wake")
    fill("mid", 32)
    full = anonymous_memory()
    sandbox.sh("rm /dev/shm/f")
    until(lambda: anonymous_memory() < full - 8 * MIB, "the guest to report its free pages")
    fill("new", 16)
    sandbox.act("suspend", "wake")
    sandbox.sh("yes new | cmp -n 16M - /dev/shm/f")
    sandbox.sh("cd /dev/shm; fallocate -l 24M zeros && cmp -n 24M zeros /dev/zero")


def test_the_guest_has_a_source_of_entropy(sandbox):
    assert sandbox.sh("cat /sys/class/misc/hw_random/rng_current").startswith("virtio")
    assert sandbox.sh("head -c 64 /dev/hwrng | wc -c", user="root") == "64"


def test_a_throttled_disk_survives_a_suspend(make_server):
    sandbox = make_server("vmm.firecracker_disk_mib_per_second = 1").start().api.create()
    # With a full bucket the first MiB is free, and each further one takes a second.
    write = "dd if=/dev/zero of=slow bs=256K count=40 oflag=direct 2>&1"
    seconds = float(sandbox.sh(write).split(", ")[-2].removesuffix(" s"))
    assert seconds > 8
    command = sandbox.command(f"{write} >/dev/null & {PAUSE}; stat -c %s slow")
    with command.events() as stream:
        stream.until_output(b"waiting\n")
        sandbox.act("pause", "resume", "suspend", "wake")
        until(lambda: sandbox.exec(["pgrep", "-x", "dd"])["exit_code"] == 1, "the write to end")
        command.signal(signal.SIGUSR1)
        assert output(stream.rest()).endswith(b"10485760\n")


def test_a_base_snapshot_that_firecracker_refuses_is_mended(make_server):
    server = make_server().start()
    bundle = json.loads(next((server.data_dir / "bundles").glob("snapshot-*")).read_text())
    state = server.data_dir / "blobs" / bundle["blobs"]["state"]
    damaged = state.read_bytes()[:-1000] + bytes(1000)
    state.unlink()
    state.write_bytes(damaged)
    sandbox = server.api.create()
    assert sandbox.sh("echo up") == "up"
    assert state.read_bytes() != damaged
    sandbox.delete()
    assert not server.other_processes()
    assert not list(server.data_dir.glob("sandboxes/*/jail"))


def test_qemu_takes_over_the_sandboxes_and_their_files(make_server, monkeypatch):
    server = make_server().start()
    suspended, running = server.api.create(), server.api.create()
    suspended.sh("echo unflushed >note")
    suspended.act("suspend")
    server.kill()
    monkeypatch.setattr(settings, "VMM", "qemu")
    server.start()

    assert (running.sh("echo adopted"), running.record()["vmm"]) == ("adopted", "firecracker")
    assert "saved by firecracker 1.16" in suspended.attempt("wake")["terminal_error"]["message"]
    suspended.act("start")
    assert suspended.ready_condition()["reason"] == "memory_lost"
    assert (suspended.sh("cat note"), suspended.record()["vmm"]) == ("unflushed", "qemu")


def test_the_server_runs_the_firecracker_in_its_data_folder(make_server):
    """That is where `sandlot install firecracker` puts it."""
    server = make_server()
    server.start().stop()
    (server.data_dir / "bin").mkdir()
    installed = server.data_dir / "bin/firecracker"
    installed.write_text("#!/bin/sh\necho Firecracker v1.7.0\n")
    installed.chmod(0o755)
    refusal = server.cli("serve", *server.flags, status=1).stderr
    assert f"{installed} is 'Firecracker v1.7.0'" in refusal
