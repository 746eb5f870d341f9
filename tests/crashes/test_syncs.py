"""The syncs are those that docs/durability.md promises.

All that an answer relies on is synced, folders too, before the rename or the commit that tells of
it.
"""

import contextlib
from fnmatch import fnmatch

import httpx
import pytest
from disk_faults import KILL
from power_cut import Disk
from support.api import unique
from support.builds import Build, upload
from support.snapshots import roll_back, snapshot

COMMIT, LOG_WRITE = "sync data/sandlot.db-wal", "write data/sandlot.db-wal"


class History:
    """The steps of a server, of which those from `start` on are one request's."""

    def __init__(self, steps, start):
        self.steps, self.start = steps, start

    def index(self, pattern, start=None):
        indexes = range(start or self.start, len(self.steps))
        found = [index for index in indexes if fnmatch(self.steps[index], pattern)]
        assert found, f"no step is like {pattern!r}:\n" + "\n".join(self.steps[self.start :])
        return found[0]

    def add_guests_writes(self, folder, until):
        """The VMM's writes are not traced. They may go on until the step `until`."""
        self.steps.insert(self.index(until), f"write {folder}/disk")

    def before(self, pattern):
        return Disk(self.steps[: self.index(pattern)])

    def at_commit_after(self, pattern):
        """A record may reach the disk from the moment that it is written."""
        synced = self.index(COMMIT, self.index(pattern))
        written = max(index for index in range(synced) if self.steps[index] == LOG_WRITE)
        return Disk(self.steps[:written])


@contextlib.contextmanager
def recording(server):
    history = History([], len(server.steps()))
    yield history
    history.steps = server.steps()


def folder_of(sandbox):
    return f"data/sandboxes/{sandbox.id}"


@pytest.fixture
def sandbox(traced):
    yield traced.api.create()
    traced.api.delete_sandboxes()


def test_a_first_start(traced):
    disk = Disk(traced.steps())
    names = "admin-keys.json", "secrets.key", "blobs", "bundles"
    assert disk.unsafe(*(f"data/{name}" for name in names)) == []
    for name in "sandlot.db", "sandlot.db-wal", "sandboxes", "snapshots":
        assert disk.unsafe_on_the_way_to(f"data/{name}") == []


def test_an_operation_is_on_disk_before_it_begins_and_its_end_before_that_is_told(traced):
    with recording(traced) as history:
        sandbox = traced.api.create()
    assert history.index(COMMIT) < history.index(f"mkdir {folder_of(sandbox)}")
    assert history.index(COMMIT, history.index(f"rename * {folder_of(sandbox)}/vm.json"))
    sandbox.delete()


def test_a_secret(traced):
    with recording(traced) as history:
        traced.api.call("PUT", "/v1/secrets/key", {"value": unique()})
    assert history.index(COMMIT, history.index(LOG_WRITE))


def risks_of_a_suspend(history, folder):
    before = history.before(f"rename {folder}/draft {folder}/snapshot")
    committed = history.at_commit_after(f"rename {folder}/draft {folder}/snapshot")
    return (
        before.unsafe_within(f"{folder}/draft")
        + before.unsafe(f"{folder}/disk")
        + committed.unsafe(f"{folder}/snapshot", f"{folder}/disk", "data/blobs")
    )


def test_suspends_and_wakes(traced, sandbox):
    folder = folder_of(sandbox)
    # The second builds on layers that a snapshot left unsynced.
    for _ in range(2):
        with recording(traced) as history:
            sandbox.act("suspend")
        history.add_guests_writes(folder, until=f"create {folder}/draft/state")
        assert risks_of_a_suspend(history, folder) == []

        with recording(traced) as waking:
            sandbox.act("wake")
        committed = waking.at_commit_after(f"rename {folder}/snapshot *")
        assert committed.is_gone_for_good(f"{folder}/snapshot")
        snapshot(sandbox)

    for needed in "disk", "draft/memory", "draft/state", "draft", "":
        left_out = f"sync {folder}/{needed}".rstrip("/")
        earlier, own = history.steps[: history.start], history.steps[history.start :]
        careless = History(earlier + [step for step in own if step != left_out], history.start)
        assert risks_of_a_suspend(careless, folder), f"the lack of {left_out!r} went unnoticed"


def test_a_snapshot_and_a_rollback(traced, sandbox):
    folder = folder_of(sandbox)
    with recording(traced) as history:
        record = snapshot(sandbox)
    kept = f"data/snapshots/{record['id']}"
    published = f"rename {kept}.draft {kept}"
    assert history.before(published).unsafe_within(f"{kept}.draft") == []
    assert history.at_commit_after(published).unsafe(kept, "data/blobs") == []

    with recording(traced) as history:
        roll_back(sandbox, record["id"], restart=False)
    staged = history.before(f"rename {folder}/staged/disk *")
    assert staged.unsafe_within(f"{folder}/staged/disk") == []
    published = f"rename {folder}/staged/memory {folder}/snapshot"
    assert history.before(published).unsafe(f"{folder}/disk") == []
    assert history.at_commit_after(published).unsafe(f"{folder}/snapshot", f"{folder}/disk") == []


def test_a_stop_and_a_delete(traced, sandbox):
    folder = folder_of(sandbox)
    with recording(traced) as history:
        sandbox.act("stop")
    history.add_guests_writes(folder, until=f"unlink {folder}/vm.json")
    assert history.at_commit_after(f"unlink {folder}/vm.json").unsafe(f"{folder}/disk") == []

    with recording(traced) as history:
        sandbox.delete()
    assert history.at_commit_after(f"unlink {folder}").is_gone_for_good(folder)


def test_the_next_server_makes_the_sync_that_a_crash_prevented(traced, sandbox):
    folder = folder_of(sandbox)
    with recording(traced) as history:
        traced.arm(KILL, f"sync {folder}", skip=1)
        with contextlib.suppress(httpx.TransportError):
            sandbox.act("suspend")
        traced.start_after_kill()
        sandbox.act("suspend")
    last_commit = max(index for index, step in enumerate(history.steps) if step == COMMIT)
    assert last_commit > history.index("rename */snapshot")
    assert Disk(history.steps[:last_commit]).unsafe(f"{folder}/snapshot") == []


def test_an_upload(traced):
    with recording(traced) as history:
        upload(traced.api, b"context")
    _, draft, kept = history.steps[history.index("rename *.draft *")].split()
    assert history.before("rename *.draft *").unsafe_within(draft) == []
    assert Disk(history.steps).unsafe(kept) == []


@pytest.mark.long
def test_a_build(traced):
    with recording(traced) as history:
        Build(traced.api, f"FROM base\nRUN touch /{unique()}").succeeded()
    committed = history.at_commit_after("rename data/bundles/snapshot-*")
    assert committed.unsafe("data/blobs", "data/bundles") == []
    assert Disk(history.steps).unsafe("data/builds/logs") == []
