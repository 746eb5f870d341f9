"""The idle timeout. Reading a sandbox's record is not an access."""

import time
from datetime import datetime

from support.wait import until


def seconds_left(record):
    return datetime.fromisoformat(record["expires_at"]).timestamp() - time.time()


def test_an_idle_sandbox_suspends_wakes_on_access_and_suspends_again(create):
    sandbox = create(idle_timeout="1s")
    sandbox.wait_for_state("suspended")
    assert sandbox.sh("echo woken") == "woken"
    sandbox.wait_for_state("suspended")


def test_an_idle_sandbox_can_delete_itself(create):
    sandbox = create(idle_timeout="1s", idle_action="delete")
    until(lambda: not sandbox.exists(), "the sandbox to go")


def test_an_attached_stream_counts_as_access(create):
    sandbox = create(idle_timeout="1s", idle_action="delete")
    events = sandbox.command(["sleep", "3"]).run()
    assert events[-2].get("exit_code") == 0


def test_access_moves_the_deadline(create):
    sandbox = create(idle_timeout="30m")
    before = sandbox.record()
    assert (before["idle_timeout"], before["idle_action"]) == ("1800s", "suspend")
    assert 1700 < seconds_left(before) <= 1801
    sandbox.sh("sleep 1.1")
    assert sandbox.record()["expires_at"] > before["expires_at"]


def test_set_timeout_counts_from_now_and_wakes_nothing(api, sandbox):
    path = f"{sandbox.path}:set_timeout"
    answer = api.post(path, {"timeout": "1.5m"})
    assert (answer["sandbox_id"], answer["idle_timeout"]) == (sandbox.id, "90s")
    assert 60 < seconds_left(answer) <= 91
    api.refused(400, "POST", path, {"timeout": "0.5s"})
    api.post(path, {"timeout": "1s"})
    sandbox.wait_for_state("suspended")
    api.post(path, {"timeout": "1h"})
    record = sandbox.record()
    assert (record["state"], record["idle_timeout"]) == ("suspended", "3600s")


def test_an_empty_auto_lifecycle_turns_the_timeout_off(api, create):
    sandbox = create(auto_lifecycle={})
    record = sandbox.record()
    assert record["expires_at"] is record["idle_timeout"] is record["idle_action"] is None
    api.refused(412, "POST", f"{sandbox.path}:set_timeout", {"timeout": "1h"})
