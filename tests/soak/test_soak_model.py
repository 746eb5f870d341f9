"""The model allows each legal outcome of a race, and no other."""

import math

import pytest

from soak.content import Content, bytes_of, digest, digest_of
from soak.history import Call, Fault, Round
from soak.model import World, explore, setting_of

FILE = "soak-upload-disk-0"


def worlds_after(state, *events):
    """An event is (action, outcome, began, ended), or (fault, time)."""
    calls = [
        Call(number, event[0], target="a", outcome=event[1], began=event[2], ended=event[3])
        for number, event in enumerate(event for event in events if len(event) == 4)
    ]
    for call in calls:
        call.with_memory = call.action != "upload"
    faults = [Fault(e[0], None, 0, "a", began=e[1], ended=e[1]) for e in events if len(e) == 2]
    played = Round([calls], faults)
    settings = {call: setting_of(call, played, resident=1) for call in calls}
    return explore({World(state)}, settings, played.struck("vmm_killed"))


@pytest.mark.parametrize(
    ("events", "states"),
    [
        ([("pause", "done", 0, 2), ("suspend", "done", 1, 3)], {"suspended"}),
        ([("pause", "conflict", 0, 2), ("suspend", "done", 1, 3)], {"suspended"}),
        ([("pause", "conflict", 0, 1), ("suspend", "done", 2, 3)], set()),
        ([("pause", "done", 0, 2), ("pause", "done", 1, 3)], set()),
        ([("pause", "done", 0, 2), ("pause", "already", 1, 3)], {"paused"}),
        ([("suspend", "already", 0, 2)], set()),
        ([("suspend", "already", 0, 2), ("server_killed", 1)], {"suspended"}),
        ([("suspend", "unknown", 0, math.inf)], {"running", "suspended"}),
        ([("suspend", "broken", 0, 2), ("server_killed", 1)], set()),
        ([("suspend", "broken", 0, 2), ("vmm_frozen", 1)], set()),
        ([("suspend", "broken", 0, 1), ("vmm_killed", 2)], set()),
        ([("suspend", "done", 0, 1), ("vmm_killed", 2)], {"suspended"}),
        ([("suspend", "done", 0, 1), ("wake", "quota", 2, 3)], set()),
        ([("delete", "done", 0, 1), ("upload", "done", 2, 3)], set()),
        ([("upload", "conflict", 0, 1), ("fork", "done", 0, 1)], set()),
        ([("upload", "conflict", 0, 1), ("pause", "done", 0, 1)], {"paused"}),
    ],
)
def test_the_states_that_a_running_sandbox_may_end_in(events, states):
    assert {world.state for world in worlds_after("running", *events)} == states


@pytest.mark.parametrize(
    ("events", "may_be_lost"),
    [
        ([("suspend", "done", 2, 3)], False),
        ([("pause", "done", 2, 3), ("vmm_killed", 4)], False),
        ([("suspend", "done", 2, 3), ("kill", "done", 4, 5)], False),
        ([("stop", "done", 2, 3)], False),
        ([("stop", "done", 0.5, 3)], True),
        ([("kill", "done", 2, 3)], True),
        ([("vmm_killed", 2)], True),
    ],
)
def test_when_an_acknowledged_write_may_be_lost(events, may_be_lost):
    worlds = worlds_after("running", ("upload", "done", 0, 1), *events)
    assert worlds
    assert any(not world.content.objections({}) for world in worlds) == may_be_lost


def test_a_fork_holds_what_was_written_before_it_and_nothing_later():
    def children(began, ended):
        worlds = worlds_after("running", ("upload", "done", 2, 3), ("fork", "done", began, ended))
        return [content for world in worlds for _, content in world.captures]

    assert all(child.objections({FILE: digest_of(FILE)}) for child in children(0, 1))
    assert all(child.objections({}) for child in children(4, 5))
    for seen in {}, {FILE: digest_of(FILE)}:
        assert not all(child.objections(seen) for child in children(0, 5))


def test_half_an_upload_and_a_command_that_ran_twice_are_damage():
    command = "soak-command-disk-1"
    content = Content(maybe=frozenset({FILE, command}))
    assert not content.objections({command: digest_of(command)})
    assert content.objections({command: digest(2 * bytes_of(command))})
    assert content.objections({FILE: digest(bytes_of(FILE)[:1])})
