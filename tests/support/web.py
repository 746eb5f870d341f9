"""Clients of the servers in web_guest.py, by each way that leads to a port."""

import contextlib
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

from websockets.sync.client import connect

from support import contract, web_guest
from support.sandbox import Command
from support.settings import PATIENCE


def start_servers(sandbox):
    command = sandbox.command(["python3", "-c", Path(web_guest.__file__).read_text()])
    with command.events() as stream:
        stream.until_output(b"listening")
    return sandbox


def make_certificate(folder, name, covers):
    """Self-signed. Returns the paths of the certificate and of the key."""
    certificate, key = folder / f"{name}.pem", folder / f"{name}.key"
    command = ["openssl", "req", "-x509", "-nodes", "-days", "2"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-subj", f"/CN={name}", "-addext", f"subjectAltName={covers}"]
    subprocess.run([*command, "-out", certificate, "-keyout", key], check=True, capture_output=True)
    return certificate, key


def new_session(sandbox, kind, key=True, **body):
    return Command(sandbox, sandbox.api.post(f"{sandbox.path}/{kind}-sessions", body, key=key))


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def dial(url):
    address = urlsplit(url)
    return socket.create_connection((address.hostname, address.port), PATIENCE)


def read_to_end(connection):
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


class Way:
    """Requests that go to the data plane's address, whatever their `Host`."""

    def __init__(self, server, host=None, prefix="", headers=None):
        self.server = server
        self.host = host
        self.prefix = prefix
        self.headers = headers or {}

    @classmethod
    def of_session(cls, session):
        contract.exercised.add("proxySession")
        return cls(session.api.server, None, session.handle["attach"]["url"], bearer(session.token))

    @classmethod
    def of_exposure(cls, server, exposure, headers=None):
        return cls(server, urlsplit(exposure["preview_url"]).netloc, headers=headers)

    def _host(self):
        return self.host or urlsplit(self.server.data_url).netloc

    def request(self, method, path, headers=None, **options):
        headers = {"Host": self._host()} | self.headers | (headers or {})
        url = self.server.data_url + self.prefix + path
        return self.server.http.request(method, url, headers=headers, **options)

    def get(self, path="/", **options):
        return self.request("GET", path, **options)

    def note(self, name):
        return self.get(f"/notes/{name}").json()

    def begin(self, method, path, headers=None):
        """Sends a request's head, and returns the socket."""
        fields = {"Host": self._host()} | self.headers | (headers or {})
        lines = [f"{method} {self.prefix}{path} HTTP/1.1", *map(": ".join, fields.items())]
        connection = dial(self.server.data_url)
        connection.sendall("\r\n".join([*lines, "", ""]).encode())
        return connection

    @contextlib.contextmanager
    def websocket(self, path="/", **options):
        options.setdefault("additional_headers", self.headers)
        url = f"ws://{self._host()}{self.prefix}{path}"
        with (
            dial(self.server.data_url) as connection,
            connect(
                url, sock=connection, open_timeout=PATIENCE, max_size=None, **options
            ) as opened,
        ):
            yield opened


def assert_echoes(websocket):
    for message in ("héllo", b"\x00\xff", bytes(range(256)) * 1024):
        websocket.send(message)
        assert websocket.recv(PATIENCE) == message
