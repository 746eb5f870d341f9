"""The operations that are struck, each with what must hold afterwards.

A scenario is used for one trial after another. `prepare` returns the request, and `check` hears
whether it succeeded. After a failure the request is made once more, and must succeed then.
"""

from notes import is_on_disk, read_note, write_note
from support.api import WAIT, unique
from support.sandbox import Sandbox
from support.snapshots import delete_snapshot, snapshot


class Scenario:
    def __init__(self, server):
        self.server = server
        self.sandbox = None

    @property
    def api(self):
        return self.server.api

    def begin(self):
        """Leaves `sandbox` running, with a new note."""
        self.sandbox = self.sandbox or self.api.create()
        self.note = write_note(self.sandbox)

    def action(self, name, body=None):
        return "POST", f"{self.sandbox.path}{name}", body

    def finish(self, accepted):
        """The error's message, or nothing."""
        self.operation = self.api.finish(accepted)
        return (self.operation["terminal_error"] or {}).get("message")

    def others(self):
        ids = {record["id"] for record in self.api.list("/v1/sandboxes")}
        return [Sandbox(self.api, each) for each in ids - {self.sandbox and self.sandbox.id}]

    def assert_untouched(self):
        assert (self.sandbox.state(), read_note(self.sandbox)) == ("running", self.note)


class Create(Scenario):
    def prepare(self):
        return "POST", "/v1/sandboxes", {"template": "base"}

    def check(self, succeeded):
        made = self.others()
        if succeeded:
            assert [each.id for each in made] == [self.operation["target_id"]]
            assert write_note(made[0]) == read_note(made[0])
        else:
            assert [each.state() for each in made] in ([], ["failed"])
        self.api.delete_sandboxes()


class Pause(Scenario):
    verb, goal = "pause", "paused"

    def prepare(self):
        self.begin()
        return self.action(f":{self.verb}")

    def check(self, succeeded):
        if succeeded:
            assert self.sandbox.state() == self.goal
            self.sandbox.act("wake")
        self.assert_untouched()


class Suspend(Pause):
    verb, goal = "suspend", "suspended"


class Wake(Scenario):
    def prepare(self):
        self.begin()
        self.sandbox.act("suspend")
        return self.action(":wake")

    def check(self, succeeded):
        if succeeded:
            self.assert_untouched()
        else:
            assert self.sandbox.state() == "suspended"


class Snapshot(Scenario):
    def prepare(self):
        self.begin()
        return self.action("/snapshots", {})

    def check(self, succeeded):
        self.assert_untouched()
        taken = self.api.list("/v1/snapshots")
        assert [each["id"] for each in taken] == (
            [self.operation["result"]["snapshot_id"]] if succeeded else []
        )
        for record in taken:
            clone = self.api.create(template=record["id"])
            assert read_note(clone) == self.note
            clone.delete()
            delete_snapshot(self.api, record)


class Fork(Scenario):
    def prepare(self):
        self.begin()
        return self.action(":fork", {"count": 1})

    def finish(self, accepted):
        error = super().finish(accepted)
        return error or self.operation["result"]["results"][0].get("error", {}).get("message")

    def check(self, succeeded):
        self.assert_untouched()
        children = self.others()
        if succeeded:
            (result,) = self.operation["result"]["results"]
            assert [child.id for child in children] == [result["sandbox_id"]]
            assert read_note(children[0]) == self.note
        else:
            # A full disk may have refused the delete of one that did not start.
            assert [child.state() for child in children] in ([], ["failed"])
        for child in children:
            child.delete()


class Rollback(Scenario):
    target = None

    def prepare(self):
        if not self.target:
            self.begin()
            self.target, self.old_note = snapshot(self.sandbox), self.note
        self.begin()
        return self.action(":rollback", {"snapshot_name": self.target["id"], "auto_restart": True})

    def check(self, succeeded):
        state = self.sandbox.state()
        if succeeded:
            assert (state, read_note(self.sandbox)) == ("running", self.old_note)
        elif state == "running":
            self.assert_untouched()
        elif state == "suspended":
            self.sandbox.act("wake")
            assert read_note(self.sandbox) == self.old_note
        else:
            assert self.sandbox.ready_condition()["reason"] == "rollback_failed"


class Stop(Scenario):
    def prepare(self):
        self.begin()
        return self.action(":stop")

    def check(self, succeeded):
        if not succeeded and self.sandbox.state() == "running":
            return self.assert_untouched()
        assert self.sandbox.state() == "stopped"
        assert is_on_disk(self.server.folder_of(self.sandbox) / "disk", self.note)
        if succeeded:
            self.sandbox.delete()
            self.sandbox = None


class Delete(Scenario):
    def prepare(self):
        self.sandbox = self.api.create()
        return "DELETE", self.sandbox.path, None

    def check(self, succeeded):
        assert self.sandbox.exists() != succeeded


class Build(Scenario):
    def prepare(self):
        self.name, self.note = unique(), unique("note")
        dockerfile = f"FROM base\nRUN echo {self.note} >/note"
        return "POST", f"/v1/templates/{self.name}/builds", {"dockerfile": dockerfile}

    def finish(self, accepted):
        record, path = accepted, f"/v1/templates/{self.name}/builds/{accepted['id']}"
        while not record["completed_at"]:
            record = self.api.call("GET", path, headers=WAIT)
        return None if record["state"] == "succeeded" else str(record["error"])

    def check(self, succeeded):
        if not succeeded:
            self.api.refused(404, "GET", f"/v1/templates/{self.name}")
            return
        sandbox = self.api.create(template=self.name)
        assert sandbox.sh("cat /note") == self.note
        sandbox.delete()


SCENARIOS = {
    "create": Create,
    "pause": Pause,
    "suspend": Suspend,
    "wake": Wake,
    "snapshot": Snapshot,
    "fork": Fork,
    "rollback": Rollback,
    "stop": Stop,
    "delete": Delete,
    "build": Build,
}
