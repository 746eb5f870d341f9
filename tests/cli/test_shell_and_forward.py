"""`sandlot shell` on a real pseudo-terminal, and `sandlot forward`."""

import contextlib
import fcntl
import os
import random
import select
import signal
import subprocess
import termios
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.settings import MIB, PATIENCE
from support.wait import until
from support.web import dial, new_session, read_to_end, start_servers
from support.web_guest import ECHO_PORT


class Terminal:
    def __init__(self, server, sandbox):
        self.master, self.slave = os.openpty()
        self.mode = termios.tcgetattr(self.slave)
        self.resize(33, 99)
        self.process = server.spawn(
            *("shell", "--data-dir", server.data_dir, sandbox),
            **dict.fromkeys(("stdin", "stdout", "stderr"), self.slave),
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def resize(self, rows, columns):
        termios.tcsetwinsize(self.master, (rows, columns))

    def type(self, text):
        os.write(self.master, text.encode())

    def expect(self, text):
        seen = b""
        while text.encode() not in seen:
            assert select.select([self.master], [], [], PATIENCE)[0], f"no {text!r} in {seen}"
            seen += os.read(self.master, 4096)

    def is_raw(self):
        return termios.tcgetattr(self.slave) != self.mode

    def assert_ends_restored(self, status):
        assert self.process.wait(PATIENCE) == status
        assert not self.is_raw()

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.master)
        os.close(self.slave)


@pytest.fixture
def shell(server):
    with contextlib.ExitStack() as cleanup:

        def open_shell(sandbox):
            terminal = cleanup.enter_context(contextlib.closing(Terminal(server, sandbox.id)))
            terminal.expect("$ ")
            assert terminal.is_raw()
            return terminal

        yield open_shell


def test_shell_is_a_login_shell_with_keys_sizes_and_an_exit_code(shell, shared):
    terminal = shell(shared)
    terminal.type("shopt -q login_shell && echo $SHELL $(stty size)\r")
    terminal.expect("/bin/bash 33 99")
    terminal.type(
        """perl -e '$|=1; $SIG{WINCH}=sub{print `stty size`}; print 6*7; sleep 1 while 1'\r"""
    )
    terminal.expect("42")
    terminal.resize(20, 70)
    terminal.expect("20 70")
    terminal.type("\x03")
    terminal.expect("$ ")
    terminal.type("exit 9\r")
    terminal.assert_ends_restored(9)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 143), (signal.SIGUSR1, -10)])
def test_a_signal_leaves_the_terminal_as_it_was(shell, shared, number, status):
    before = shared.api.list(f"{shared.path}/processes")
    terminal = shell(shared)
    terminal.process.send_signal(number)
    terminal.assert_ends_restored(status)
    if number == signal.SIGTERM:
        until(lambda: shared.api.list(f"{shared.path}/processes") == before, "the shell to end")


def test_so_does_the_end_of_the_sandbox(shell, sandbox):
    terminal = shell(sandbox)
    sandbox.delete()
    terminal.expect("sandlot: ")
    terminal.assert_ends_restored(125)


def test_shell_reads_commands_from_a_pipe(server, shared):
    result = server.cli("shell", shared.id, input="echo $((6*7))\nexit 3\n", status=3)
    assert result.stdout == "42\n"


@contextlib.contextmanager
def forwarding(server, sandbox, ports):
    arguments = ("forward", "--data-dir", server.data_dir, sandbox.id, ports)
    pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
    with server.spawn(*arguments, text=True, **pipes) as process:
        try:
            yield process, "tcp://" + process.stdout.readline().strip()
        finally:
            process.kill()


def assert_round_trip(address, size):
    data = random.randbytes(size)
    with dial(address) as connection, ThreadPoolExecutor(1) as reader:
        received = reader.submit(read_to_end, connection)
        connection.sendall(data)
        connection.shutdown(1)
        intact = received.result() == data + b"goodbye"
        assert intact


def test_forward_carries_many_connections_and_outlasts_its_token(make_server):
    server = make_server('[sessions]\nattach_token_ttl = "3s"').start()
    sandbox = start_servers(server.api.create())
    with (
        forwarding(server, sandbox, f"0:{ECHO_PORT}") as (process, address),
        dial(address) as early,
    ):
        assert address.startswith("tcp://127.0.0.1:")
        assert_round_trip(address, 3 * MIB)
        later = new_session(sandbox, "port", port=9, protocol="http")
        url = later.handle["attach"]["url"]
        until(lambda: later.data_plane.send("GET", url).status_code == 401, "tokens to expire")
        with ThreadPoolExecutor(24) as pool:
            list(pool.map(assert_round_trip, [address] * 24, range(1000, 25000, 1000)))
        early.sendall(b"still here")
        assert early.recv(100) == b"still here"
        early.sendall(b"reset")
        with pytest.raises(ConnectionResetError):
            early.recv(100)

        sandbox.delete()
        with contextlib.suppress(ConnectionResetError):
            dial(address).close()
        assert process.wait(PATIENCE) == 1
        assert sandbox.id in process.stderr.read()


def test_forward_reports_a_refusal_and_goes_on(server, shared):
    with forwarding(server, shared, "127.0.0.2:0:9") as (process, address):
        assert address.startswith("tcp://127.0.0.2:")
        for _ in range(2):
            with pytest.raises(ConnectionResetError), dial(address) as connection:
                connection.recv(1)
            assert "listens on port 9" in process.stderr.readline()
        taken = address.removeprefix("tcp://")
        assert "in use" in server.cli("forward", shared.id, f"{taken}:9", status=1).stderr
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 0


@pytest.mark.parametrize("ports", [[], ["0"], ["70000"], ["web:80"], ["80:"], ["1", "2"]])
def test_forward_refuses_what_is_not_a_port(server, ports):
    server.cli("forward", "any", *ports, status=2)
