"""Ends a kernel with all that it started."""

import contextlib
import os
import signal


def kill_session(leader: int) -> None:
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(ProcessLookupError):
            if os.getsid(int(name)) == leader:
                os.kill(int(name), signal.SIGKILL)
