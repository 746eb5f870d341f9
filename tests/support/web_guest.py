"""Servers for the proxy's tests. This file runs in a guest, with the standard library alone."""

import base64
import hashlib
import json
import os
import socket
import socketserver
import ssl
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HTTP_PORT, ECHO_PORT, GREETER_PORT, TLS_PORT = 8000, 8001, 8002, 8443
PEM = "/tmp/guest.pem"
BLOCK = bytes(range(256)) * 256

BAD_ANSWERS = {
    "none": b"",
    "garbage": b"SSH-2.0-OpenSSH\r\n\r\n",
    "status": b"HTTP/1.1 000 Nothing\r\n\r\n",
    "unasked-upgrade": b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: x\r\n\r\n",
    "huge-head": b"HTTP/1.1 200 OK\r\n" + b"X-Filler: filler\r\n" * 20000 + b"\r\n",
    "two-lengths": b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab",
    "short": b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nshort",
    "short-chunks": b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nshort\r\n",
    "until-close": b"HTTP/1.0 200 OK\r\n\r\nall of it",
}
notes = {}


class Web(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self.route
        raise AttributeError(name)

    def log_message(self, *_):
        pass

    def route(self):
        _, first, *rest = self.path.split("?")[0].split("/")
        if self.headers["Upgrade"] == "websocket":
            self.echo_frames()
        else:
            getattr(self, f"serve_{first}", self.describe)(*rest)

    def answer(self, value, status=200):
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Set-Cookie", "a=1")
        self.send_header("Set-Cookie", "b=2")
        self.send_header("Content-Length", len(body))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            yield self.rfile.read(int(self.headers["Content-Length"] or 0))
            return
        while size := int(self.rfile.readline(), 16):
            yield self.rfile.read(size)
            self.rfile.readline()
        self.rfile.readline()

    def describe(self, *_):
        body = b"".join(self.body())
        headers = {name.lower(): value for name, value in self.headers.items()}
        digest = hashlib.md5(body).hexdigest()
        self.answer({"method": self.command, "path": self.path, "headers": headers, "md5": digest})

    def serve_notes(self, name):
        self.answer(notes.get(name))

    def serve_refuse(self):
        self.answer("too much", 413)
        self.close_connection = True

    def serve_bad(self, kind):
        self.wfile.write(BAD_ANSWERS[kind])
        self.close_connection = True

    def serve_quiet(self, name):
        notes[name] = "waiting"
        try:
            self.rfile.read(1)
        finally:
            notes[name] = "hung up"

    def serve_mirror(self):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        for chunk in self.body():
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def serve_endless(self, name):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")
        while True:
            self.wfile.write(BLOCK)
            notes[name] = notes.get(name, 0) + len(BLOCK)

    def serve_json(self, what="list", *_):
        """As Chrome does, it names itself by the request's Host."""
        page = f"{self.headers['Host']}/devtools/page/A1"
        target = {
            "url": "ws://elsewhere/stays",
            "webSocketDebuggerUrl": f"ws://{page}",
            "devtoolsFrontendUrl": f"/devtools/inspector.html?ws={page}",
        }
        self.answer([target] if what == "list" else target)

    def echo_frames(self):
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        accept = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
        self.send_response(101)
        self.send_header("Connection", "Upgrade")
        self.send_header("Upgrade", "websocket")
        self.send_header("Sec-WebSocket-Accept", accept)
        self.send_header("X-Seen", json.dumps([self.path, *self.headers.values()]))
        if offered := self.headers["Sec-WebSocket-Protocol"]:
            self.send_header("Sec-WebSocket-Protocol", offered.split(",")[0])
        self.end_headers()
        self.close_connection = True
        while self.echo_frame():
            pass

    def echo_frame(self):
        first, second = self.rfile.read(2)
        short = second & 127
        extended = self.rfile.read({126: 2, 127: 8}.get(short, 0))
        size = int.from_bytes(extended, "big") if extended else short
        mask = int.from_bytes((self.rfile.read(4) * (size // 4 + 1))[:size], "big")
        payload = (int.from_bytes(self.rfile.read(size), "big") ^ mask).to_bytes(size, "big")
        self.wfile.write(bytes([first, short]) + extended + payload)
        return first & 15 != 8


class Echo(socketserver.BaseRequestHandler):
    """Echoes, and says goodbye after the end of its input."""

    def handle(self):
        while data := self.request.recv(1 << 16):
            if data == b"reset":
                linger = struct.pack("ii", 1, 0)
                self.request.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
                self.request.close()
                return
            self.request.sendall(data)
        self.request.sendall(b"goodbye")


class Greeter(socketserver.StreamRequestHandler):
    """Ends its output first, and then listens."""

    def handle(self):
        self.wfile.write(b"hello")
        self.request.shutdown(socket.SHUT_WR)
        notes[self.rfile.read().decode()] = "heard"


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def server_bind(self):
        socketserver.TCPServer.server_bind(self)

    def handle_error(self, *_):
        pass


def main():
    handlers = {HTTP_PORT: Web, ECHO_PORT: Echo, GREETER_PORT: Greeter}
    servers = [Server(("127.0.0.1", port), handler) for port, handler in handlers.items()]
    if os.path.exists(PEM):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(PEM)
        servers.append(secure := Server(("127.0.0.1", TLS_PORT), Web))
        secure.socket = context.wrap_socket(secure.socket, server_side=True)
    for server in servers:
        threading.Thread(target=server.serve_forever).start()
    print("listening", flush=True)


if __name__ == "__main__":
    main()
