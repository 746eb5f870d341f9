import base64
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.api import unique
from support.settings import MIB, SLOWNESS
from support.wait import until

UNSTARTABLE = [
    ("command", {"command": ["no-such-program"]}, "no-such-program"),
    ("command", {"command": ["/etc/passwd"]}, "/etc/passwd"),
    ("cwd", {"command": ["true"], "cwd": "/no/such/folder"}, "/no/such/folder"),
    ("user", {"command": ["true"], "user": "no-such-user"}, "no-such-user"),
]


def test_one_call_gives_both_streams_and_the_exit_code(api, shared):
    result = shared.exec("echo out; echo err >&2; exit 3")
    process = api.get(f"{shared.path}/processes/{result.pop('process_id')}")
    assert process["exit_code"] == 3
    assert result == {
        "exit_code": 3,
        "status": "exited",
        "signal": None,
        "stdout": "out\n",
        "stderr": "err\n",
        "output_truncated": False,
    }


def test_arguments_meet_no_shell(shared):
    arguments = ["$HOME", "a b", "", "*", "; id", "日本", "x" * 100_000]
    assert shared.sh(["printf", "[%s]", *arguments]) == "".join(f"[{a}]" for a in arguments)


def test_the_default_user_and_their_surroundings(shared):
    assert shared.sh("id -un; pwd; echo $HOME $USER; umask; sudo id -u").splitlines() == [
        "user",
        "/home/user",
        "/home/user user",
        "0022",
        "0",
    ]
    assert shared.sh("id -un; pwd", user="root") == "root\n/root"
    assert shared.sh(["pwd"], cwd="/usr/bin") == "/usr/bin"


def test_a_command_inherits_nothing_from_the_agent(shared):
    assert shared.sh("ls /proc/$$/fd").split() == ["0", "1", "2"]
    masks = shared.sh(["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]).split()[1::2]
    assert [int(mask, 16) for mask in masks] == [0, 0]


def test_a_command_too_long_for_one_frame_of_the_link_gives_its_output(shared):
    words = [letter * 60_000 for letter in "abc"]
    assert shared.sh(["echo", *words]) == " ".join(words)


def test_input_is_stdin_and_ends(shared):
    assert shared.exec(["cat"], input="héllo\r\n")["stdout"] == "héllo\r\n"
    assert shared.exec(["cat"])["stdout"] == ""
    assert shared.exec(["true"], input="x" * MIB)["exit_code"] == 0


def test_base64_carries_any_bytes_both_ways(shared):
    data = base64.b64encode(bytes(range(256)) * 4096).decode()
    assert shared.exec(["cat"], input=data, encoding="base64")["stdout"] == data


def test_text_replaces_only_what_is_not_utf8(shared):
    script = r"printf 'a\377b\346'; sleep 0.1; printf '\227\245'"
    assert shared.exec(script)["stdout"] == "a\ufffdb日"


def test_output_beyond_the_limit_is_dropped_and_the_command_finishes(shared):
    result = shared.exec("head -c 1M /dev/zero; exit 5", max_output_bytes=1000)
    assert (len(result["stdout"]), result["output_truncated"]) == (1000, True)
    assert result["exit_code"] == 5
    assert not shared.exec("printf 12345", max_output_bytes=5)["output_truncated"]


def test_the_default_limit_is_16_mib(shared):
    result = shared.exec(["head", "-c", "17M", "/dev/zero"], encoding="base64")
    assert len(base64.b64decode(result["stdout"])) == 16 * MIB
    assert result["output_truncated"]


@pytest.mark.parametrize(
    ("cause", "fields"),
    [
        ("max_output_bytes", {"max_output_bytes": 16 * MIB + 1}),
        ("input", {"encoding": "base64", "input": "not base64!"}),
    ],
)
def test_invalid_options(api, shared, cause, fields):
    body = {"command": ["true"]} | fields
    assert cause in api.refused(400, "POST", f"{shared.path}:exec", body).message


@pytest.mark.parametrize(("field", "body", "cause"), UNSTARTABLE)
def test_a_command_that_cannot_start_names_the_cause(api, shared, field, body, cause):
    refusal = api.refused(400, "POST", f"{shared.path}:exec", body)
    assert refusal.details["field"] == field
    assert cause in refusal.message


@pytest.mark.parametrize(("body", "cause"), [case[1:] for case in UNSTARTABLE])
def test_an_attach_to_a_command_that_cannot_start_names_the_cause(shared, body, cause):
    attached, error, closed = shared.command(**body).run()
    assert attached["type"] == "attached"
    assert (error["code"], closed["reason"]) == ("process_not_started", "error")
    assert cause in error["message"]


def test_death_by_a_signal(shared):
    result = shared.exec("kill -TERM $$")
    assert (result["status"], result["signal"], result["exit_code"]) == ("signaled", 15, 143)


def test_a_timeout_ends_the_whole_process_group(shared):
    result = shared.exec("echo begun; sleep 603 & sleep 603", timeout=f"{SLOWNESS}s")
    assert (result["status"], result["exit_code"]) == ("timed_out", 137)
    assert result["stdout"] == "begun\n"
    until(lambda: not shared.is_running("sleep 603"), "the sleeps to end")


def test_a_heredoc_and_a_background_job_return_at_once(shared):
    assert shared.sh(["bash", "-c", "cat <<'END'\none\n$two\nEND"]) == "one\n$two"
    shared.sh("nohup sleep 604 >/dev/null 2>&1 &")
    until(lambda: shared.is_running("sleep 604"), "the job to outlive its shell")


def test_a_background_job_that_keeps_stdout_does_not_hold_the_answer(shared):
    assert shared.sh("sleep 605 & echo done") == "done"


def test_a_repeat_with_the_same_key_does_not_run_again(api, shared):
    key = unique()
    script = f"cat >>/tmp/{key}; cat /tmp/{key}"
    first = shared.exec(script, key=key, input="once")
    assert shared.exec(script, key=key, input="once") == first
    assert shared.sh(["cat", f"/tmp/{key}"]) == first["stdout"] == "once"
    refusal = api.refused(409, "POST", f"{shared.path}:exec", {"command": ["true"]}, key=key)
    assert refusal.code == "idempotency_conflict"


def test_concurrent_commands_keep_their_output_apart(shared):
    with ThreadPoolExecutor(16) as pool:
        printed = list(pool.map(lambda n: shared.sh(f"seq {n} 2000"), range(32)))
    assert printed == ["\n".join(map(str, range(n, 2001))) for n in range(32)]


def test_the_base_template_has_its_tools(shared):
    shared.sh(
        "for t in bash git python pip node npm curl tput ss pgrep; do command -v $t || exit; done"
    )
    assert shared.sh(["python3", "-c", "print(6*7)"]) == "42"
