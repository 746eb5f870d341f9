"""What the clients asked, what they were told, and which faults struck meanwhile."""

import math
from dataclasses import dataclass, field

WRITES = ("command", "upload")
VM_STARTERS = ("create", "fork", "restore", "wake", "start", "connect")


class Violation(AssertionError):
    """Something happened that the model does not allow."""


@dataclass(eq=False)
class Snapshot:
    id: str
    has_memory: bool
    contents: set  # It holds one of these.
    was_read: bool = False


@dataclass(eq=False)
class Call:
    """One request with its repeats. It took effect, if at all, between `began` and `ended`.

    | Outcome | The client was told |
    | done, already | Success; that the sandbox was in that state already |
    | conflict, gone | That the state forbids it; that there is no such sandbox |
    | quota, no_snapshot | That the quota is used up; that there is no such snapshot |
    | broken | Any other failure |
    | unknown | Nothing, so it may take effect until the round's end |
    | cut | Nothing, and it had not sent all of its request |
    """

    number: int
    action: str
    api: str = "native"
    target: str | None = None
    snapshot: Snapshot | None = None  # To start from, roll back to or delete.
    with_memory: bool = True  # For a snapshot or a write.
    restarts: bool = False
    count: int = 1
    delay: float = 0
    began: float = math.inf
    ended: float = math.inf
    outcome: str = "unknown"
    answer: str = ""
    repeats: int = 0
    receipt: str | None = None  # What a repeat under its key must name.
    born: list = field(default_factory=list)
    child_errors: list = field(default_factory=list)

    @property
    def name(self):
        """Its idempotency key, and the name of the file or snapshot that it makes."""
        return f"soak-{self.action}-{'memory' if self.with_memory else 'disk'}-{self.number}"

    @property
    def vms_wanted(self):
        if self.action == "rollback":
            return int(self.restarts)
        return self.count if self.action in VM_STARTERS else 0

    def __str__(self):
        words = [f"#{self.number}", self.api, self.action, self.target]
        if self.action in (*WRITES, "snapshot"):
            words.append(self.name)
        words += [self.snapshot and self.snapshot.id, self.restarts and "and restart"]
        words += [self.action == "fork" and f"x{self.count}", "->", self.outcome, *self.born]
        words += [self.repeats and f"(sent {self.repeats + 1} times)", self.answer]
        return f"{span(self)} {' '.join(filter(None, words + self.child_errors))}"


@dataclass(eq=False)
class Fault:
    kind: str
    call: Call  # The fault comes this `fraction` of its usual time after this call begins.
    fraction: float
    target: str | None = None  # Of a VMM. None is the next sandbox that is born.
    seconds: float = 0  # That a VMM stays frozen, at most.
    began: float = math.inf
    ended: float = math.inf

    @property
    def has_struck(self):
        return self.began < math.inf

    def __str__(self):
        return f"{span(self)} FAULT {self.kind} {self.target or ''} during #{self.call.number}"


@dataclass
class Round:
    clients: list  # The calls of each, which it makes one after another.
    faults: list = field(default_factory=list)

    @property
    def calls(self):
        return [call for client in self.clients for call in client]

    def struck(self, *kinds):
        return [fault for fault in self.faults if fault.has_struck and fault.kind in kinds]

    def crashed_during(self, call):
        return any(overlap(call, fault) for fault in self.struck("server_killed"))

    def lines(self):
        events = self.calls + [fault for fault in self.faults if fault.has_struck]
        return [str(event) for event in sorted(events, key=lambda event: event.began)]


def overlap(one, other):
    return one is not other and one.began <= other.ended and other.began <= one.ended


def span(event):
    return f"[{event.began:8.3f} {event.ended:8.3f}]"
