"""The lifecycle as docs/api.md and docs/e2b.md promise it, for one sandbox.

A round is legal if its calls and VMM kills can be put in some order that respects their times, in
which each call gets the answer that it really got.
"""

import math
from dataclasses import dataclass, field, replace

from soak.content import Content
from soak.history import WRITES, Fault, overlap

RESIDENT = ("running", "paused")
WITH_MEMORY = (*RESIDENT, "suspended")
LIVE = (*WITH_MEMORY, "stopped", "failed")
RUNNING_QUOTA = 4
# The server waits 30 seconds for a guest, so a shorter freeze must go unnoticed.
HARMLESS_FREEZE = 20

RULES = {
    "pause": (("running",), "paused"),
    "resume": (("paused",), "running"),
    "suspend": (RESIDENT, "suspended"),
    "restore": (("suspended",), "running"),
    "wake": (("paused", "suspended"), "running"),
    "stop": ((*WITH_MEMORY, "failed"), "stopped"),
    "kill": ((*WITH_MEMORY, "failed"), "stopped"),
    "start": (("suspended", "stopped", "failed"), "running"),
    "connect": (LIVE[1:], "running"),
    "delete": (LIVE, "deleted"),
}


@dataclass(frozen=True)
class World:
    """One way that a sandbox may be."""

    state: str
    content: Content = field(default_factory=Content)
    captures: frozenset = frozenset()  # (call, Content) for this round's snapshots and forks.

    def become(self, state):
        keeps_memory = state in WITH_MEMORY
        content = self.content if keeps_memory else self.content.without_memory()
        return replace(self, state=state, content=content)


@dataclass(frozen=True)
class Setting:
    """What else went on during a call."""

    raced: bool = False  # Another change to the sandbox.
    joined: bool = False  # Another wake, whose operation it was given.
    rolled_back: bool = False
    crashed: bool = False  # The server.
    disturbed: bool = False  # Its VMM had been killed, or hung.
    crowded: bool = False  # The quota may have been used up.
    snapshot_deleted: bool = False
    writes: frozenset = frozenset()  # The files that were being written.


def setting_of(call, played, resident):
    """`resident` is how many sandboxes had a VM when the round began."""
    beside = [c for c in played.calls if c.target == call.target and overlap(call, c)]
    kills = [f for f in played.struck("vmm_killed") if f.target == call.target]
    freezes = [f for f in played.struck("vmm_frozen") if f.target == call.target]
    hangs = [f for f in freezes if f.ended - f.began > HARMLESS_FREEZE]
    deletions = [c for c in played.calls if c.action == "delete_snapshot"]
    return Setting(
        raced=any(other.action not in WRITES for other in beside),
        joined=bool(call.receipt) and any(other.receipt == call.receipt for other in beside),
        rolled_back=any(other.action == "rollback" for other in beside),
        crashed=played.crashed_during(call),
        disturbed=any(fault.began <= call.ended for fault in kills + hangs),
        crowded=resident + sum(other.vms_wanted for other in played.calls) > RUNNING_QUOTA,
        snapshot_deleted=any(
            other.snapshot is call.snapshot and other.began <= call.ended for other in deletions
        ),
        writes=frozenset(other.name for other in beside if other.action in WRITES),
    )


def flushed(world, setting):
    if setting.disturbed:
        return world
    return replace(world, content=world.content.flush(but=setting.writes))


def if_captured(world, call, setting):
    if world.state not in (WITH_MEMORY if call.with_memory else LIVE):
        return []
    if call.action == "snapshot" and world.state == "running":
        world = flushed(world, setting)
    content = world.content.perhaps(setting.writes)
    content = content if call.with_memory else content.without_memory()
    return [replace(world, captures=world.captures | {(call, content)})]


def if_rolled_back(world, call):
    resting = "suspended" if call.snapshot.has_memory else "stopped"
    state = "running" if call.restarts else resting
    contents = call.snapshot.contents if world.state in LIVE else ()
    return [replace(world, state=state, content=content) for content in contents]


