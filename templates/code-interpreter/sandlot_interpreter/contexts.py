"""Contexts: each is a kernel that runs one cell at a time, and is replaced if it dies."""

import asyncio
import os
import socket
import sys
import uuid
from collections.abc import Callable

from . import events
from .connection import Connection, KernelDied
from .places import SANDBOX_ENVIRONMENT
from .setting import Setting

DEFAULT_CWD = "/home/user"
MAX_CONTEXTS = 100
INTERRUPT_INTERVAL = 3
ALIASES = {"js": "javascript", "ts": "typescript"}
# What each default kernel runs before the snapshot, to load the code that real cells will need.
REHEARSALS = {
    "python": "__import__('IPython').display.display([1]); 1 / 0",
    "javascript": "console.log(await import('node:os'))",
    "typescript": "<number>1",
    "bash": "true",
}

Emit = Callable[[events.Event], None]


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def sandbox_environment() -> dict[str, str]:
    entries = os.fsdecode(SANDBOX_ENVIRONMENT.read_bytes()).split("\0")
    return {name: value for name, _, value in (each.partition("=") for each in entries) if name}


class Context:
    def __init__(self, launcher: socket.socket, language: str, cwd: str) -> None:
        self.id = str(uuid.uuid4())
        self.language = language
        self.cwd = cwd
        self._launcher = launcher
        self._turn = asyncio.Lock()
        self._kernel: Connection | None = None
        self._known: dict[str, str] | None = None  # The sandbox's environment, as last passed on.
        self._removed = False

    def describe(self) -> dict[str, str]:
        return {"id": self.id, "language": self.language, "cwd": self.cwd}

    async def start(self) -> None:
        async with self._turn:
            try:
                await self._running_kernel()
            except KernelDied:
                raise Refusal(500, f"the {self.language} kernel ended while it started") from None

    def stop(self) -> None:
        if self._kernel:
            self._kernel.close()

    def remove(self) -> None:
        self._removed = True
        self.stop()

    async def execute(
        self,
        code: str,
        environment: dict[str, str],
        emit: Emit,
        hung_up: asyncio.Event,
        counted: bool = True,
    ) -> None:
        async with self._turn:
            try:
                kernel = await self._running_kernel()
                if hung_up.is_set():
                    return
                current = sandbox_environment()
                interrupter = asyncio.create_task(_interrupt_after(hung_up, kernel))
                try:
                    async for event in kernel.execute(
                        code, self._setting(current, environment), counted
                    ):
                        emit(event)
                finally:
                    interrupter.cancel()
                # An interrupt may have come before the kernel took the setting on.
                if not hung_up.is_set():
                    self._known = current
            except KernelDied:
                emit(events.error("KernelDied", self._obituary()))

    def _obituary(self) -> str:
        if self._removed:
            return "the context was removed"
        return (
            "the kernel was restarted, exited or ran out of memory; "
            "the next cell runs in a new one, without the earlier variables"
        )

    def _setting(self, current: dict[str, str], cell_environment: dict[str, str]) -> Setting:
        known = self._known or {}
        is_new = not known or known.get("SANDLOT_SANDBOX_ID") != current.get("SANDLOT_SANDBOX_ID")
        changed = {name: value for name, value in current.items() if known.get(name) != value}
        return Setting(reseed=is_new, environment=changed, cell_environment=cell_environment)

    async def _running_kernel(self) -> Connection:
        if self._removed:
            raise KernelDied
        if not (self._kernel and self._kernel.alive):
            self._known = None
            self._kernel = Connection(
                self._launcher, self.language, self.cwd, sandbox_environment()
            )
            await self._kernel.await_ready()
        return self._kernel


async def _interrupt_after(hung_up: asyncio.Event, kernel: Connection) -> None:
    await hung_up.wait()
    while True:
        kernel.interrupt()
        await asyncio.sleep(INTERRUPT_INTERVAL)


class Contexts:
    def __init__(self, launcher: socket.socket) -> None:
        self._launcher = launcher
        self._defaults: dict[str, Context] = {}
        self.listed: dict[str, Context] = {}

    async def warm_up(self) -> None:
        def report(event: events.Event) -> None:
            if event.get("name") not in (None, "ZeroDivisionError"):
                print(f"a kernel failed its first cell: {event}", file=sys.stderr, flush=True)

        for language in REHEARSALS:
            self._defaults[language] = Context(self._launcher, language, DEFAULT_CWD)
        await asyncio.gather(
            *(
                context.execute(REHEARSALS[language], {}, report, asyncio.Event(), counted=False)
                for language, context in self._defaults.items()
            )
        )
        # The others are listed from their first use.
        self.default("python")
        self.default("javascript")

    def default(self, name: str) -> Context:
        language = _language(name)
        if language not in self._defaults:
            self._defaults[language] = Context(self._launcher, language, DEFAULT_CWD)
        context = self._defaults[language]
        return self.listed.setdefault(context.id, context)

    def find(self, context_id: str) -> Context:
        if context_id not in self.listed:
            raise Refusal(404, f"there is no context {context_id!r}; GET /contexts lists them")
        return self.listed[context_id]

    async def create(self, name: str, cwd: str) -> Context:
        cwd = os.path.join(DEFAULT_CWD, cwd)
        context = Context(self._launcher, _language(name), cwd)
        if not os.path.isdir(cwd):
            raise Refusal(400, f"cwd {cwd!r} is not a folder in the sandbox; make it first")
        if len(self.listed) >= MAX_CONTEXTS:
            raise Refusal(429, f"a sandbox may have {MAX_CONTEXTS} contexts; remove one first")
        self.listed[context.id] = context
        try:
            await context.start()
        except Refusal:
            self.remove(context)
            raise
        return context

    def remove(self, context: Context) -> None:
        self.listed.pop(context.id, None)
        if self._defaults.get(context.language) is context:
            del self._defaults[context.language]
        context.remove()


def _language(name: str) -> str:
    language = name.strip().lower()
    language = ALIASES.get(language, language)
    if language not in REHEARSALS:
        known = ", ".join(REHEARSALS)
        raise Refusal(400, f"the language {name!r} is not supported; use one of {known}")
    return language
