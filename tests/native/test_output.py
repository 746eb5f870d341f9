"""Much output: flow control, several readers and gaps."""

import time

import psutil
import pytest
from support.guest import NUMBERED_BLOCK_SIZE, PAUSE, BlockChecker, numbered_blocks
from support.settings import MIB
from support.streams import only, output, types

BLOCKS_IN_100_MIB = 100 * MIB // NUMBERED_BLOCK_SIZE
# More than the guest's buffer and the sockets' together.
FLOOD_SIZE = 40 * MIB
FLOOD = f"head -c {FLOOD_SIZE} /dev/zero; echo end"


@pytest.mark.parametrize("slow", [False, True], ids=["fast", "slow"])
def test_100_mib_arrive_byte_for_byte_in_flat_memory(make_server, slow):
    # A server that has never held a large answer, whose heap could hide the growth.
    server = make_server().start()
    sandbox = server.api.create()
    sandbox.command(numbered_blocks(16)).run()
    memory_info = psutil.Process(server.process.pid).memory_info
    peak = before = memory_info().rss
    checker = BlockChecker()
    command = sandbox.command(numbered_blocks(BLOCKS_IN_100_MIB))
    with command.events() as stream:
        for count, event in enumerate(stream):
            if slow and count == 10:
                time.sleep(5)
                assert "state" not in command.process(), "the process did not wait for its reader"
                assert sandbox.sh("echo unhindered") == "unhindered"
            if slow and count % 100 == 0:
                time.sleep(0.1)
            checker.feed(event)
            peak = max(peak, memory_info().rss)
            if event["type"] == "process_exited":
                assert (event["exit_code"], event["output_truncated"]) == (0, False)
    checker.assert_complete(BLOCKS_IN_100_MIB)
    if not server.is_sanitized():
        assert peak - before < 16 * MIB


def test_several_readers_get_the_same_output(shared):
    command = shared.command(f"{PAUSE}; seq 20000")
    readers = [command.events() for _ in range(5)]
    for reader in readers:
        reader.until_output(b"waiting\n")
    command.signal(10)
    expected = "".join(f"{n}\n" for n in range(1, 20001)).encode()
    assert all(output(reader.rest()) == expected for reader in readers)


def assert_has_a_gap(events):
    gaps = [event for event in events if event["type"] == "resync_required"]
    assert {gap["reason"] for gap in gaps} == {"cursor_out_of_window"}
    assert only(events, "process_exited")["output_truncated"]
    received = output(events)
    assert len(received) < FLOOD_SIZE
    assert received.endswith(b"\0end\n")
    ids = [event.id for event in events if event.id is not None]
    assert ids == sorted(ids)


def test_a_second_reader_that_stalls_holds_up_nobody_and_learns_of_its_gap(shared):
    command = shared.command(f"{PAUSE}; {FLOOD}")
    with command.events() as first:
        first.until_output(b"waiting\n")
        with command.events() as second:
            second.until_output(b"waiting\n")
            command.signal(10)
            events = first.rest()
            assert len(output(events)) == FLOOD_SIZE + len(b"end\n")
            assert "resync_required" not in types(events)
            assert_has_a_gap(second.rest())


def test_with_no_reader_the_process_goes_on_and_a_late_reader_learns_of_the_gap(shared):
    command = shared.start(FLOOD)
    command.wait_for_exit()
    assert_has_a_gap(command.run())
    assert_has_a_gap(command.run(after=1))


def test_a_command_started_during_a_flood_is_scheduled_as_any_other(shared):
    policy_and_priority = ["cut", "-d", " ", "-f", "19,41", "/proc/self/stat"]
    flood = shared.start(["cat", "/dev/zero"])
    try:
        assert {shared.sh(policy_and_priority) for _ in range(10)} == {"0 0"}
    finally:
        flood.kill()


@pytest.mark.long
def test_a_sandbox_has_room_for_512_streams(sandbox):
    command = sandbox.command(["sleep", "600"])
    streams = [command.events() for _ in range(512)]
    command.attach_refused(429)
    assert sandbox.state() == "running"
    command.kill()
    assert all(only(stream.rest(), "process_exited")["exit_code"] == 137 for stream in streams)
    assert only(command.run(), "process_exited")
