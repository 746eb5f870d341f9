"""The server is killed, or its disk is full, at each step of each operation.

Afterwards the operation has ended, its sandbox has lost nothing, and nothing is left over.
"""

import re
from collections import Counter

import httpx
import pytest
from disk_faults import FILL, KILL
from scenarios import SCENARIOS
from support.api import unique
from support.settings import PATIENCE
from support.snapshots import delete_snapshot
from support.wait import until

SANDBOX = "data/sandboxes/+([!/ ])"
# Each of a build's trials boots two VMs, so they are dealt out to this many tests.
BUILD_SHARES = 8
# A kill leaves the same files before a sync as after it, and a removal needs no room. A file's
# creation is one step with its first write. A spare VMM starts at any time, and is no operation's.
NOT_STRUCK = {
    KILL: r"(create|sync) .*|.* data/spares/\S+",
    FILL: r"(create|unlink) .*|.* data/spares/\S+",
}


@pytest.fixture
def struck_server(traced):
    yield traced
    traced.disarm()
    traced.revive()
    traced.api.delete_sandboxes()
    for record in traced.api.list("/v1/snapshots"):
        delete_snapshot(traced.api, record)
    # A start sweeps, so that one test's leftovers do not fail the next.
    if leftovers(traced):
        traced.restart()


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
    print(f"{fault} at {step}" if step else f"no step was like {pattern}")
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


def points_of(scenario, fault, rehearsals):
    """The pattern and skip of each step that the operation takes when nothing is in its way."""
    points = {}
    for _ in range(rehearsals):
        request = scenario.prepare()
        start = len(scenario.server.steps())
        assert Call(scenario, request).outcome() is None
        assert_tidy(scenario.server)
        seen = Counter()
        for step in scenario.server.steps()[start:]:
            if not re.fullmatch(NOT_STRUCK[fault], step):
                pattern = re.sub("[0-9a-f][0-9a-f-]{31,}", "+([0-9a-f-])", step)
                points[pattern, seen[pattern]] = None
                seen[pattern] += 1
        scenario.check(succeeded=True)
    return list(points)


def strike_each(scenario, fault, points):
    # Some steps are not always taken, such as those on a snapshot's older layers.
    struck = [strike(scenario, fault, pattern, skip) for pattern, skip in points]
    assert sum(map(bool, struck)) > len(points) / 2


@pytest.mark.long
@pytest.mark.timeout(60 * PATIENCE)
@pytest.mark.parametrize("fault", [KILL, FILL])
@pytest.mark.parametrize("name", [name for name in SCENARIOS if name != "build"])
def test_every_step(struck_server, name, fault):
    scenario = SCENARIOS[name](struck_server)
    strike_each(scenario, fault, points_of(scenario, fault, rehearsals=2))


@pytest.mark.long
@pytest.mark.timeout(60 * PATIENCE)
@pytest.mark.parametrize("fault", [KILL, FILL])
@pytest.mark.parametrize("share", range(BUILD_SHARES))
def test_every_step_of_a_build(struck_server, share, fault):
    scenario = SCENARIOS["build"](struck_server)
    strike_each(scenario, fault, points_of(scenario, fault, rehearsals=1)[share::BUILD_SHARES])
