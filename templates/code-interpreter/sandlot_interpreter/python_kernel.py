"""IPython's kernel, with the sandbox's environment and randomness, and richer results."""

import asyncio
import contextlib
import io
import os
import random
import signal
import ssl
import sys
import time
from collections.abc import Iterator, Mapping
from types import FrameType
from typing import Any

from ipykernel.ipkernel import IPythonKernel

from . import formats
from .setting import KEY, Setting


class PythonKernel(IPythonKernel):
    def start(self) -> None:
        formats.install(self.shell)
        # IPython's own would end the kernel, where a script means to end only the cell.
        self.shell.push({"exit": sys.exit, "quit": sys.exit}, interactive=False)
        # Otherwise the inline backend attaches itself when a cell imports pyplot.
        if "matplotlib.pyplot" in sys.modules:
            self.shell.enable_matplotlib("inline")
        super().start()

    async def do_execute(self, code: str, silent: bool, *others: Any, **named: Any) -> Any:
        setting: Setting = self.get_parent("shell")["metadata"][KEY]
        if setting["reseed"]:
            _reseed()
        _set_environment(setting["environment"])
        before = {name: os.environ.get(name) for name in setting["cell_environment"]}
        try:
            _set_environment(setting["cell_environment"])
            return await super().do_execute(code, silent, *others, **named)
        finally:
            _set_environment(before)

    @contextlib.contextmanager
    def _cancel_on_sigint(self, future: asyncio.Future[Any]) -> Iterator[None]:
        """Interrupts a cell that awaits. ipykernel's own way fails to wake an idle loop, and cannot
        break into a busy one."""

        def interrupt(_: int, frame: FrameType | None) -> None:
            if (
                asyncio.current_task() is future
                and frame
                and "asyncio" not in frame.f_code.co_filename
            ):
                raise KeyboardInterrupt
            future.get_loop().call_soon_threadsafe(future.cancel)

        earlier = signal.signal(signal.SIGINT, interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, earlier)


def _reseed() -> None:
    random.seed()
    ssl.RAND_add(os.urandom(32), 32)
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()


def _set_environment(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    if "TZ" in values:
        time.tzset()


def preload() -> None:
    """Does once what most first cells do, since these libraries import much only when used."""
    os.environ.setdefault("MPLBACKEND", "module://matplotlib_inline.backend_inline")
    import matplotlib_inline.backend_inline  # noqa: F401
    import pandas
    from matplotlib import pyplot

    frame = pandas.DataFrame({"x": [1, 2], "y": [0.5, 1.5]})
    frame.to_html()
    figure = pyplot.Figure(figsize=(1, 1))
    figure.subplots().plot(frame["x"], frame["y"])
    figure.savefig(io.BytesIO(), format="png")
