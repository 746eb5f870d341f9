"""Garbage collection takes all that nothing needs, and nothing else."""

import contextlib
import json
import os
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.builds import upload
from support.catalog import Template, copy, env, run
from support.wait import until


def collect(server, **body):
    return server.api.post("/admin/api/v1/gc", body)


def files_of(server):
    folders = [server.visible_data_dir / name for name in ("blobs", "bundles")]
    return {path.name for folder in folders for path in folder.iterdir()}


def snapshots_on_disk(server):
    return sum(name.startswith("snapshot-") for name in files_of(server))


@contextlib.contextmanager
def collecting_all_the_time(server):
    done = threading.Event()

    def keep_collecting():
        while not done.wait(0.02):
            collect(server, all=True)

    with ThreadPoolExecutor() as threads:
        collector = threads.submit(keep_collecting)
        try:
            yield
        finally:
            done.set()
            collector.result()


def test_a_deleted_template_lasts_as_long_as_its_sandboxes_and_snapshots(make_server):
    server = make_server().start()
    collect(server, all=True)
    baseline = files_of(server)
    template = Template(server.api)

    with collecting_all_the_time(server):
        template.build(copy(b"from the layer", "/mark"))
        sandbox = server.api.create(template=template.name)
        template.delete()
        sandbox.sh("echo from memory > /dev/shm/mark")
        sandbox.act("suspend")
    server.crash_and_restart()
    template.api = sandbox.api = server.api
    server.api.refused(404, "GET", template.path)

    with collecting_all_the_time(server):
        sandbox.act("wake")
        snapshot = server.api.operate("POST", f"{sandbox.path}/snapshots", {})
        snapshot_id = snapshot["result"]["snapshot_id"]
        sandbox.delete()
        collect(server, all=True)
        clone = server.api.create(template=snapshot_id)
        assert server.api.send("DELETE", f"/v1/snapshots/{snapshot_id}").is_success
        collect(server, all=True)
        clone.act("suspend", "wake")
        assert clone.sh("cat /dev/shm/mark /mark") == "from memory\nfrom the layer"

    clone.delete()
    collected = collect(server, all=True)
    assert collected["releases"] == 1
    assert collected["bytes_freed"] > 0
    assert files_of(server) == baseline


def test_an_untagged_release_is_kept_a_while_and_a_deleted_one_goes_by_itself(make_server):
    server = make_server().start()
    template = Template(server.api)
    template.build(env(EDITION="old"), tags=[])
    assert collect(server)["releases"] == 0
    assert snapshots_on_disk(server) == 2
    assert collect(server, all=True)["releases"] == 1
    assert server.api.get(template.path)["variants"] == []
    assert snapshots_on_disk(server) == 1

    template.build(env(EDITION="new"))
    assert collect(server, all=True)["releases"] == 0
    assert snapshots_on_disk(server) == 2
    template.delete()
    until(lambda: snapshots_on_disk(server) == 1, "the base snapshot to be collected")


@pytest.mark.long
def test_a_crash_fails_the_build_and_its_leftovers_are_collected(make_server):
    server = make_server().start()
    collect(server, all=True)
    baseline = files_of(server)
    template = Template(server.api)
    build = template.start(run("touch /cached"), run("echo halfway; sleep 1000"))
    build.wait_for_line("halfway")
    assert files_of(server) > baseline

    server.crash_and_restart()
    record = server.api.get(build.path)
    assert record["state"] == "failed"
    assert "server stopped" in record["error"]
    assert server.api.stream("GET", f"{build.path}/logs").rest()[-1]["state"] == "failed"
    server.api.refused(404, "GET", template.path)
    collect(server, all=True)
    assert files_of(server) == baseline


@pytest.mark.long
def test_a_start_collects_what_has_grown_old(make_server):
    server = make_server().start()
    template = Template(server.api)
    current = template.build(env(EDITION="current"))
    baseline = files_of(server)
    template.build(copy(b"untagged", "/mark"), tags=[])
    key = upload(server.api, b"unused")
    server.stop()

    data = server.visible_data_dir
    # As an earlier agent would have left it.
    outdated = json.loads(next(data.glob("bundles/snapshot-*")).read_text())
    outdated["labels"] |= {"release": current["content_hash"], "initramfs": "earlier"}
    outdated["blobs"]["memory"] = "0" * 64
    (data / "blobs" / ("0" * 64)).touch()
    (data / f"bundles/snapshot-{'0' * 32}.json").write_text(json.dumps(outdated))
    long_ago = time.time() - 8 * 24 * 3600
    for path in [*data.glob("bundles/*"), *data.glob("builds/**/*")]:
        os.utime(path, (long_ago, long_ago))
    with contextlib.closing(sqlite3.connect(data / "sandlot.db")) as database, database:
        database.execute("UPDATE template_releases SET wanted_at = ?", [int(long_ago * 1e6)])
        database.execute("UPDATE builds SET updated_at = ?", [int(long_ago * 1e6)])

    api = template.api = server.start().api
    until(lambda: not api.list(f"{template.path}/builds"), "the builds' records to be collected")
    assert files_of(server) == baseline
    assert [path for path in data.glob("builds/**/*") if path.is_file()] == []
    api.refused(404, "GET", f"/v1/template-uploads/{key}")
    assert len(api.get(template.path)["variants"]) == 1
    assert api.create(template=template.name).sh("echo $EDITION") == "current"
