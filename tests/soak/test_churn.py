"""Sandboxes that have come and gone leave nothing behind."""

import os

import psutil
import pytest
from support import e2b, host, settings
from support.sandbox import Sandbox
from support.settings import MIB, PATIENCE
from support.wait import until

from soak.audit import eventually, gauges_of
from soak.wire import native_id_of

WARM_UP = 4
NO_SPARES = "[vmm]\nstart_ahead = false\n"
# The allocator and SQLite's page cache keep some of what they have used.
MEMORY_SLACK = 8 * MIB
# Workers are started as they are needed, up to this many, and then kept.
WORKER_THREADS = 32
# Operations, keys and audit events are kept for days, and the write-ahead log is reused.
RECORD_BYTES = 8 * 1024
LOG_BYTES = 5 * MIB


def come_and_go(server, numbers):
    for number in numbers:
        if number % 2:
            created = e2b.control(server, "POST", "/sandboxes", {"templateID": "base"})
            path = f"/sandboxes/{created.json()['sandboxID']}"
            assert Sandbox(server.api, native_id_of(created.json())).state() == "running"
            assert e2b.control(server, "DELETE", path).status_code == 204
        else:
            sandbox = server.api.create()
            if number % 10 == 0:
                sandbox.sh(["true"])
            sandbox.delete()


def is_kept_apart(path):
    return path.name.startswith("sandlot.db") or "spares" in path.parts


def footprint(server):
    # One VMM is started ahead, a moment after each create that took the last.
    if settings.VMM == "qemu" and NO_SPARES not in server.config_file.read_text():
        until(lambda: len(server.spares()) == 1, "a spare VMM")
    process = psutil.Process(server.process.pid)
    paths = [path for path in server.data_dir.rglob("*") if not is_kept_apart(path)]
    return {
        "descriptors": process.num_fds(),
        "threads": process.num_threads(),
        "processes": len(server.other_processes()) + len(process.children()),
        "files": len(paths),
        "file bytes": sum(os.stat(path).st_size for path in paths if path.is_file()),
        "free memory": gauges_of(server)["node_free_memory_bytes"],
        "memory": int(host.status_of(process)["RssAnon"].split()[0]) * 1024,
        "database": sum(path.stat().st_size for path in server.data_dir.glob("sandlot.db*")),
    }


@pytest.mark.parametrize(
    "count", [6, pytest.param(500, marks=[pytest.mark.long, pytest.mark.timeout(60 * PATIENCE)])]
)
def test_the_host_is_left_as_it_was(make_server, count):
    # A spare that is still starting would blur the few descriptors that a short run can leak.
    server = make_server(NO_SPARES if count < 100 else "").start()
    come_and_go(server, range(WARM_UP))
    before = footprint(server)
    come_and_go(server, range(count))
    slack = {"memory": MEMORY_SLACK, "database": LOG_BYTES + count * RECORD_BYTES}
    slack["threads"] = WORKER_THREADS
    if server.is_sanitized():
        slack["memory"] = float("inf")

    def growth():
        after = footprint(server)
        grown = [name for name in after if after[name] > before[name] + slack.get(name, 0)]
        grown += ["free memory"] * (after["free memory"] < before["free memory"])
        return [f"{name} went from {before[name]} to {after[name]}" for name in grown]

    eventually(growth)
    print(before, footprint(server), sep="\n")
