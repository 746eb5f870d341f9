import time

import pytest
from support.api import unique
from support.guest import PAUSE, assert_clock_is_right
from support.streams import only, output, types
from support.wait import until

REACHED_BY = {"paused": "pause", "suspended": "suspend", "stopped": "stop"}


@pytest.mark.parametrize(
    "steps",
    [
        [("pause", "paused"), ("resume", "running"), ("pause", "paused"), ("wake", "running")],
        [("suspend", "suspended"), ("restore", "running")],
        [("pause", "paused"), ("suspend", "suspended"), ("start", "running")],
        [("pause", "paused"), ("stop", "stopped")],
        [("suspend", "suspended"), ("kill", "stopped")],
    ],
    ids=lambda steps: "-".join(action for action, _ in steps),
)
def test_legal_transitions_and_their_repeats(sandbox, steps):
    for action, state in steps:
        for repeated in False, True:
            operation = sandbox.act(action)
            result = operation["result"]
            assert (operation["kind"], result["action"]) == (f"{action}_sandbox", action)
            assert result["state"] == sandbox.state() == state
            already = (result["controller_response"] or {}).get("already_completed", False)
            assert already == repeated
        condition = sandbox.ready_condition()
        assert (condition["status"] == "true", condition["reason"]) == (state == "running", state)


@pytest.mark.parametrize(
    ("state", "actions", "remedy"),
    [
        ("suspended", ["pause", "resume"], "wake"),
        ("stopped", ["pause", "suspend", "wake", "resume", "restore"], "start"),
    ],
)
def test_an_illegal_transition_is_a_failed_operation(sandbox, state, actions, remedy):
    sandbox.act(REACHED_BY[state])
    for action in actions:
        operation = sandbox.attempt(action)
        assert (operation["state"], operation["terminal_error_code"]) == ("failed", "conflict")
        error = operation["terminal_error"]
        assert (error["state"], error["wake"]) == (state, f"POST {sandbox.path}:{remedy}")
    assert sandbox.state() == state


@pytest.mark.parametrize(
    ("state", "remedy"), [("paused", "wake"), ("suspended", "wake"), ("stopped", "start")]
)
def test_a_sandbox_that_is_not_running_says_how_to_wake_it(api, sandbox, state, remedy):
    pending = sandbox.command(["true"])
    sandbox.act(REACHED_BY[state])
    body = {"command": ["true"]}
    for refusal in [
        api.refused(409, "POST", f"{sandbox.path}/commands", body),
        api.refused(409, "POST", f"{sandbox.path}:exec", body),
        api.refused(409, "GET", f"{sandbox.path}/processes"),
        pending.attach_refused(409),
    ]:
        assert refusal.details == {
            "reason": "sandbox_not_running",
            "state": state,
            "wake": f"POST {sandbox.path}:{remedy}",
        }
    assert sandbox.state() == state


def test_every_file_survives_ten_suspends_and_a_loop_keeps_going(sandbox):
    sandbox.start("while :; do echo tick >>ticks; sleep 0.1; done")
    for count in range(1, 11):
        sandbox.sh(f"echo {count} >file-{count:02}")
        sandbox.act("suspend", "wake")
        assert sandbox.sh("cat file-*").split() == [str(n) for n in range(1, count + 1)]
        sandbox.sh('was=$(wc -l <ticks); while [ "$(wc -l <ticks)" = "$was" ]; do :; done')


def test_twenty_suspends_with_no_gap(sandbox):
    for _ in range(20):
        sandbox.act("suspend", "wake")
        assert sandbox.exec(["true"])["exit_code"] == 0


@pytest.mark.parametrize("transport", ["events", "websocket"])
def test_a_stream_lives_through_a_pause_and_a_suspend(sandbox, transport):
    command = sandbox.command(f"{PAUSE}; echo after")
    with getattr(command, transport)() as stream:
        stream.until_output(b"waiting\n")
        sandbox.act("pause", "resume", "suspend")
        assert types(stream.until("backend_reconnecting")) == ["backend_reconnecting"]
        sandbox.act("wake")
        command.signal(10)
        events = stream.rest()
    assert types(events) == ["backend_reconnected", "stdout", "process_exited", "closed"]
    assert output(events) == b"after\n"


