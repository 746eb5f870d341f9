"""`sandlot supervise`, around a standalone server."""

import re
import signal
import subprocess

import psutil
import pytest
from support import host
from support.api import Api
from support.sandbox import Sandbox
from support.server import Log
from support.settings import PATIENCE
from support.wait import until


class Supervised:
    def __init__(self, server):
        self.server = server
        listeners = ("--listen=127.0.0.1:0", "--data-listen=127.0.0.1:0")
        server.process = server.spawn(
            *("supervise", "--", "serve", *server.flags, *listeners),
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )
        server.logs.append(Log(server.process.stderr))
        self.supervisor = psutil.Process(server.process.pid)

    def wait_for(self, pattern, times):
        def seen():
            return len(re.findall(pattern, self.server.log(), re.MULTILINE)) >= times

        until(seen, f"{pattern!r} to be logged {times} times", 2 * PATIENCE)

    def connect(self, start):
        """Returns the API of the server that is the start-th to be ready."""
        self.wait_for(r"\bready$", start)
        env = self.server.cli_json("env")
        self.server.url, self.server.data_url = env["SANDLOT_URL"], env["SPACE_DATA_PLANE_URL"]
        self.server.api = Api(self.server, env["SANDLOT_API_KEY"])
        return self.server.api

    def kill_server(self):
        (child,) = (each for each in self.supervisor.children() if "serve" in each.cmdline())
        child.kill()


@pytest.fixture
def running(make_server):
    """A supervised server, a sandbox of it, and that sandbox's VMM."""
    supervised = Supervised(make_server())
    sandbox = supervised.connect(1).create()
    sandbox.start(["sleep", "4242"])
    return supervised, sandbox, supervised.server.vmm_of(sandbox)


def test_a_process_survives_a_sigkill_of_the_server(running):
    supervised, sandbox, vmm = running
    supervised.kill_server()
    sandbox = Sandbox(supervised.connect(2), sandbox.id)
    assert sandbox.is_running("sleep 4242")
    assert supervised.server.vmm_of(sandbox) == vmm
    assert vmm.parent() == supervised.supervisor

    # The server suspends it, and only the supervisor can reap its VMM.
    supervised.server.stop()
    assert not vmm.is_running()
    assert "suspending the sandboxes first" in supervised.server.log()


def test_it_keeps_trying_while_a_vm_is_left_and_saves_that_when_stopped(running):
    supervised, sandbox, vmm = running
    server = supervised.server
    config = server.config_file.read_text()
    server.config_file.write_text("not toml")
    supervised.kill_server()
    supervised.wait_for("starting it again", 6)
    assert host.is_alive(vmm)

    server.config_file.write_text(config)
    server.stop(signal.SIGTERM)
    assert not host.is_alive(vmm)
    assert Sandbox(server.start().api, sandbox.id).is_running("sleep 4242")


def test_with_no_vm_it_gives_up_with_the_servers_status(make_server):
    result = make_server().cli("supervise", "--", "serve", "--no-such-option", status=2)
    assert result.stderr.count("is not an option here") == 5
    assert "giving up" in result.stderr


def test_a_clean_exit_is_final(make_server):
    assert make_server().cli("supervise", "--", "--version").stdout.count("sandlot") == 1


def test_the_servers_options_are_not_taken_for_its_own(make_server):
    result = make_server().cli("supervise", "--config", "a.toml", "--", "serve", status=2)
    assert "after --" in result.stderr


@pytest.mark.long
def test_a_crash_during_the_stop_still_saves_the_sandbox(running):
    supervised, sandbox, vmm = running
    vmm.suspend()
    supervised.supervisor.terminate()
    supervised.wait_for("suspending the sandboxes first", 1)
    supervised.kill_server()
    vmm.resume()
    assert supervised.server.process.wait(PATIENCE) == 0
    assert not vmm.is_running()

    supervised.server.start()
    assert Sandbox(supervised.server.api, sandbox.id).is_running("sleep 4242")
