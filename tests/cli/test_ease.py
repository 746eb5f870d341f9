"""What a newcomer meets: help, completions, the man page, advice, progress and Ctrl-C."""

import contextlib
import json
import os
import shlex
import signal
import subprocess

import psutil
import pytest
from support.api import unique
from support.guides import client_environment
from support.server import Server
from support.settings import BINARY, PATIENCE
from support.wait import until

# Each prints what its shell offers for the command line in $LINE.
COMPLETE = {
    "bash": """source <(sandlot completion bash); IFS=' ' read -ra COMP_WORDS <<<"$LINE"
        [[ $LINE != *' ' ]] || COMP_WORDS+=(''); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        $(complete -p sandlot | cut -d' ' -f5); printf '%s\\n' "${COMPREPLY[@]}" """,
    "zsh": """compdef() { chosen=$1; }; compadd() { print -l -- ${(P)2}; }
        source <(sandlot completion zsh); words=("${(@s/ /)LINE}"); CURRENT=$#words; $chosen""",
    "fish": "sandlot completion fish | source; complete -C $LINE",
}


@pytest.fixture(scope="module")
def server():
    """Tests hold this one still, which the waits on the shared one must not feel."""
    with Server() as own:
        yield own.start()


def described_commands():
    return json.loads(subprocess.check_output([BINARY, "__describe"]))["commands"]


def test_every_command_has_a_place_and_an_example_in_the_man_page():
    roff = subprocess.check_output([BINARY, "manual"])
    groff = ["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n"]
    page = subprocess.run(groff, input=roff, capture_output=True, check=True)
    assert page.stderr == b""
    for command in described_commands():
        if not command["members"]:
            assert f"sandlot {command['name']}" in command["example"]
            assert command["example"].splitlines()[0] in page.stdout.decode()


def test_help_is_where_people_look_for_it(server):
    asked = server.cli("help", "template", "build").stdout
    assert asked == server.cli("template", "build", "--help").stdout
    assert "Example:" in asked
    assert server.cli(status=2).stderr == server.cli("help").stdout
    assert "inspect" in server.cli("template", status=2).stderr
    assert "__" not in server.cli("help").stdout


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("craete", "create"),
        ("list", "ls"),
        ("delete", "rm"),
        ("version", "--version"),
        ("template list", "ls"),
        ("create --mem=1024", "--memory"),
        ("explode", None),
    ],
)
def test_a_slip_gets_a_suggestion(server, typed, meant):
    complaint = server.cli(*typed.split(), status=2).stderr
    assert f"did you mean '{meant}'?" in complaint if meant else "did you mean" not in complaint


def test_a_wrong_server_or_key_gets_advice(server):
    wrong = {"SANDLOT_URL": server.url, "SANDLOT_API_KEY": "0" * 64}
    assert "Check SANDLOT_API_KEY" in server.cli("ls", env=wrong, status=1).stderr
    wrong["SANDLOT_URL"] = "http://127.0.0.1:1"
    assert "unset the variable" in server.cli("ls", env=wrong, status=1).stderr


def test_shells_complete_commands_options_and_sandboxes(server, create, tmp_path):
    name = unique()
    create(name=name)
    create(name=f"{name}; reboot")
    environment = client_environment(server, tmp_path)
    offers = {
        "sandlot susp": ["suspend"],
        "sandlot admin pool ": ["disable", "ls", "set"],
        "sandlot create --name ls --mem": ["--memory"],
        "sandlot serve --accel ": ["auto", "kvm", "tcg"],
        f"sandlot exec -u root {name[:-1]}": [name],
    }
    for shell, script in COMPLETE.items():
        for line, wanted in offers.items():
            offered = subprocess.check_output(
                [shell, "-c", script], env=environment | {"LINE": line}, text=True
            )
            assert sorted(offered.split()) == wanted, (shell, line)


class Screen:
    """A terminal for the program's output."""

    def __init__(self, server, *arguments, env=None):
        self.master, slave = os.openpty()
        self.seen = b""
        self.process = server.spawn(
            *arguments,
            env={"TERM": "xterm", "NO_COLOR": ""} | (env or {}),
            stdout=slave,
            stderr=slave,
        )
        os.close(slave)

    def expect(self, text):
        while text not in self.seen:
            self.seen += os.read(self.master, 4096)

    def finish(self):
        with contextlib.suppress(OSError):
            self.expect(b"\0")
        os.close(self.master)
        return self.process.wait(PATIENCE)


@contextlib.contextmanager
def held(server):
    server.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        server.process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("env", [{}, {"NO_COLOR": "1"}, {"TERM": "dumb"}], ids=str)
def test_colour_is_for_terminals_that_want_it(server, env):
    screen = Screen(server, "doctor", *server.flags, env=env)
    assert screen.finish() == 0
    assert (b"\x1b" in screen.seen) == (not env)


def test_a_long_wait_shows_on_a_terminal(server):
    with held(server):
        screen = Screen(server, "create", "--data-dir", server.data_dir, env={"NO_COLOR": "1"})
        screen.expect(b"starting the sandbox... 1 s")
    assert screen.finish() == 0
    server.cli("rm", screen.seen.split(b"\x1b[K")[-1].decode().strip())


@pytest.mark.parametrize("command", ["create", "fork -n 2 {}", "snapshot {}"])
def test_ctrl_c_leaves_nothing_behind(server, api, sandbox, command):
    def everything():
        return {each["id"] for each in api.list("/v1/sandboxes") + api.list("/v1/snapshots")}

    before = everything()
    arguments = [*shlex.split(command.format(sandbox.id)), "--data-dir", server.data_dir]
    with held(server):
        screen = Screen(server, *arguments)
        until(psutil.Process(screen.process.pid).net_connections, "its request")
        screen.process.send_signal(signal.SIGINT)
        screen.expect(b"undoing it")
    assert screen.finish() == 128 + signal.SIGINT, screen.seen
    assert everything() <= before


def test_the_signal_for_a_restart_keeps_vms_running(make_server):
    server = make_server().start()
    sandbox = server.api.create()
    vmm = server.vmm_of(sandbox)
    server.stop(signal.SIGUSR1)
    assert vmm in server.other_processes()
    server.start()
    assert server.vmm_of(sandbox) == vmm
    assert server.cli("exec", sandbox.id, "--", "echo", "on").stdout == "on\n"
