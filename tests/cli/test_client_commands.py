"""The commands that talk to a running server."""

import json
import random
import signal
import subprocess

import pytest
from support.api import unique
from support.sandbox import Sandbox
from support.settings import MIB, PATIENCE
from support.wait import until


def sandbox_ids(api):
    return {record["id"] for record in api.list("/v1/sandboxes")}


def test_env_prints_what_a_shell_and_a_script_need(server):
    assert set(server.env) == {
        *("SANDLOT_URL", "SANDLOT_API_KEY"),
        *("SPACE_API_URL", "SPACE_DATA_PLANE_URL", "SPACE_API_TOKEN"),
        *("E2B_API_URL", "E2B_SANDBOX_URL", "E2B_VOLUME_API_URL", "E2B_DOMAIN", "E2B_API_KEY"),
    }
    script = server.cli("env").stdout + "\nenv"
    exported = subprocess.check_output(["sh", "-c", script], text=True).splitlines()
    assert {f"{name}={value}" for name, value in server.env.items()} <= set(exported)


def test_create_passes_on_its_options(server, api):
    name = unique()
    options = ["-t", "seed", "--name", name, "--vcpu", 1, "--memory", 512, "--disk", 4096]
    options += ["-e", "A=x=y, z", "-e", "B=", "--metadata", "team=red"]
    sandbox = Sandbox(api, server.cli("create", *options).stdout.strip())
    record = sandbox.record()
    assert (record["state"], record["name"], record["template"]) == ("running", name, "seed")
    assert record["resources"] == {"vcpu": 1, "memory_mib": 512, "disk_mib": 4096}
    assert record["metadata"] == {"team": "red"}
    assert sandbox.sh('echo "$A[${B-unset}]"') == "x=y, z[]"
    server.cli("rm", name)
    assert not sandbox.exists()


def test_ls_and_inspect(server, create, shared):
    name = unique()
    sandbox = create(name=name)
    sandbox.sh("echo on-the-console >/dev/console", user="root")
    until(
        lambda: "on-the-console" in server.cli("inspect", name, "--console").stdout, "the console"
    )
    sandbox.act("pause")
    row = next(line for line in server.cli("ls").stdout.splitlines() if name in line)
    assert "paused" in row
    assert server.cli_json("inspect", row.split()[0])["id"] == sandbox.id
    paused = server.cli("ls", "--state", "paused", "--json").stdout
    assert json.loads(paused)
    assert sandbox.id in paused
    assert shared.id not in paused
    for reference in sandbox.id, sandbox.id[:-4], name:
        assert server.cli_json("inspect", reference) == sandbox.record()
    described = server.cli("inspect", name).stdout
    assert all(
        sandbox.record()[field] in described for field in ("id", "state", "vmm", "isolation")
    )


def test_a_name_cannot_drive_the_terminal(server, create):
    sandbox = create(name="evil\x1b[2J\nname")
    assert "\x1b" not in server.cli("ls").stdout + server.cli("inspect", sandbox.id).stdout


def test_an_ambiguous_or_unknown_sandbox_is_refused(server, create):
    name = unique()
    twins = [create(name=name), create(name=name)]
    assert name in server.cli("rm", name, status=1).stderr
    server.cli("rm", "sbx_", status=1)
    assert all(twin.exists() for twin in twins)
    assert "absent" in server.cli("inspect", "absent", status=1).stderr
    server.cli("rm", *(twin.id for twin in twins))
    assert not any(twin.exists() for twin in twins)


def test_lifecycle_commands_wait_for_their_result(server, api):
    sandbox = Sandbox(api, server.cli_json("create")["id"])
    for command, state in [
        ("pause", "paused"),
        ("wake", "running"),
        ("suspend", "suspended"),
        ("start", "running"),
        ("stop", "stopped"),
    ]:
        server.cli(command, sandbox.id)
        assert sandbox.state() == state
    assert "stopped" in server.cli("pause", sandbox.id, status=1).stderr
    assert "stopped" in server.cli("exec", sandbox.id, "--", "true", status=125).stderr
    assert sandbox.id in json.dumps(server.cli_json("rm", sandbox.id))


