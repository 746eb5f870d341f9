"""The server's end of one running kernel."""

import asyncio
import contextlib
import json
import os
import shutil
import signal
import socket
import tempfile
from collections.abc import AsyncIterator
from typing import Any

import zmq.asyncio
from jupyter_client.session import Session

from . import events
from .places import RUNTIME
from .processes import kill_session
from .setting import KEY, Setting

# A message's type and content. None says that the kernel has ended.
Inbox = asyncio.Queue[tuple[str, dict[str, Any]] | None]


class KernelDied(Exception):
    pass


class Connection:
    def __init__(
        self, launcher: socket.socket, language: str, cwd: str, environment: dict[str, str]
    ):
        self._folder = tempfile.mkdtemp(dir=RUNTIME)
        request = {
            "language": language,
            "cwd": cwd,
            "environment": environment,
            "folder": self._folder,
        }
        launcher.sendall(json.dumps(request).encode() + b"\n")
        self._pid = int(launcher.recv(32))
        try:
            self._ended = os.pidfd_open(self._pid)
        except ProcessLookupError:
            raise KernelDied from None
        asyncio.get_running_loop().add_reader(self._ended, self.close)
        self.alive = True
        self._session = Session(key=b"")
        self._awaited = ""
        self._subscribed = False
        self._inbox: Inbox = asyncio.Queue()
        self._shell = self._connect(zmq.DEALER, 1)
        self._iopub = self._connect(zmq.SUB, 2)
        self._iopub.subscribe(b"")
        self._readers = [
            asyncio.create_task(self._read(each)) for each in (self._shell, self._iopub)
        ]

    async def await_ready(self) -> None:
        """What a kernel publishes before the subscription has reached it is lost, so ask again."""
        while True:
            self._request("kernel_info_request", {}, {})
            while (await self._next())[0] != "kernel_info_reply":
                pass
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(0.1):
                    while not self._subscribed:
                        await self._next()
                return

    async def execute(
        self, code: str, setting: Setting, counted: bool
    ) -> AsyncIterator[events.Event]:
        content = {
            "code": code,
            "silent": not counted,
            "allow_stdin": False,
            "stop_on_error": False,
        }
        self._request("execute_request", content, {KEY: setting})
        while (message := await self._next()) != ("status", {"execution_state": "idle"}):
            if event := events.translate(*message):
                yield event
        self._awaited = ""

    def interrupt(self) -> None:
        if self.alive:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._pid, signal.SIGINT)

    def close(self) -> None:
        if not self.alive:
            return
        self.alive = False
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(self._ended, signal.SIGKILL)
        kill_session(self._pid)
        asyncio.get_running_loop().remove_reader(self._ended)
        os.close(self._ended)
        for reader in self._readers:
            reader.cancel()
        self._shell.close(linger=0)
        self._iopub.close(linger=0)
        shutil.rmtree(self._folder, ignore_errors=True)
        self._inbox.put_nowait(None)

    def _connect(self, kind: int, number: int) -> Any:
        channel = zmq.asyncio.Context.instance().socket(kind)
        channel.reconnect_ivl = 20
        # A full queue would make the kernel drop output.
        channel.rcvhwm = 0
        channel.connect(f"ipc://{self._folder}/socket-{number}")
        return channel

    def _request(self, kind: str, content: dict[str, Any], metadata: dict[str, Any]) -> None:
        if not self.alive:
            raise KernelDied
        message = self._session.msg(kind, content, metadata=metadata)
        self._awaited = message["header"]["msg_id"]
        self._inbox = asyncio.Queue()
        self._shell.send_multipart(self._session.serialize(message))

    async def _next(self) -> tuple[str, dict[str, Any]]:
        if (message := await self._inbox.get()) is None:
            raise KernelDied
        return message

    async def _read(self, channel: Any) -> None:
        while True:
            _, parts = self._session.feed_identities(await channel.recv_multipart())
            self._subscribed |= channel is self._iopub
            # Session.deserialize() spends most of its time on dates, which nothing here reads.
            _, header, parent, _, content = (part.decode(errors="replace") for part in parts[:5])
            if json.loads(parent).get("msg_id") == self._awaited:
                self._inbox.put_nowait((json.loads(header)["msg_type"], json.loads(content)))
            # recv_multipart() does not yield while there is more to read.
            await asyncio.sleep(0)
