"""A disk with little room, base snapshots that have gone bad, and a VMM that does not answer."""

import hashlib
import json
import shutil
import subprocess

import pytest
from notes import read_note, write_note
from support import host
from support.settings import MIB
from support.small_disk import on_a_small_disk, resize_disk
from support.wait import until


def test_a_save_or_a_wake_leaves_room_for_running_sandboxes(make_server):
    with on_a_small_disk(make_server()) as server:
        running, suspended = sandboxes = server.api.create(), server.api.create()
        notes = [write_note(sandbox) for sandbox in sandboxes]
        # So much that its wake copies the base.
        suspended.sh("dd if=/dev/zero of=/dev/shm/ballast bs=1M count=72")
        suspended.act("suspend")

        def leave_free(size):
            resize_disk(server, shutil.disk_usage(server.visible_data_dir).used + size)

        # The memory would fit, but only in the room that is kept for others.
        leave_free(33 * MIB)
        for operation in running.attempt("suspend"), suspended.attempt("wake"):
            assert "space" in operation["terminal_error"]["message"]
        assert [sandbox.state() for sandbox in sandboxes] == ["running", "suspended"]

        resize_disk(server, "8G")
        suspended.act("wake")
        # Each of the two is allowed more than half of this, so one has to wait for the other.
        allowances = [
            int(host.status_of(server.vmm_of(s))["RssAnon"].split()[0]) for s in sandboxes
        ]
        leave_free(32 * MIB + 1024 * sum(allowances) - 2 * MIB)
        server.stop()
        assert not server.other_processes()
        resize_disk(server, "8G")
        server.start()
        for sandbox in sandboxes:
            sandbox.wait_for_state("running")
        assert [read_note(sandbox) for sandbox in sandboxes] == notes


def base_bundle(server):
    (manifest,) = server.data_dir.glob("bundles/snapshot-*.json")
    return manifest, json.loads(manifest.read_text())


def replace(file, content=None):
    """With a copy in which one byte differs, or with `content`. Its other names are left alone."""
    copy = file.with_name("copy")
    if content is None:
        subprocess.run(["cp", "--sparse=always", file, copy], check=True)
        copy.chmod(0o600)
        with copy.open("r+b") as opened:
            opened.seek(-1, 2)
            last = opened.read(1)[0]
            opened.seek(-1, 2)
            opened.write(bytes([last ^ 1]))
    else:
        copy.write_bytes(content)
    copy.chmod(0o444)
    copy.rename(file)


def test_a_damaged_base_is_replaced_from_the_cache(make_server):
    server = make_server().start()
    sandbox = server.api.create()
    note = write_note(sandbox)
    sandbox.act("suspend")
    server.stop()
    blobs = {
        name: server.data_dir / "blobs" / blob
        for name, blob in base_bundle(server)[1]["blobs"].items()
    }
    state = blobs["state"].read_bytes()
    replace(blobs["memory"])
    replace(blobs["state"], b"not a state")

    server.start()
    sandbox.act("wake")
    assert f"{blobs['memory']} was damaged" in server.log()
    assert read_note(sandbox) == note
    assert server.api.create().sh("echo fine") == "fine"
    assert blobs["state"].read_bytes() == state


@pytest.mark.long
def test_a_damaged_base_with_no_good_copy_is_made_again(make_server):
    server = make_server(own_cache=True).start()
    server.stop()
    manifest, bundle = base_bundle(server)
    memory = server.data_dir / "blobs" / bundle["blobs"]["memory"]
    for file in memory, server.cache_dir / manifest.stem / "memory":
        replace(file)

    sandbox = server.start().api.create()
    until(lambda: not memory.exists(), "the check that follows a create")
    note = write_note(sandbox)
    sandbox.act("suspend")
    sandbox.act("wake")
    assert read_note(sandbox) == note
    assert server.api.create().sh("echo fine") == "fine"
    assert base_bundle(server)[1]["blobs"]["memory"] != memory.name


@pytest.mark.long
def test_a_base_that_the_vmm_refuses_is_made_again(make_server):
    server = make_server(own_cache=True).start()
    server.stop()
    manifest, bundle = base_bundle(server)
    state = b"whole, and of no use to this VMM"
    bundle["blobs"]["state"] = hashlib.sha256(b"%d\n0\n%s" % (len(state), state)).hexdigest()
    replace(server.data_dir / "blobs" / bundle["blobs"]["state"], state)
    replace(manifest, json.dumps(bundle).encode())

    assert server.start().api.create().sh("echo fine") == "fine"
    assert "is made again" in server.log() and "damaged" not in server.log()


def test_hung_vmms_hold_up_neither_the_start_nor_a_delete(make_server):
    server = make_server().start()
    doomed, slow = sandboxes = server.api.create(), server.api.create()
    note = write_note(slow)
    vmms = [server.vmm_of(sandbox) for sandbox in sandboxes]
    for sandbox in sandboxes:
        sandbox.act("pause")
    server.kill()
    for vmm in vmms:
        vmm.suspend()

    server.start()
    doomed.delete()
    accepted = server.api.post(f"{slow.path}:wake")
    assert "did not answer" not in server.log()
    vmms[1].resume()
    assert server.api.finish(accepted)["state"] == "succeeded"
    assert read_note(slow) == note
