"""Guest processes that show whether a sandbox has come through a change alive and whole."""

import signal

from support.api import unique
from support.guest import PAUSE
from support.sandbox import Command, Sandbox
from support.streams import only, output

WAKES_ON_ACCESS = {"idle_timeout": "1h"}


class Witness:
    """A process that waits, and knows a word that is nowhere but in its memory and on the disk."""

    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.word = unique()
        self.command = sandbox.command(f"echo {self.word} >~/word; {PAUSE}; echo {self.word}")
        with self.command.events() as stream:
            stream.until_output(b"waiting\n")

    def assert_files_kept(self):
        assert self.sandbox.sh("cat ~/word") == self.word

    def assert_alive(self):
        """This ends it."""
        self.assert_files_kept()
        self.command.signal(signal.SIGUSR1)
        events = self.command.run()
        assert output(events).decode() == f"waiting\n{self.word}\n"
        assert only(events, "process_exited")["exit_code"] == 0


class Counter:
    """A process that prints 0, 1, 2 and so on, and a client that keeps its place in them."""

    SCRIPT = r"""
        $| = 1; $SIG{USR1} = sub { $done = 1 };
        until ($done) { print $count++, "\n"; select undef, undef, undef, 0.05 }
        print "$count in all\n";
    """

    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.command = sandbox.command(["perl", "-e", self.SCRIPT])
        self.events = []

    def attach(self, gateway=None):
        """From where it has got to."""
        api = gateway.api if gateway else self.sandbox.api
        command = Command(Sandbox(api, self.sandbox.id), self.command.handle)
        cursors = [event.id for event in self.events if event.id is not None]
        return command.events(after=cursors[-1] if cursors else None)

    def read_some(self, stream):
        for _ in range(3):
            self.events += stream.until("stdout")

    def read_rest(self, stream):
        for event in stream:
            self.events.append(event)

    def finish(self, gateway=None):
        """Resumes, ends the process, and checks that every number arrived once."""
        with self.attach(gateway) as stream:
            self.read_some(stream)
            self.command.signal(signal.SIGUSR1)
            self.read_rest(stream)
        *numbers, total = output(self.events).decode().splitlines()
        assert numbers == [str(number) for number in range(len(numbers))]
        assert total == f"{len(numbers)} in all"
        assert only(self.events, "process_exited")["exit_code"] == 0
