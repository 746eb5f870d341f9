"""E2B's envd protocol on the wire, for what the SDKs never send or never show."""

import contextlib
import json
import socket
import struct
from urllib.parse import urlsplit

from support.e2b import control
from support.settings import PATIENCE

STREAM_TYPE = {"Content-Type": "application/connect+json"}
OCTETS = {"Content-Type": "application/octet-stream"}
END_OF_STREAM = 2


def frame(message, flags=0):
    payload = message if isinstance(message, bytes) else json.dumps(message).encode()
    return struct.pack(">BI", flags, len(payload)) + payload


def read_frames(chunks):
    """Yields each frame's message, and checks that exactly the last is marked as the end."""
    pending = b""
    ended = False
    for chunk in chunks:
        pending += chunk
        while len(pending) >= 5 + (length := int.from_bytes(pending[1:5])):
            assert not ended, "a frame follows the last"
            ended = pending[0] == END_OF_STREAM
            yield json.loads(pending[5 : 5 + length])
            pending = pending[5 + length :]
    assert (ended, pending) == (True, b"")


class Envd:
    def __init__(self, server, sandbox_id):
        self.server = server
        self.routing = {"E2b-Sandbox-Id": sandbox_id, "E2b-Sandbox-Port": "49983"}
        token = control(server, "GET", f"/sandboxes/{sandbox_id}").json()["envdAccessToken"]
        self.headers = self.routing | {"X-Access-Token": token}

    def send(self, method, path, headers=None, **options):
        url = self.server.data_url + path
        return self.server.http.request(
            method, url, headers=self.headers | (headers or {}), **options
        )

    @contextlib.contextmanager
    def stream(self, method, body, headers=None):
        """The messages of a streaming call. The last is the stream's ending."""
        url = f"{self.server.data_url}/{method}"
        headers = self.headers | STREAM_TYPE | (headers or {})
        with self.server.http.stream("POST", url, content=body, headers=headers) as response:
            assert response.status_code == 200, response.read()
            yield read_frames(response.iter_bytes())

    def messages(self, method, body, headers=None):
        with self.stream(method, body, headers) as messages:
            return list(messages)

    def begin_post(self, target, headers):
        """A socket on which a request's head has been sent."""
        address = urlsplit(self.server.data_url)
        connection = socket.create_connection((address.hostname, address.port), PATIENCE)
        fields = {"Host": address.netloc} | self.headers | headers
        lines = [f"POST {target} HTTP/1.1", *(f"{name}: {value}" for name, value in fields.items())]
        connection.sendall("\r\n".join([*lines, "", ""]).encode())
        return connection


def sh(sandbox, command, **options):
    """The stripped output of a command that must succeed. It skips the slow login shell."""
    return sandbox.commands.run(command, shell=["/bin/sh", "-c"], **options).stdout.strip()


def read_until(handle, text):
    """Reads a command or a terminal until `text` has come, and leaves its stream open."""
    seen = ""
    for stdout, _, terminal in handle:
        seen += stdout or (terminal or b"").decode()
        if text in seen:
            return seen
    raise AssertionError(f"{text!r} is not in {seen!r}")