def if_done(world, call, setting):
    """The worlds after the call's success. There are none if the state forbids it."""
    if call.action in ("snapshot", "fork"):
        return if_captured(world, call, setting)
    if call.action == "rollback":
        return if_rolled_back(world, call)
    sources, goal = RULES[call.action]
    # E2B's pause looks at the state first, and then queues an ordinary operation.
    if call.api == "e2b" and call.action in ("suspend", "stop") and not setting.raced:
        sources = RESIDENT[:1]
    if world.state not in sources:
        return []
    saves = call.action in ("pause", "suspend") and world.state == "running"
    if saves or (call.action == "stop" and world.state in RESIDENT):
        world = flushed(world, setting)
    worlds = [world.become(goal)]
    # Run again after a crash, it finds that the VM which it woke has died, and boots.
    if call.action == "start" and setting.crashed and setting.disturbed:
        worlds.append(world.become("failed").become(goal))
    return worlds


def if_broken(world, call, done):
    """A change that fails may have gone any part of the way."""
    worlds = [world, *done]
    if done and world.state == "running" and call.action in ("suspend", "snapshot", "fork"):
        worlds.append(world.become("paused"))
    if done and (call.vms_wanted or call.action == "rollback") and call.action != "fork":
        worlds += [each.become(state) for each in worlds for state in ("failed", "stopped")]
    if call.action == "rollback":
        worlds += [each.become("suspended") for each in done if call.snapshot.has_memory]
    return worlds


def after_change(world, call, setting):
    done = if_done(world, call, setting)
    is_there = call.action in RULES and world.state == RULES[call.action][1]
    same = [world]
    if call.api == "e2b" and call.action in ("suspend", "stop"):
        is_refused = world.state != "running"
    elif call.action == "connect":
        is_refused = setting.raced and not is_there
    else:
        is_refused = not done and not is_there
    is_shared = setting.joined or (call.action == "connect" and setting.raced)
    worlds = {
        "done": done + same * (is_there and is_shared),
        # An operation that is run again after a crash may find its own work.
        "already": same * is_there + done * setting.crashed,
        "conflict": same * is_refused,
        "gone": same * (world.state == "deleted"),
        "quota": same * bool(done and call.vms_wanted and setting.crowded),
        "no_snapshot": same * setting.snapshot_deleted,
        "broken": [],
        "unknown": same + done,
    }[call.outcome]
    # A crash can fall between the halves of these, and the second try may then be refused.
    is_refusable = setting.crowded or setting.snapshot_deleted
    was_halved = (
        setting.crashed and is_refusable and call.action in ("rollback", "start", "connect")
    )
    if call.outcome not in ("done", "already") and (
        setting.disturbed or (was_halved and call.outcome != "broken")
    ):
        worlds = worlds + if_broken(world, call, done)
    return worlds


def after_write(world, call, setting):
    runs = world.state == "running"
    if call.outcome == "done":
        return [replace(world, content=world.content.plus(call.name))] * runs
    if call.outcome == "cut":
        return [world]
    if call.outcome != "unknown" and runs and not (setting.rolled_back or setting.disturbed):
        return []
    return [world]


def after_attempt(world, call):
    """A write that was not acknowledged may have reached the guest all the same."""
    if world.state != "running":
        return [world]
    return [replace(world, content=world.content.perhaps({call.name}))]


def after_kill(world):
    """The VMM may have been about to end anyway."""
    return [world, world.become("failed")] if world.state in RESIDENT else [world]


@dataclass(eq=False)
class Step:
    began: float
    ended: float
    follow: object  # From a world to those that may follow it.


def steps_of(event, calls, settings):
    if isinstance(event, Fault):
        # The server may notice late, but not after it has itself ended that VM.
        enders = ("stop", "kill", "delete", "rollback")
        later = [c for c in calls if c.began > event.began and c.outcome == "done"]
        noticed = min((c.ended for c in later if c.action in enders), default=math.inf)
        return [Step(event.began, noticed, after_kill)]
    after = after_write if event.action in WRITES else after_change
    steps = [Step(event.began, event.ended, lambda world: after(world, event, settings[event]))]
    if event.action in WRITES and event.outcome not in ("done", "cut"):
        steps.append(Step(event.began, math.inf, lambda world: after_attempt(world, event)))
    return steps


def explore(worlds, settings, kills=()):
    """Every world that a legal order leads to. `settings` has the Setting of each call."""
    calls = list(settings)
    steps = [step for event in (*calls, *kills) for step in steps_of(event, calls, settings)]
    frontier = {(frozenset(steps), world) for world in worlds}
    for _ in steps:
        frontier = {
            (left - {step}, following)
            for left, world in frontier
            for step in left
            if all(step.began <= other.ended for other in left)
            for following in step.follow(world)
        }
    return {world for _, world in frontier}
