"""Snapshots and sandboxes at rest are in the bucket, and a node's copies are only a cache."""

import pytest
from support.snapshots import check, delete_snapshot, roll_back, snapshot, start_checker
from support.wait import until
from support.witness import Witness


def test_a_snapshot_from_one_node_starts_on_the_other(fleet):
    first, second = fleet.nodes
    source = fleet.create_on(first)
    start_checker(source)
    earlier = snapshot(source)
    assert check(source) == 1
    # It has layers in common with the first, which must outlast that one.
    later = snapshot(source)
    delete_snapshot(fleet.api, earlier)
    source.delete()

    clone = fleet.create_on(second, template=later["id"])
    assert check(clone) == 2
    roll_back(clone, later["id"])
    assert check(clone) == 2
    delete_snapshot(fleet.api, later)


def test_a_sandbox_wakes_after_the_cache_has_evicted_it_and_its_blobs(fleet):
    node = fleet.add_node()
    settings = node.config_file.read_text()
    node.config_file.write_text(settings.replace("[cluster]", "[cluster]\ncache_mib = 1"))
    node.start()
    with fleet.only(node):
        sandbox = fleet.api.create()
        witness = Witness(sandbox)
        folder, blobs = node.folder_of(sandbox), node.data_dir / "blobs"
        blobs_in_use = set(blobs.iterdir())
        sandbox.act("suspend")
        until(lambda: not (folder / "disk").exists(), "the disk to be evicted")
        until(lambda: set(blobs.iterdir()) < blobs_in_use, "a blob to be evicted")
        sandbox.act("wake")
        witness.assert_alive()
    assert fleet.node_of(sandbox) == node


def test_a_damaged_object_is_refused_until_it_is_mended(fleet):
    first, second = fleet.nodes
    sandbox = fleet.create_on(first)
    witness = Witness(sandbox)
    before = fleet.s3.objects(fleet.bucket)
    sandbox.act("suspend")
    added = {key: size for key, size in fleet.s3.objects(fleet.bucket).items() if key not in before}
    path = f"/{fleet.bucket}/{max(added, key=added.get)}"
    _, intact = fleet.s3.request("GET", path)
    middle = len(intact) // 2
    damaged = intact[:middle] + bytes(64) + intact[middle + 64 :]
    assert fleet.s3.request("PUT", path, damaged)[0] == 200

    with fleet.only(second):
        refused = sandbox.attempt("wake")
        assert (refused["state"], refused["terminal_error_code"]) == (
            "failed",
            "failed_precondition",
        )
        assert "is damaged" in str(refused["terminal_error"])
        assert sandbox.state() == "suspended"

        assert fleet.s3.request("PUT", path, intact)[0] == 200
        sandbox.act("wake")
        witness.assert_alive()
    assert fleet.node_of(sandbox) == second


@pytest.mark.long
def test_a_restarted_node_wakes_a_sandbox_from_its_cache_while_s3_is_down(fleet):
    node = fleet.nodes[0]
    sandbox = fleet.create_on(node)
    witness = Witness(sandbox)
    sandbox.act("suspend")
    disk = node.folder_of(sandbox) / "disk"
    inode = disk.stat().st_ino
    node.kill()
    fleet.s3.stop()
    node.start()
    sandbox.act("wake")
    witness.assert_alive()
    assert disk.stat().st_ino == inode


@pytest.mark.long
def test_a_suspend_that_a_crash_cuts_short_is_finished(fleet):
    first, second = fleet.nodes
    sandbox = fleet.create_on(first)
    witness = Witness(sandbox)
    fleet.api.post(f"{sandbox.path}:suspend")
    folder = first.folder_of(sandbox)
    until(lambda: any((folder / name).exists() for name in ("transit", "snapshot")), "the upload")
    first.kill()
    first.start()
    sandbox.wait_for_state("suspended")
    with fleet.only(second):
        sandbox.act("wake")
        witness.assert_alive()
    assert fleet.node_of(sandbox) == second
