"""The idle timeout and staged policies. Reading a sandbox's record is not an access."""

import time
from datetime import datetime

import pytest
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


CONDITIONS = {
    "access_idle": {"kind": "inactivity", "activity_source": "access"},
    "command_idle": {"kind": "inactivity", "activity_source": "command"},
    "guest_activity": {"kind": "guest_activity"},
    "capped": {"kind": "guest_activity", "max_guest_idle_extension": "2s"},
}


def lifecycle(condition, wake=(), **delays):
    stages = [{"condition_set": condition, "at": at, "action": do} for do, at in delays.items()]
    return {"wake": {"on": list(wake)}, "condition_sets": CONDITIONS, "stages": stages}


def set_lifecycle(sandbox, policy):
    change = {"mode": "set", "policy": policy}
    sandbox.api.operate("PATCH", sandbox.path, {"auto_lifecycle": change})


def test_stages_follow_one_another_and_outlast_a_restart(make_server):
    server = make_server().start()
    policy = lifecycle("access_idle", pause="1s", suspend="3s", stop="8s", delete="10s")
    sandbox = server.api.create(auto_lifecycle=policy)
    assert sandbox.record()["auto_lifecycle"] == policy
    sandbox.wait_for_state("paused")
    sandbox.wait_for_state("suspended")
    server.crash_and_restart()
    until(lambda: not sandbox.exists(), "the sandbox to go")


def test_only_the_named_use_wakes_a_sandbox(api, create):
    sandbox = create(auto_lifecycle=lifecycle("access_idle", wake=["command"], pause="1s"))
    stat = ("POST", f"{sandbox.path}/files:stat", {"path": "/etc"})
    sandbox.wait_for_state("paused")
    assert "paused" in api.send(*stat).json()["message"]
    assert sandbox.sh("echo woken") == "woken"

    set_lifecycle(sandbox, lifecycle("access_idle", wake=["access"], suspend="1s"))
    sandbox.wait_for_state("suspended")
    assert api.send(*stat).is_success


def test_file_calls_do_not_put_off_a_stage_that_waits_for_commands(api, create):
    sandbox = create(auto_lifecycle=lifecycle("command_idle", pause="1s"))
    stat = ("POST", f"{sandbox.path}/files:stat", {"path": "/etc"})
    until(lambda: not api.send(*stat).is_success, "the sandbox to pause under the calls")
    sandbox.wait_for_state("paused")


def test_a_busy_guest_puts_a_stage_off_up_to_the_cap(sandbox):
    busy = "timeout 6 sh -c 'while :; do :; done'; touch /tmp/done"
    sandbox.start(busy)
    set_lifecycle(sandbox, lifecycle("guest_activity", wake=["access"], pause="2s"))
    sandbox.wait_for_state("paused")
    assert sandbox.exec("test -e /tmp/done")["exit_code"] == 0

    sandbox.start("while :; do :; done")
    set_lifecycle(sandbox, lifecycle("capped", pause="2s"))
    sandbox.wait_for_state("paused")


def test_a_policy_can_give_way_to_the_default(api, create):
    sandbox = create(auto_lifecycle=lifecycle("access_idle", delete="1h"))
    api.operate("PATCH", sandbox.path, {"auto_lifecycle": {"mode": "inherit_template_default"}})
    record = sandbox.record()
    assert (record["auto_lifecycle"], record["idle_timeout"]) == (None, "21600s")
    assert seconds_left(record) > 21000


@pytest.mark.parametrize(
    ("policy", "named"),
    [
        (lifecycle("nowhere", pause="1s"), "nowhere"),
        (lifecycle("access_idle", suspend="1s", pause="2s"), "more severe"),
        (lifecycle("access_idle", pause="2s", suspend="2s"), "later"),
        (lifecycle("access_idle", hibernate="2s"), "hibernate"),
        (lifecycle("access_idle", wake=["mail"]), "mail"),
        ({"stage": []}, "stage"),
    ],
)
def test_a_bad_policy_is_refused_and_the_old_one_stays(api, shared, policy, named):
    change = {"auto_lifecycle": {"mode": "set", "policy": policy}}
    response = api.send("PATCH", shared.path, change)
    assert response.status_code in (400, 422)
    assert named in response.json()["message"]
    assert shared.record()["auto_lifecycle"] is None
