"""The template's start command."""

import socket

# Bound before the slow imports, so that a client waits for the server and need not ask again.
listener = socket.create_server(("127.0.0.1", 49999), backlog=1024)

from .launcher import supervise  # noqa: E402

supervise(listener)
