"""A full disk and a crash leave the source, and every older snapshot, good."""

import shutil
import time

from support.settings import MIB, PATIENCE
from support.small_disk import resize_disk
from support.snapshots import check, snapshot, start_checker
from support.wait import until


def test_a_full_disk(server_on_a_small_disk):
    server = server_on_a_small_disk
    sandbox = server.api.create()
    sandbox.sh("echo older >note")
    older = snapshot(sandbox)
    digest = sandbox.sh("yes ballast | head -c 64M >/dev/shm/ballast; cksum /dev/shm/ballast; sync")
    # With the first the disk's copy is refused, and with the second the memory fills what is left.
    for room in 8 * MIB, 48 * MIB:
        resize_disk(server, shutil.disk_usage(server.visible_data_dir).used + room)
        for path in f"{sandbox.path}/snapshots", f"{sandbox.path}:fork":
            assert "space" in server.api.attempt("POST", path)["terminal_error"]["message"]
            assert sandbox.state() == "running"
        assert shutil.disk_usage(server.visible_data_dir).free > room - 2 * MIB
    assert server.api.list("/v1/snapshots") == [older]

    resize_disk(server, "8G")
    newer = snapshot(sandbox)
    sandbox.delete()
    assert server.api.create(template=older["id"]).sh("cat note") == "older"
    assert server.api.create(template=newer["id"]).sh("cksum /dev/shm/ballast") == digest


def crash_once(server, has_come):
    """`until` looks too seldom to catch a moment of a snapshot."""
    deadline = time.monotonic() + PATIENCE
    while not has_come():
        assert time.monotonic() < deadline, "the moment was missed"
    server.crash_and_restart()


def test_a_crash(make_server):
    server = make_server().start()
    sandbox = server.api.create()
    start_checker(sandbox)
    older = snapshot(sandbox)
    store = server.data_dir / "snapshots"

    # The guest is paused when this file appears.
    accepted = server.api.post(f"{sandbox.path}/snapshots")
    crash_once(server, (server.folder_of(sandbox) / "draft/state").exists)
    operation = server.api.finish(accepted)
    newer = operation["result"]["snapshot_id"]
    assert check(sandbox) == 1

    accepted = server.api.post(f"{sandbox.path}:fork", {"count": 2})
    crash_once(server, lambda: len(list((server.data_dir / "sandboxes").iterdir())) > 1)
    results = server.api.finish(accepted)["result"]["results"]
    started = {result["sandbox_id"] for result in results if "sandbox_id" in result}
    assert {each["id"] for each in server.api.list("/v1/sandboxes")} == {sandbox.id, *started}
    assert check(sandbox) == 2

    server.api.delete_sandboxes()
    until(lambda: {path.name for path in store.iterdir()} == {older["id"], newer}, "the clean-up")
    for template in older["id"], newer:
        assert check(server.api.create(template=template)) == 1