def test_exec_connects_the_three_streams_and_the_exit_code(server, shared):
    data = random.randbytes(2 * MIB)
    script = "cat; echo err >&2; exit 7"
    result = server.cli("exec", shared.id, "--", "sh", "-c", script, input=data, status=7)
    assert result.stderr == b"err\n"
    assert result.stdout == data


def test_exec_options_and_the_commands_own_flags(server, shared):
    options = ["-u", "root", "-w", "/tmp", "-e", "A=1"]
    command = ["sh", "-c", 'echo $(id -un) $PWD $A "$@"', "sh", "--json", "--", "[a,b]", "-h"]
    printed = server.cli("exec", *options, shared.id, "--", *command).stdout
    assert printed == "root /tmp 1 --json -- [a,b] -h\n"


@pytest.mark.parametrize(
    ("options", "command", "status", "cause"),
    [
        ([], ["no-such-program"], 127, "no-such-program"),
        (["-w", "/no/such/folder"], ["true"], 125, "/no/such/folder"),
        (["-u", "no-such-user"], ["true"], 125, "no-such-user"),
        (["--timeout", "1s"], ["sleep", "600"], 124, ""),
        ([], ["sh", "-c", "kill -TERM $$"], 143, ""),
    ],
)
def test_exec_exit_codes(server, shared, options, command, status, cause):
    assert cause in server.cli("exec", *options, shared.id, "--", *command, status=status).stderr


def test_the_environment_can_name_the_server(server, tenant, shared):
    own = tenant.api.create()
    env = server.env | {"SANDLOT_API_KEY": tenant.api.token, "SANDLOT_DATA_DIR": "/nonexistent"}
    assert server.cli("exec", own.id, "--", "echo", "hi", env=env).stdout == "hi\n"
    assert shared.id not in server.cli("ls", "--json", env=env).stdout
    assert shared.id in server.cli("ls", "--json", "--data-dir", server.data_dir, env=env).stdout
    assert "key" in server.cli("ls", env=env | {"SANDLOT_API_KEY": "0" * 64}, status=1).stderr


def test_run_uses_the_running_server_and_cleans_up(server, api):
    before = sandbox_ids(api)
    result = server.cli(
        "run", "-e", "A=1", "--", "sh", "-c", "cat; echo $A; exit 3", input="in", status=3
    )
    assert result.stdout == "in1\n"
    assert "absent" in server.cli("run", "-t", "absent", "--", "true", status=125).stderr
    assert sandbox_ids(api) == before


@pytest.mark.parametrize("interruption", ["SIGINT", "closed-pipe"])
def test_an_interrupted_run_cleans_up(server, api, interruption):
    before = sandbox_ids(api)
    script = "echo begun; exec sleep 600" if interruption == "SIGINT" else "yes begun"
    arguments = ["run", "--data-dir", server.data_dir, "--", "sh", "-c", script]
    with server.spawn(*arguments, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as run:
        try:
            assert run.stdout.readline() == b"begun\n"
            run.send_signal(signal.SIGINT) if interruption == "SIGINT" else run.stdout.close()
            assert run.wait(PATIENCE) != 0
        finally:
            run.kill()
    assert sandbox_ids(api) == before


@pytest.mark.parametrize(
    "arguments",
    [
        ["explode"],
        ["ls", "--bogus"],
        ["inspect"],
        ["create", "--vcpu", "many"],
        ["create", "-e", "A"],
    ],
    ids=" ".join,
)
def test_bad_usage_exits_with_2(server, arguments):
    result = server.cli(*arguments, status=2)
    assert result.stderr
    assert not result.stdout


def test_help_lists_the_commands(server):
    words = server.cli("--help").stdout.split()
    commands = "serve env doctor prepare bench run create ls inspect exec pause suspend wake rm"
    assert set(commands.split()) <= set(words)
