"""HTTP on bare sockets, for clients that stall, stop halfway or read nothing."""

import http.client
import json
import socket
from urllib.parse import urlsplit

from support.settings import PATIENCE


def dial_narrowly(url, source="127.0.0.1"):
    """With a small receive buffer, so that what is not read stays with the server."""
    address = urlsplit(url)
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.settimeout(PATIENCE)
    connection.bind((source, 0))
    connection.connect((address.hostname, address.port))
    return connection


def begin(url, method, path, headers, body=None, **options):
    """Sends a head, and `body` as JSON if there is one. Returns the socket."""
    content = b"" if body is None else json.dumps(body).encode()
    fields = {"Host": urlsplit(url).netloc, "Content-Type": "application/json"}
    fields |= {"Content-Length": len(content)} | headers
    lines = [f"{name}: {value}" for name, value in fields.items() if value is not None]
    connection = dial_narrowly(url, **options)
    connection.sendall(
        "\r\n".join([f"{method} {path} HTTP/1.1", *lines, "", ""]).encode() + content
    )
    return connection


def status_on(connection):
    """Of the next response, interim or final, which stays unread."""
    return int(connection.recv(12, socket.MSG_PEEK | socket.MSG_WAITALL)[9:])


def response_on(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response


def attach_idly(session):
    """An event stream that has begun, and that nobody reads."""
    headers = {"Authorization": f"Bearer {session.token}", "Accept": "text/event-stream"}
    connection = begin(session.api.server.data_url, "GET", session.events_path, headers)
    assert status_on(connection) == 200
    return connection