@pytest.mark.parametrize("ending", ["kill", "delete"])
def test_a_stream_ends_with_an_error_when_its_sandbox_does(sandbox, ending):
    with sandbox.command(["sleep", "600"]).events() as stream:
        stream.until("process_started")
        sandbox.delete() if ending == "delete" else sandbox.act(ending)
        assert types(stream.rest())[-2:] == ["error", "closed"]


def test_a_stop_keeps_files_and_no_command_runs_a_second_time(api, sandbox):
    key = unique()
    script = "echo ran >>runs; echo begun; sleep 600"
    command = sandbox.command(script, key=key)
    with command.events() as stream:
        stream.until_output(b"begun")
    sandbox.act("stop", "start")
    assert sandbox.record()["started_from"] == "boot"
    assert api.list(f"{sandbox.path}/processes") == []
    assert only(command.run(), "error")
    assert sandbox.sh(["cat", "runs"]) == "ran"


class TestGuestThatEndsItself:
    @staticmethod
    def end(sandbox, script):
        with sandbox.command(f"echo kept >/note; sync; {script}", user="root").events() as stream:
            return stream.rest()

    def test_a_panic_fails_the_sandbox_and_shows_on_the_console(self, api, sandbox):
        events = self.end(sandbox, "echo c >/proc/sysrq-trigger")
        assert types(events)[-2:] == ["error", "closed"]
        sandbox.wait_for_state("failed")
        assert sandbox.record()["failure_code"] == "runtime_failure"
        assert sandbox.ready_condition()["reason"] == "guest_panic"
        assert "Kernel panic" in sandbox.console()
        refusal = api.refused(409, "POST", f"{sandbox.path}/commands", {"command": ["true"]})
        assert refusal.details == {"reason": "sandbox_not_running", "state": "failed"}
        assert sandbox.attempt("wake")["terminal_error_code"] == "conflict"

        sandbox.act("start")
        assert sandbox.record()["failure_code"] is None
        assert sandbox.sh(["cat", "/note"]) == "kept"

    @pytest.mark.parametrize(
        ("script", "reason"),
        [
            ("echo o >/proc/sysrq-trigger; sleep 600", "guest_powered_off"),
            # reboot(2) with LINUX_REBOOT_CMD_HALT and LINUX_REBOOT_CMD_RESTART.
            ("perl -e 'syscall 169, 0xfee1dead, 672274793, 0xcdef0123'", "guest_powered_off"),
            ("perl -e 'syscall 169, 0xfee1dead, 672274793, 0x1234567'", "guest_rebooted"),
        ],
        ids=["power-off", "halt", "reboot"],
    )
    def test_powering_off_stops_the_sandbox(self, sandbox, script, reason):
        self.end(sandbox, script)
        sandbox.wait_for_state("stopped")
        assert sandbox.ready_condition()["reason"] == reason
        assert sandbox.record()["failure_code"] is None


def test_the_console_is_bounded_and_readable_in_any_state(sandbox):
    sandbox.sh("{ yes flooding | head -c 300K; echo the-last-line; } >/dev/console", user="root")
    until(lambda: "the-last-line" in sandbox.console(), "the console's end")
    for action in "pause", "suspend", "stop":
        sandbox.act(action)
        console = sandbox.console()
        assert "the-last-line" in console
        assert len(console.encode()) <= 256 * 1024


@pytest.fixture(scope="session")
def sleeper(server):
    """A suspended sandbox, and the time of its suspend."""
    sandbox = server.api.create()
    assert_clock_is_right(sandbox)
    sandbox.act("suspend")
    return sandbox, time.monotonic()


@pytest.mark.first
def test_a_suspended_sandbox_has_no_deadline(sleeper):
    record = sleeper[0].record()
    assert (record["state"], record["expires_at"]) == ("suspended", None)


@pytest.mark.last
def test_the_clock_is_right_after_a_minute_asleep_and_in_a_clone_of_an_old_snapshot(
    sleeper, create
):
    sandbox, suspended_at = sleeper
    time.sleep(max(0, suspended_at + 60 - time.monotonic()))
    sandbox.act("wake")
    assert_clock_is_right(sandbox)
    assert_clock_is_right(create())
