"""Snapshot, fork and rollback, with a guest that checks its own memory and files across them."""

import json
import signal

import pytest
from support import settings
from support.guest import PAUSE, BlockChecker, assert_clock_is_right, boot_id, numbered_blocks
from support.settings import MIB
from support.snapshots import check, delete_snapshot, fork, roll_back, snapshot, start_checker
from support.streams import output


@pytest.fixture(autouse=True)
def delete_everything(api):
    yield
    api.delete_sandboxes()
    for record in api.list("/v1/snapshots"):
        delete_snapshot(api, record)


def test_forks_and_their_parent_all_carry_on(sandbox):
    start_checker(sandbox)
    assert check(sandbox) == 1
    first, second = fork(sandbox, 2)
    assert [check(each) for each in (sandbox, first, second)] == [2, 2, 2]
    second.delete()
    (later,) = fork(sandbox)
    sandbox.delete()
    assert check(later) == 3
    later.delete()

    (grandchild,) = fork(first)
    first.delete()
    grandchild.act("suspend", "wake")
    assert check(grandchild) == 3
    assert_clock_is_right(grandchild)


def test_repeated_snapshots_each_hold_their_own_moment(server, api, sandbox):
    start_checker(sandbox)
    taken = []
    for between in [], ["pause", "resume"], ["suspend", "wake"], []:
        check(sandbox)
        taken.append(snapshot(sandbox))
        if between:
            sandbox.act(*between)
        if len(taken) == 1:
            server.crash_and_restart()
    sandbox.delete()
    assert taken[0]["size_bytes"] > 16 * MIB
    # Of what the checker holds, at least half is never written again.
    assert taken[1]["size_bytes"] < taken[0]["size_bytes"] - 8 * MIB
    for checks, record in enumerate(taken, 1):
        clone = api.create(template=record["id"])
        delete_snapshot(api, record)
        assert check(clone) == checks + 1
        clone.delete()


@pytest.mark.short
def test_a_rollback_brings_memory_and_files_back(sandbox):
    start_checker(sandbox)
    sandbox.act("checkpoint")
    assert check(sandbox) == 1
    named = snapshot(sandbox, label="later")
    sandbox.sh("pkill -x checker; rm /var/tmp/blocks; touch stray; sync")
    roll_back(sandbox)
    assert check(sandbox) == 1
    sandbox.sh("test ! -e stray")
    roll_back(sandbox, named["label"], restart=False)
    assert sandbox.state() == "suspended"
    sandbox.act("wake")
    assert check(sandbox) == 2


def test_a_disk_alone_boots_and_a_booted_guest_forks_again_and_again(api, sandbox):
    first_boot = boot_id(sandbox)
    sandbox.sh("echo unflushed >note; touch /dev/shm/lost")
    booted = api.create(template=snapshot(sandbox, snapshot_type="disk")["id"])
    sandbox.delete()
    assert boot_id(booted) != first_boot
    assert booted.sh("test ! -e /dev/shm/lost && cat note") == "unflushed"
    start_checker(booted)
    for checks in 1, 2:
        (child,) = fork(booted)
        assert check(child) == check(booted) == checks
        child.delete()


def test_the_parents_streams_go_on_unbroken(sandbox):
    blocks, checker, seen = 128, BlockChecker(), set()
    waiter = sandbox.command(f"{PAUSE}; echo after")
    forks_due = [blocks // 16, blocks // 4]
    with waiter.events() as quiet, sandbox.command(numbered_blocks(blocks)).events() as busy:
        quiet.until_output(b"waiting\n")
        for event in busy:
            checker.feed(event)
            seen.add(event["type"])
            if forks_due and checker.blocks >= forks_due[0]:
                forks_due.pop(0)
                fork(sandbox)[0].delete()
        waiter.signal(signal.SIGUSR1)
        assert output(quiet.rest()) == b"after\n"
    checker.assert_complete(blocks)
    assert "backend_reconnecting" not in seen


@pytest.mark.skipif(settings.SLOWNESS > 1, reason="the lab has too little memory")
@pytest.mark.long
def test_memory_beyond_4_gib(server, create):
    sandbox = create(resources={"memory_mib": 4608})
    start_checker(sandbox)
    record = snapshot(sandbox)
    manifest = server.data_dir / "snapshots" / record["id"] / "snapshot.json"
    pages = json.loads(manifest.read_text())["memory"]["layers"][0]["pages"]
    high = sum(n for at, n in zip(pages[::2], pages[1::2], strict=True) if at * 4096 >= 4096 * MIB)
    assert high > 0, "nothing was saved from above 4 GiB"
    assert check(sandbox) == 1
    roll_back(sandbox, record["id"])
    assert check(sandbox) == 1
    (child,) = fork(sandbox)
    assert check(child) == 2
