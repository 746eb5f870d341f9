"""Chooses each round's calls and faults from the seed and from what the last round left."""

import itertools
import random

from soak.history import WRITES, Call, Fault, Round
from soak.model import LIVE, RUNNING_QUOTA

CLIENTS = 3
MOST_SANDBOXES = 6
MOST_SNAPSHOTS = 3
# Past both of the server's limits: 30 seconds for a guest, and then 60 for its VMM.
HANG_SECONDS = 100

FAULT_KINDS = ["server_killed", "vmm_killed", "vmm_frozen", "client_vanished"]
IN_E2B = {*WRITES, "create", "suspend", "stop", "delete", "snapshot", "fork", "delete_snapshot"}
ENDED = {"rollback": 4, "delete": 3, "snapshot": 1, "start": 1, "connect": 1, "stop": 1}
ASLEEP = {"wake": 4, "connect": 4, "fork": 1, "snapshot": 1, "rollback": 1, "stop": 1, "delete": 1}
WEIGHTS = {
    "running": {"command": 9, "upload": 9, "pause": 3, "suspend": 6, "snapshot": 3, "fork": 3}
    | {"rollback": 2, "stop": 1, "kill": 0.5, "delete": 1},
    "paused": ASLEEP | {"resume": 4, "suspend": 3},
    "suspended": ASLEEP | {"restore": 3, "start": 2},
    "stopped": ENDED,
    "failed": ENDED,
}
LEADS_TO = {"pause": "paused", "suspend": "suspended", "stop": "stopped", "kill": "stopped"}


class Planner:
    """`patient` allows what takes long: boots, and VMMs that hang."""

    def __init__(self, seed, ledger, patient):
        self.dice = random.Random(seed)
        self.ledger = ledger
        self.patient = patient
        self.numbers = itertools.count(1)
        self.deck = []

    def call(self, action, **fields):
        return Call(next(self.numbers), action, **fields)

    def round(self):
        states = self.ledger.states()
        # Few targets, so that the clients meet.
        targets = self.dice.sample(list(states), min(len(states), self.dice.randint(1, 3)))
        clients = [self._client({id: states[id] for id in targets}) for _ in range(CLIENTS)]
        planned = Round([client for client in [*clients, *self._upkeep(states)] if client])
        for call in planned.calls:
            call.delay = self.dice.choice([0, 0, self.dice.uniform(0, 0.2)])
            if call.action == "connect" or (call.action in IN_E2B and self._chance(0.45)):
                call.api = "e2b"
        planned.faults = [self._fault(planned) for _ in range(self.dice.choice([0, 1, 2, 2, 3]))]
        if self._chance(0.1):
            planned.faults.append(Fault("spare_killed", self.dice.choice(planned.calls), 0))
        self._limit_waits(planned, states)
        return planned

    def _chance(self, probability):
        return self.dice.random() < probability

    def _client(self, guesses):
        calls = []
        for _ in range(self.dice.randint(1, 3) if guesses else 0):
            target = self.dice.choice(list(guesses))
            # Now and then it asks for what makes no sense.
            weights = WEIGHTS[self.dice.choice(LIVE) if self._chance(0.08) else guesses[target]]
            [action] = self.dice.choices(list(weights), list(weights.values()))
            calls.append(self._call_on(target, action, guesses[target]))
            if action not in ("snapshot", "fork"):
                guesses[target] = LEADS_TO.get(action, "running")
        return calls

    def _call_on(self, target, action, state):
        snapshots = list(self.ledger.snapshots.values())
        if action == "rollback" and snapshots:
            snapshot = self.dice.choice(snapshots)
            return self.call(action, target=target, snapshot=snapshot, restarts=self._chance(0.6))
        if action in ("snapshot", "rollback") and len(snapshots) < MOST_SNAPSHOTS:
            with_memory = self._chance(0.1 if state in ("stopped", "failed") else 0.8)
            return self.call("snapshot", target=target, with_memory=with_memory)
        if action == "fork" and len(self.ledger.sandboxes) < MOST_SANDBOXES:
            return self.call(action, target=target, count=self.dice.randint(1, 2))
        if action in (*WRITES, "snapshot", "fork"):
            write = self.dice.choice(WRITES)
            return self.call(write, target=target, with_memory=self._chance(0.4))
        return self.call(action, target=target)

    def _upkeep(self, states):
        """More clients, which keep the numbers of sandboxes and snapshots about level."""
        snapshots = list(self.ledger.snapshots.values())
        calls = [self.call("delete", target=id) for id in self.ledger.stillborn]
        running = sum(state == "running" for state in states.values())
        if len(states) >= MOST_SANDBOXES or running >= RUNNING_QUOTA:
            calls.append(self.call("delete", target=self.dice.choice(list(states))))
        if running < 2 or self._chance(0.15):
            sources = [None, *(snapshot for snapshot in snapshots if snapshot.has_memory)]
            calls.append(self.call("create", snapshot=self.dice.choice(sources)))
        read = [snapshot for snapshot in snapshots if snapshot.was_read]
        if read and len(snapshots) >= MOST_SNAPSHOTS:
            calls.append(self.call("delete_snapshot", snapshot=self.dice.choice(read)))
        return [[call] for call in calls]

    def _fault(self, planned):
        self.deck = self.deck or self.dice.sample(FAULT_KINDS, len(FAULT_KINDS))
        weights = [1 if call.action in WRITES else 3 for call in planned.calls]
        [call] = self.dice.choices(planned.calls, weights)
        fault = Fault(self.deck.pop(), call, self.dice.uniform(0, 1.1))
        if fault.kind.startswith("vmm"):
            fault.target = None if call.action == "fork" and self._chance(0.5) else call.target
            fault.seconds = self.dice.uniform(0.1, 1.5)
        return fault

    def _limit_waits(self, planned, states):
        kinds = [fault.kind for fault in planned.faults]
        if self.patient and "vmm_frozen" in kinds and "server_killed" not in kinds:
            freeze = planned.faults[kinds.index("vmm_frozen")]
            if freeze.target and self._chance(0.04):
                freeze.seconds = HANG_SECONDS
        if self.patient and self._chance(0.1):
            return
        # A boot costs as much as thirty restores.
        ending = {id for id, state in states.items() if state in ("stopped", "failed")}
        ending |= {fault.target for fault in planned.faults if fault.kind == "vmm_killed"}
        ending |= {c.target for c in planned.calls if c.action in ("stop", "kill", "rollback")}
        for call in planned.calls:
            if call.action in ("start", "connect") and call.target in ending:
                call.action, call.api = "wake", "native"
            call.restarts = call.restarts and call.snapshot.has_memory

    def closing_rounds(self):
        """Reads all that is still kept, and then deletes it."""

        def alone(action, **fields):
            return Round([[self.call(action, **fields)]])

        ledger = self.ledger
        for id in sorted(ledger.states(), key=lambda id: ledger.states()[id] == "suspended"):
            if ledger.states()[id] in ("paused", "suspended"):
                yield alone("wake", target=id)
            yield alone("delete", target=id)
        yield alone("create")
        [reader] = ledger.states()
        for snapshot in list(ledger.snapshots.values()):
            yield alone("rollback", target=reader, snapshot=snapshot, restarts=snapshot.has_memory)
            yield alone("delete_snapshot", snapshot=snapshot)
        for id in [reader, *ledger.stillborn]:
            yield alone("delete", target=id)
