"""Imports the libraries once, then forks the server, and a kernel whenever the server asks."""

import contextlib
import gc
import json
import os
import shutil
import signal
import site
import socket
import sys
import time
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any

from . import kernel_main, node_kernel, python_kernel, server
from .places import RUNTIME
from .processes import kill_session


def supervise(listener: socket.socket) -> None:
    """Runs for ever. A server that dies is replaced, and its kernels with it."""
    shutil.rmtree(RUNTIME, ignore_errors=True)
    RUNTIME.mkdir(mode=0o700)
    node_kernel.compile_addon()
    gc.disable()
    python_kernel.preload()
    # The collector would write to, and so unshare, every page that the kernels have in common.
    gc.freeze()
    gc.enable()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    preloaded = _foundation(dict(os.environ))
    while True:
        ours, theirs = socket.socketpair()
        _fork(partial(server.serve, listener, theirs), ours)
        theirs.close()
        kernels = []
        with ours, contextlib.suppress(ConnectionError):
            for line in ours.makefile("rb"):
                request = json.loads(line)
                warm = _foundation(os.environ | request["environment"]) == preloaded
                kernels.append(_fork(partial(_become_kernel, request, warm), ours, listener))
                ours.sendall(b"%d\n" % kernels[-1])
        for pid in kernels:
            kill_session(pid)
        time.sleep(1)


def _foundation(environment: dict[str, str]) -> object:
    """Changes when a new Python would load something else than this one has, as after pip."""
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    return (
        [os.stat(folder).st_mtime_ns for folder in folders if os.path.isdir(folder)],
        {name: value for name, value in environment.items() if name.startswith(("PYTHON", "LD_"))},
    )


def _fork(run: Callable[[], None], *unwanted: socket.socket) -> int:
    if pid := os.fork():
        return pid
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for each in unwanted:
            os.close(each.detach())
        run()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _become_kernel(request: dict[str, Any], warm: bool) -> None:
    os.setsid()
    os.chdir(request["cwd"])
    os.environ.update(request["environment"], PWD=request["cwd"])
    arguments = [request["language"], request["folder"]]
    if request["language"] == "python" and not warm:
        os.execv(sys.executable, [sys.executable, "-P", "-m", kernel_main.__name__, *arguments])
    kernel_main.run(*arguments)
