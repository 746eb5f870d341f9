"""A third party's server, run by a test in a folder of its own."""

import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from support.settings import PATIENCE, REPO
from support.wait import until

CLUSTER_TOOLS = REPO / "build/cluster-tools/bin"


class Daemon:
    """A `with` block starts it, and leaves nothing behind. Its data outlasts stop() and start().

    A subclass gives `command()` and `answers()`.
    """

    open_daemons: list["Daemon"] = []  # noqa: RUF012
    stop_signal = signal.SIGKILL

    def __init__(self):
        self.name = type(self).__name__
        self.folder = Path(tempfile.mkdtemp(prefix=f"sandlot-{self.name.lower()}-"))
        self.process = None
        Daemon.open_daemons.append(self)

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_):
        self.close()

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                list(map(str, self.command())),
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

        def is_up():
            assert self.process.poll() is None, f"{self.name} exited:\n{self.log()[-4000:]}"
            return self.answers()

        until(is_up, f"{self.name} to answer")
        return self

    def stop(self):
        process, self.process = self.process, None
        process.send_signal(self.stop_signal)
        try:
            process.wait(PATIENCE)
        finally:
            process.kill()

    def log(self):
        log = self.folder / "log"
        return log.read_text(errors="replace") if log.exists() else ""

    def close(self):
        if self.process:
            self.stop()
        Daemon.open_daemons.remove(self)
        shutil.rmtree(self.folder)
