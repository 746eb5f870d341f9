"""The Tiltfile's local mode. tests/pods tries its mode for clusters."""

import contextlib
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from support import host, network, settings
from support.settings import PATIENCE
from support.tilt import rebuild, tilt
from support.wait import until


@pytest.fixture
def folder():
    """Unlike pytest's own, PostgreSQL's account can enter it."""
    with tempfile.TemporaryDirectory(prefix="sandlot-tilt-") as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture
def launcher():
    """The local mode's ports are fixed, so it gets a loopback of its own."""
    with contextlib.closing(network.Machine()) as machine:
        yield machine.launcher


def local_mode(folder):
    return "--port=0", "--", "--local", "--accel=tcg", f"--state={folder}/state"


def log_in(folder):
    return (folder / "tilt.log").read_text(errors="replace")


@pytest.mark.long
def test_tilt_ci_runs_a_command_in_a_sandbox_and_leaves_nothing_running(folder, launcher):
    with tilt(folder, "ci", *local_mode(folder), launcher=launcher) as process:
        assert process.wait(3 * PATIENCE) == 0, log_in(folder)
        assert "a sandbox answers, on Linux " in log_in(folder)
        until(lambda: not host.processes_using(folder), "the fleet's processes to end")


@pytest.mark.long
def test_a_rebuild_restarts_the_servers_and_a_sandbox_lives_on(folder, launcher):
    binary = Path(shutil.copy(settings.BINARY, folder / "sandlot"))
    gateway = folder / "state/gateway"

    def sandlot(*arguments):
        command = [*launcher, binary, arguments[0], "--data-dir", gateway, *arguments[1:]]
        return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)

    def times_ready():
        return sum(line.endswith(" ready") for line in log_in(folder).splitlines())

    with tilt(folder, "up", *local_mode(folder), binary=binary, launcher=launcher):
        until(lambda: "a sandbox answers" in log_in(folder), "the smoke command", 2 * PATIENCE)
        sandbox = json.loads(sandlot("create", "--json").stdout)["id"]
        start = "setsid sleep 9999 </dev/null >/dev/null 2>&1 & echo $!"
        pid = sandlot("exec", sandbox, "--", "sh", "-c", start).stdout.strip()
        assert times_ready() == 2, log_in(folder)

        rebuild(binary)
        until(lambda: times_ready() == 4, "the gateway and the node to start again")
        found = until(lambda: sandlot("exec", sandbox, "--", "pgrep", "sleep").stdout, "an answer")
        assert found.strip() == pid


def test_tilt_says_how_to_choose_a_mode(folder):
    with tilt(folder, "ci", "--port=0") as process:
        assert process.wait(PATIENCE) == 1
    assert "`tilt up -- --local`" in log_in(folder)
