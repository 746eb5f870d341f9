"""Small programs and checks for the guest, in shell and Perl, which start fast when emulated."""

import time

# Blocks until the process gets SIGUSR1. `sh` runs a trap during `wait`, but not during `sleep`.
PAUSE = "trap 'kill $!' USR1; sleep 3600 >/dev/null 2>&1 & echo waiting; wait"

NUMBERED_BLOCK_SIZE = 64 * 1024
BINARY_FILLER = bytes(range(256)) * 255 + bytes(252)


def numbered_blocks(count):
    """A command whose output holds every byte value, and shows any loss, repeat or swap."""
    script = f"""
        my $filler = pack("C*", 0..255) x 255 . "\\0" x 252;
        print pack("N", $_), $filler for 0..{count - 1};
    """
    return ["perl", "-e", script]


class BlockChecker:
    """Compares stdout with what `numbered_blocks` writes, without keeping it."""

    def __init__(self):
        self.blocks = 0
        self._pending = bytearray()

    def feed(self, event):
        assert event["type"] not in ("resync_required", "error"), event
        if event["type"] != "stdout":
            return
        self._pending += event.data
        while len(self._pending) >= NUMBERED_BLOCK_SIZE:
            expected = self.blocks.to_bytes(4, "big") + BINARY_FILLER
            intact = self._pending[:NUMBERED_BLOCK_SIZE] == expected
            assert intact, f"block {self.blocks} is damaged"
            del self._pending[:NUMBERED_BLOCK_SIZE]
            self.blocks += 1

    def assert_complete(self, count):
        assert (self.blocks, len(self._pending)) == (count, 0)


def assert_clock_is_right(sandbox):
    before = time.time()
    guest_time = float(sandbox.sh(["date", "+%s.%N"]))
    assert before - 2 <= guest_time <= time.time() + 2


def boot_id(sandbox):
    return sandbox.sh(["cat", "/proc/sys/kernel/random/boot_id"])
