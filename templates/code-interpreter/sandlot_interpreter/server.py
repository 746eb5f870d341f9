"""The HTTP side of E2B's code interpreter. The host has checked, and removed, every token."""

import asyncio
import json
import socket
from typing import Any

from tornado import httpserver, web

from .contexts import DEFAULT_CWD, Contexts, Refusal
from .events import Event

KEEPALIVE_INTERVAL = 5
MAX_BODY_BYTES = 64 << 20


def serve(listener: socket.socket, launcher: socket.socket) -> None:
    asyncio.run(_serve(listener, Contexts(launcher)))


async def _serve(listener: socket.socket, contexts: Contexts) -> None:
    await contexts.warm_up()
    routes = {
        "/health": Health,
        "/execute": Execute,
        "/contexts": AllContexts,
        "/contexts/([^/]+)": OneContext,
        "/contexts/([^/]+)/restart": Restart,
    }
    application = web.Application(
        list(routes.items()), contexts=contexts, log_function=lambda _: None
    )
    listener.setblocking(False)
    httpserver.HTTPServer(application, max_body_size=MAX_BODY_BYTES).add_socket(listener)
    await asyncio.Event().wait()


class Handler(web.RequestHandler):
    @property
    def contexts(self) -> Contexts:
        contexts: Contexts = self.settings["contexts"]
        return contexts

    def fields(self, **types: type) -> dict[str, Any]:
        """The body's fields that are not null."""
        try:
            body = json.loads(self.request.body or b"{}")
        except (ValueError, RecursionError) as error:
            raise Refusal(400, f"the body is not JSON: {error}") from None
        if not isinstance(body, dict):
            raise Refusal(400, "the body must be a JSON object")
        found = {name: body[name] for name in types if body.get(name) is not None}
        for name, value in found.items():
            if not isinstance(value, types[name]):
                raise Refusal(
                    400, f"{name} must be {'a string' if types[name] is str else 'an object'}"
                )
        return found

    def answer(self, value: object) -> None:
        self.set_header("Content-Type", "application/json")
        self.finish(json.dumps(value))

    def log_exception(self, kind: object, error: object, trace: object) -> None:
        if not isinstance(error, Refusal):
            super().log_exception(kind, error, trace)

    def write_error(self, status_code: int, **details: Any) -> None:
        error = details.get("exc_info", (None, None))[1]
        if isinstance(error, Refusal):
            self.set_status(error.status)
        self.answer({"code": self.get_status(), "message": str(error)})


class Health(Handler):
    def get(self) -> None:
        self.answer("OK")


class AllContexts(Handler):
    def get(self) -> None:
        self.answer([context.describe() for context in self.contexts.listed.values()])

    async def post(self) -> None:
        fields = self.fields(language=str, cwd=str)
        context = await self.contexts.create(
            fields.get("language") or "python", fields.get("cwd") or DEFAULT_CWD
        )
        self.answer(context.describe())


class OneContext(Handler):
    def delete(self, context_id: str) -> None:
        self.contexts.remove(self.contexts.find(context_id))


class Restart(Handler):
    async def post(self, context_id: str) -> None:
        context = self.contexts.find(context_id)
        context.stop()
        await context.start()


class Execute(Handler):
    def initialize(self) -> None:
        self._hung_up = asyncio.Event()
        self._keepalive: asyncio.TimerHandle | None = None

    def on_connection_close(self) -> None:
        self._hung_up.set()

    async def post(self) -> None:
        fields = self.fields(code=str, context_id=str, language=str, env_vars=dict)
        if "code" not in fields:
            raise Refusal(400, "code is missing")
        if fields.get("context_id") and fields.get("language"):
            raise Refusal(400, "give context_id or language, not both")
        environment = _checked_environment(fields.get("env_vars", {}))
        if fields.get("context_id"):
            context = self.contexts.find(fields["context_id"])
        else:
            context = self.contexts.default(fields.get("language") or "python")
        self.set_header("Content-Type", "application/x-ndjson")
        self._flush()
        try:
            await context.execute(fields["code"], environment, self._send, self._hung_up)
        finally:
            if self._keepalive:
                self._keepalive.cancel()
        self.write(_line({"type": "end_of_execution"}))

    def _send(self, event: Event) -> None:
        if not self._hung_up.is_set():
            self.write(_line(event))
            self._flush()

    def _flush(self) -> None:
        self.flush()
        if self._keepalive:
            self._keepalive.cancel()
        loop = asyncio.get_running_loop()
        self._keepalive = loop.call_later(KEEPALIVE_INTERVAL, self._send, {"type": "keepalive"})


def _line(event: Event) -> str:
    return json.dumps(event) + "\n"


def _checked_environment(values: dict[str, Any]) -> dict[str, str]:
    for name, value in values.items():
        if not name or "=" in name or not isinstance(value, str) or "\0" in name + value:
            raise Refusal(
                400, f"env_vars: {name!r} must be a name without '=' and hold a string, with no NUL"
            )
    return values
