"""What a sandbox or a snapshot must hold. Every write makes a file of its own, once."""

import functools
import hashlib
import random
from dataclasses import dataclass, replace

DISK_FOLDER = "/home/user"
MEMORY_FOLDER = "/dev/shm"


def is_in_memory(name):
    return "-memory-" in name


def is_from_command(name):
    return "-command-" in name


def path_of(name):
    return f"{MEMORY_FOLDER if is_in_memory(name) else DISK_FOLDER}/{name}"


def bytes_of(name):
    """A command appends these, so one that ran twice shows as damage."""
    if is_from_command(name):
        return name.encode()
    dice = random.Random(name)
    return dice.randbytes(dice.randint(2, 2 ** dice.randint(8, 18)))


def digest(data):
    return hashlib.md5(data).hexdigest()


@functools.cache
def digest_of(name):
    return digest(bytes_of(name))


def on_disk(names):
    return frozenset(name for name in names if not is_in_memory(name))


@dataclass(frozen=True)
class Content:
    """Files by what is promised of them. No other may exist."""

    sure: frozenset = frozenset()  # Whole.
    flushed: frozenset = frozenset()  # Those of `sure` that outlast the VM.
    maybe: frozenset = frozenset()  # Whole or absent: the write was not acknowledged.
    torn: frozenset = frozenset()  # Anything: the VM ended before they were flushed.

    def plus(self, name):
        return replace(self, sure=self.sure | {name})

    def perhaps(self, names):
        return replace(self, maybe=self.maybe | names)

    def flush(self, but=frozenset()):
        return replace(self, flushed=self.flushed | on_disk(self.sure - but))

    def without_memory(self):
        torn = self.torn | on_disk(self.sure | self.maybe)
        return Content(self.flushed, self.flushed, frozenset(), torn - self.flushed)

    def objections(self, seen):
        """`seen` has the digest of each file that was found."""
        found = [f"{name} is lost" for name in self.sure - seen.keys()]
        for name in seen.keys() - self.torn:
            is_just_opened = is_from_command(name) and seen[name] == digest(b"")
            if name not in self.sure | self.maybe:
                found.append(f"{name} should not be there")
            elif seen[name] != digest_of(name) and (name in self.sure or not is_just_opened):
                found.append(f"{name} has other bytes than were written")
        return sorted(found)

    def knowing(self, seen):
        """What has been seen whole must stay, and what a crash took must not return."""
        whole = frozenset(name for name in seen if seen[name] == digest_of(name))
        return Content(
            sure=self.sure | whole,
            flushed=self.flushed | (self.torn & whole),
            maybe=self.maybe - whole,
            torn=self.torn.intersection(seen) - whole,
        )
