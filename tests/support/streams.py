"""Readers of server-sent events and WebSockets, which check each event against the contract."""

import base64
import contextlib
import json
import time

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from support import contract
from support.settings import PATIENCE


class Event(dict):
    """An event's JSON, with its SSE `id` and `name` if it has them."""

    id = None
    name = None

    @property
    def data(self):
        return base64.b64decode(self["data_base64"], validate=True)


def output(events, stream="stdout"):
    return b"".join(event.data for event in events if event["type"] == stream)


def types(events):
    return [event["type"] for event in events]


def only(events, event_type):
    found = [event for event in events if event["type"] == event_type]
    assert len(found) == 1, f"expected one {event_type} in {types(events)}"
    return found[0]


class Reader:
    """Iterates over events, and closes at the end of a `with` block."""

    def __iter__(self):
        return self

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def until(self, event_type):
        """The events up to and including the next one of this type."""
        events = []
        for event in self:
            events.append(event)
            if event["type"] == event_type:
                return events
        raise AssertionError(f"the stream ended before {event_type}: {events[-4:]!s:.2000}")

    def until_output(self, text):
        """The events up to the one that completes `text` on stdout."""
        events = []
        while text not in output(events):
            events += self.until("stdout")
        return events

    def rest(self):
        with self:
            return list(self)


class EventStream(Reader):
    def __init__(self, response, schema):
        self.response = response
        self._schema = schema
        self._lines = self._read_lines()

    def _read_lines(self):
        pending = b""
        for chunk in self.response.iter_bytes():
            *lines, pending = (pending + chunk).split(b"\n")
            yield from (line.removesuffix(b"\r").decode() for line in lines)
        assert not pending, "the stream ended inside a line"

    def __next__(self):
        # Keep-alive comments would defeat the socket's own time limit.
        deadline = time.monotonic() + PATIENCE
        fields = {}
        for line in self._lines:
            assert time.monotonic() < deadline, f"no event for {PATIENCE} s"
            if not line and fields:
                return self._event(fields)
            name, _, value = line.partition(":")
            if name:
                fields[name] = value.removeprefix(" ")
        assert not fields, "the stream ended inside an event"
        raise StopIteration

    def _event(self, fields):
        event = Event(json.loads(fields["data"]))
        event.name = fields["event"]
        event.id = int(fields["id"]) if "id" in fields else None
        contract.check_value(event, self._schema, f"event {event.name}")
        assert event.name == event.get("type", event.get("event_type"))
        if "type" in event:
            resumable = event.name in ("stdout", "stderr") or "cursor_" in event.get("reason", "")
            assert (event.id is not None) == resumable
        return event

    def close(self):
        self.response.close()


class WebSocket(Reader):
    def __init__(self, url, **options):
        self._cleanup = contextlib.ExitStack()
        self.connection = self._cleanup.enter_context(
            connect(url, proxy=None, open_timeout=PATIENCE, max_size=None, **options)
        )
        contract.exercised.add("attachSession")

    def __next__(self):
        try:
            event = Event(json.loads(self.connection.recv(PATIENCE)))
        except ConnectionClosed:
            raise StopIteration from None
        contract.check_value(event, contract.named("StreamEvent"), "WebSocket frame")
        return event

    def send(self, frame_type, **fields):
        frame = {"type": frame_type, **fields}
        contract.check_value(frame, contract.named("ClientFrame"), "the test's own frame")
        self.connection.send(json.dumps(frame))

    def input(self, seq, data):
        self.send("input", seq=seq, data_base64=base64.b64encode(data).decode())

    def close(self):
        self._cleanup.close()
