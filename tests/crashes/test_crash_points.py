"""The server is killed, or its disk is full, at each step of each operation.

Afterwards the operation has ended, its sandbox has lost nothing, and nothing is left over.
"""

import itertools
import re

import httpx
import pytest
from disk_faults import EVERY_STEP, FILL, KILL
from scenarios import SCENARIOS
from support.api import unique
from support.settings import PATIENCE
from support.snapshots import delete_snapshot
from support.wait import until

SANDBOX = "data/sandboxes/+([!/ ])"
# Each of a build's trials boots two VMs, so they are dealt out to this many tests.
BUILD_SHARES = 16


@pytest.fixture
def struck_server(traced):
    yield traced
    traced.disarm()
    traced.revive()
    traced.api.delete_sandboxes()
    for record in traced.api.list("/v1/snapshots"):
        delete_snapshot(traced.api, record)


def leftovers(server):
    records = server.api.list("/v1/sandboxes")
    known = {record["id"] for record in records + server.api.list("/v1/snapshots")}
    data = server.data_dir
    folders = [*data.glob("sandboxes/*"), *data.glob("snapshots/*")]
    found = [folder for folder in folders if folder.name not in known]
    for pattern in "booting/*", "drafts/*", "blobs/draft", "b*/*.new", "sandboxes/*/draft":
        found += data.glob(pattern)
    found += data.glob("sandboxes/*/staged")
    resident = [record for record in records if record["state"] in ("running", "paused")]
    processes = server.other_processes()
    return found + (list(processes) if len(processes) != len(resident) else [])


class Call:
    """A request, made as a client would: again with the same key if its answer was lost."""

    def __init__(self, scenario, request):
        self.scenario, self.request = scenario, request
        self.key, self.accepted = unique(), None

    def outcome(self):
        """The error's message, or nothing."""
        if not self.accepted:
            response = self.scenario.api.send(*self.request, key=self.key)
            if response.status_code == 503:
                return response.json()["message"]
            assert response.is_success, response.text
            self.accepted = response.json()
        return self.scenario.finish(self.accepted)


def strike(scenario, fault, pattern, skip):
    """Runs one trial. Returns the step that was struck, or nothing if there were too few."""
    server = scenario.server
    request = scenario.prepare()
    call = Call(scenario, request)
    server.arm(fault, pattern, skip)
    try:
        error = call.outcome()
        # Some files are cleared away after the answer.
        until(lambda: server.struck() or not leftovers(server), "the operation's last steps")
    except httpx.TransportError:
        assert fault == KILL
    step = server.disarm()
    print(f"{fault} at step {skip}: {step or 'there is none'}")
    if step and fault == KILL:
        server.start_after_kill()
        error = call.outcome()
    if error:
        # A crash fails only what cannot be done again: a build, or a fork's child.
        cause = "space|disk is full" if fault == FILL else "server stopped"
        assert step and re.search(cause, error), error
        assert fault == FILL or re.search("builds|fork", request[1]), error
        scenario.check(succeeded=False)
        assert_tidy(server)
        assert Call(scenario, request).outcome() is None
    scenario.check(succeeded=True)
    assert_tidy(server)
    return step


def assert_tidy(server):
    try:
        until(lambda: not leftovers(server), "the server to tidy up", PATIENCE / 4)
    except AssertionError:
        assert leftovers(server) == []


@pytest.mark.parametrize(
    ("name", "fault", "pattern", "skip"),
    [
        ("create", KILL, f"rename * {SANDBOX}/vm.json", 0),
        ("create", FILL, f"write {SANDBOX}/disk", 0),
        ("pause", KILL, "write *-wal", 2),
        ("pause", FILL, "sync *-wal", 0),
        ("suspend", KILL, "rename */snapshot", 0),
        ("suspend", FILL, f"sync {SANDBOX}", 1),
        ("wake", KILL, "rename */origin", 0),
        ("wake", FILL, f"sync {SANDBOX}", 0),
        ("snapshot", KILL, "sync data/snapshots", 0),
        ("snapshot", FILL, "sync data/snapshots", 0),
        ("snapshot", FILL, "write *-wal", 1),
        ("fork", KILL, f"rename * {SANDBOX}/vm.json", 0),
        ("rollback", KILL, "rename */staged/memory *", 0),
        ("rollback", FILL, "rename */staged/disk *", 0),
        ("stop", KILL, "sync */disk", 0),
        ("delete", KILL, "unlink */disk", 0),
    ],
)
def test_a_sample_of_steps(struck_server, name, fault, pattern, skip):
    assert strike(SCENARIOS[name](struck_server), fault, pattern, skip)


@pytest.mark.long
@pytest.mark.timeout(60 * PATIENCE)
@pytest.mark.parametrize("fault", [KILL, FILL])
@pytest.mark.parametrize("name", [name for name in SCENARIOS if name != "build"])
def test_every_step(struck_server, name, fault):
    scenario = SCENARIOS[name](struck_server)
    for skip in itertools.count():
        if not strike(scenario, fault, EVERY_STEP[fault], skip):
            break
    assert skip >= 3


@pytest.mark.long
@pytest.mark.timeout(60 * PATIENCE)
@pytest.mark.parametrize("fault", [KILL, FILL])
@pytest.mark.parametrize("share", range(BUILD_SHARES))
def test_every_step_of_a_build(struck_server, share, fault):
    scenario = SCENARIOS["build"](struck_server)
    for skip in itertools.count(share, BUILD_SHARES):
        if not strike(scenario, fault, EVERY_STEP[fault], skip):
            break
    assert skip > share
