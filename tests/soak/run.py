"""A whole soak: rounds, the verdict on each, and the report."""

import collections
import random
import time

from support import host
from support.settings import REPO

from soak import wire
from soak.audit import Audit, eventually
from soak.history import Violation
from soak.ledger import Ledger, require
from soak.planner import Planner
from soak.stage import Stage

# Memory for more VMs than the quota allows, whatever the host has.
CONFIG = "[capacity]\nmemory_mib = 8192\n"
ROUNDS_SHOWN = 3


class Soak:
    def __init__(self, server, seed, patient=False):
        self.server = server
        self.seed = seed
        self.dice = random.Random(seed)
        self.ledger = Ledger()
        self.planner = Planner(seed, self.ledger, patient)
        self.stage = Stage(server, self.ledger, self.dice)
        self.stage.start_server()
        server.wait_until_ready()
        self.audit = Audit(server)
        self.rounds = []
        self.headings = []
        self.answered = []
        self.faults = collections.Counter()
        self.keys_repeated = 0

    def run(self, faults, minutes=0, progress=lambda: None):
        """Goes on until both figures are reached, and leaves the server empty."""
        while self.faults.total() < faults or self.stage.now() < 60 * minutes:
            self.play(self.planner.round())
            progress()
        for planned in self.planner.closing_rounds():
            self.play(planned)
        require(not self.audit.records and not self.audit.snapshots, "something is left")

    def play(self, planned):
        self.rounds.append(planned)
        clock = time.strftime("%H:%M:%S", time.gmtime())
        self.headings.append(
            f"round {len(self.rounds)}, at {self.stage.now():.3f} s or {clock} UTC, "
            f"from {self.ledger.states()}"
        )
        try:
            self.stage.play(planned)
            self.stage.require_server()
            self._repeat_old_keys()
            eventually(self._objections)
            self.ledger.judge(planned, self.audit)
        except Exception as error:
            raise Violation(self._report(error)) from error
        self.faults.update(fault.kind for fault in planned.faults if fault.has_struck)
        # A create from a snapshot that has since been deleted is refused before its key is read.
        self.answered += [c for c in planned.calls if c.receipt and not (c.born and c.snapshot)]

    def _objections(self):
        self.ledger.killed_vmms = list(filter(host.is_alive, self.ledger.killed_vmms))
        return [f"{vmm} lives on" for vmm in self.ledger.killed_vmms] or self.audit.objections()

    def _repeat_old_keys(self):
        for call in self.dice.sample(self.answered, min(2, len(self.answered))):
            response = self.server.http.send(wire.request_for(call, self.server, {}))
            is_same = wire.receipt_in(call, response) == call.receipt
            require(is_same, f"a repeat got {response.text}, and the first was {call}")
            self.keys_repeated += 1

    def _history(self):
        pairs = zip(self.headings, self.rounds, strict=True)
        return ["\n".join([heading, *played.lines()]) for heading, played in pairs]

    def _report(self, error):
        folder = REPO / "build/soak" / f"seed-{self.seed}"
        folder.mkdir(parents=True, exist_ok=True)
        history = self._history()
        (folder / "history.txt").write_text("\n".join(history))
        (folder / "server.log").write_text(self.server.log())
        told = [line for line in self.server.log().splitlines() if "debug" not in line]
        return "\n".join(
            [
                *history[-ROUNDS_SHOWN:],
                "The server's last words:",
                *told[-20:],
                f"With seed {self.seed}: {error if isinstance(error, Violation) else repr(error)}",
                f"The whole history and the server's log are in {folder}",
            ]
        )

    def summary(self):
        calls = [call for played in self.rounds for call in played.calls]
        outcomes = collections.defaultdict(collections.Counter)
        for call in calls:
            outcomes[f"{call.api} {call.action}"][call.outcome] += 1
        lines = [
            f"Seed {self.seed}: {self.stage.now() / 60:.1f} minutes, {len(self.rounds)} rounds, "
            f"{len(calls)} calls, {self.faults.total()} faults"
        ]
        for kind, counts in sorted(outcomes.items()):
            detail = ", ".join(f"{count} {outcome}" for outcome, count in counts.most_common())
            lines.append(f"  {kind:24}{counts.total():6}  {detail}")
        lines += [f"  {kind:24}{count:6}" for kind, count in sorted(self.faults.items())]
        lost = sum(bool(call.repeats) for call in calls)
        lines.append(
            f"{lost} calls were repeated after a lost answer, and {self.keys_repeated} keys later "
            f"on; files were checked {self.ledger.files_checked} times"
        )
        return "\n".join(lines)
