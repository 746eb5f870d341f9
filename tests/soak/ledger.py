"""What the model knows between rounds, and its verdict on each."""

from dataclasses import replace

from support.envd import Envd

from soak import wire
from soak.content import Content
from soak.history import Snapshot, Violation
from soak.model import RESIDENT, WITH_MEMORY, World, explore, setting_of


def require(holds, complaint):
    if not holds:
        raise Violation(complaint)


class Ledger:
    def __init__(self):
        self.sandboxes = {}  # The worlds that each may be in, which agree on its state.
        self.stillborn = []  # Sandboxes whose create failed.
        self.snapshots = {}
        self.envd_headers = {}
        self.killed_vmms = []
        self.files_checked = 0

    def states(self):
        return {id: next(iter(worlds)).state for id, worlds in self.sandboxes.items()}

    def judge(self, played, audit):
        """`audit` has read the records since the round ended."""
        self.played, self.audit = played, audit
        resident = sum(state in RESIDENT for state in self.states().values())
        self.settings = {call: setting_of(call, played, resident) for call in played.calls}
        self.captures = {call: set() for call in played.calls}
        self.stillborn = [id for id in self.stillborn if id in audit.records]
        touched = {event.target for event in played.calls + played.faults}
        for id, state in self.states().items():
            has_changed = audit.records.get(id, {}).get("state") != state
            if id in touched or has_changed or played.struck("server_killed"):
                self._follow(id, self.sandboxes[id])
        self._judge_births()
        self._judge_snapshots()
        for id in self.sandboxes.keys() - self.envd_headers.keys():
            self.envd_headers[id] = Envd(audit.server, wire.e2b_id_of(id)).headers

    def _follow(self, id, before):
        """Keeps the worlds that the round can have led to and that agree with what is there now."""
        settings = {call: each for call, each in self.settings.items() if call.target == id}
        kills = [fault for fault in self.played.struck("vmm_killed") if fault.target == id]
        worlds = explore(before, settings, kills)
        was = "/".join({world.state for world in before})
        require(worlds, f"{id} was {was}, and no order of its calls explains their answers")
        state = self.audit.records.get(id, {"state": "deleted"})["state"]
        legal = sorted({world.state for world in worlds})
        require(state in legal, f"{id} was {was} and is {state}, but can only be {legal}")
        worlds = {world for world in worlds if world.state == state}
        if state != "deleted":
            worlds = self._read(id, state, worlds)
        for call, content in frozenset().union(*(world.captures for world in worlds)):
            self.captures[call].add(content)
        self.sandboxes[id] = {replace(world, captures=frozenset()) for world in worlds}
        if state == "deleted":
            del self.sandboxes[id]
        for call in settings:
            if (call.action, call.outcome) == ("rollback", "done") and state != "deleted":
                call.snapshot.was_read = True

    def _read(self, id, state, worlds):
        seen = self.audit.files_of(id)
        self.files_checked += len(seen)
        # A guest that sleeps cannot be asked, and its disk holds only what it flushed.
        is_asleep = state in WITH_MEMORY[1:]
        verdicts = {
            world: (world.content.without_memory() if is_asleep else world.content).objections(seen)
            for world in worlds
        }
        mildest = min(verdicts.values(), key=len)
        require(not mildest, f"in {id}, which is {state}, {'; '.join(mildest)}")
        return {
            world if is_asleep else replace(world, content=world.content.knowing(seen))
            for world, objections in verdicts.items()
            if not objections
        }

    def _judge_births(self):
        strangers = self.audit.records.keys() - self.sandboxes.keys() - set(self.stillborn)
        known = self.envd_headers.keys()
        struck = {fault.target for fault in self.played.struck("vmm_killed")} - known
        births = [call for call in self.played.calls if call.action in ("create", "fork")]
        for call in births:
            self._judge_failures(call, struck)
            strangers -= set(call.born)
            if call.outcome == "done":
                for id in call.born:
                    self._welcome(id, [call])
            else:
                self.stillborn += [id for id in call.born if id in self.audit.records]
        # E2B's fork has no key, so its children are unknown to a client that lost the answer.
        unanswered = [call for call in births if (call.action, call.outcome) == ("fork", "unknown")]
        for id in sorted(strangers):
            origin = self.audit.records[id]["origin"] or {"type": None, "sandbox_id": None}
            forks = [call for call in unanswered if call.target == origin["sandbox_id"]]
            short = [call for call in forks if len(call.born) < call.count]
            require(short and origin["type"] == "fork", f"no call accounts for {id}")
            short[0].born.append(id)
            self._welcome(id, forks)

    def _judge_failures(self, call, struck):
        setting = self.settings[call]
        if call.action == "create":
            excuses = {"done": True, "quota": setting.crowded, "broken": struck}
            excuses["no_snapshot"] = setting.snapshot_deleted
            require(excuses.get(call.outcome), f"nothing explains {call}")
        elif call.outcome == "done":
            require(len(call.born + call.child_errors) == call.count, f"miscounted: {call}")
            for message in call.child_errors:
                is_excused = setting.crowded if "quota" in message else setting.crashed or struck
                require(is_excused, f"nothing explains the failed child of {call}")

    def _welcome(self, id, calls):
        source = calls[0].snapshot
        if calls[0].action == "fork":
            contents = set().union(*(self.captures[call] for call in calls))
        else:
            contents = source.contents if source else {Content()}
        require(contents, f"{id} was forked from a sandbox that had no memory")
        require(id not in self.envd_headers, f"{id} was given out twice")
        self._follow(id, {World("running", content) for content in contents})
        if source and self.states()[id] == "running":
            source.was_read = True

    def _judge_snapshots(self):
        listed = {record["id"]: record for record in self.audit.snapshots}
        for id, snapshot in list(self.snapshots.items()):
            calls = [call for call in self.played.calls if call.snapshot is snapshot]
            outcomes = {call.outcome for call in calls if call.action == "delete_snapshot"}
            require(outcomes <= {"done", "unknown"}, f"{id} could not be deleted")
            if listed.pop(id, None):
                require("done" not in outcomes, f"{id} is back from the dead")
            else:
                require(outcomes, f"{id} is lost")
                del self.snapshots[id]
        for call in self.played.calls:
            made = [id for id, record in listed.items() if record["label"] == call.name]
            counts = {"done": [1], "unknown": [0, 1]}.get(call.outcome, [0])
            if call.action == "snapshot":
                require(len(made) in counts, f"{len(made)} snapshots came of {call}")
            for id in made:
                require(self.captures[call], f"{id} cannot have been taken by {call}")
                self.snapshots[id] = Snapshot(id, call.with_memory, self.captures[call])
                del listed[id]
        require(not listed, f"no call accounts for {list(listed)}")
