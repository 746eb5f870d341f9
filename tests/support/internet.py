"""A small internet with no way to the real one, and Sandlot servers that live in it.

The servers run in the namespace "host". The stand-ins are threads of the test process, whose
sockets belong to the namespace "world". Every address below exists only there.

    with Internet() as internet, internet.server() as server:
        sandbox = server.start().api.create()
        internet.trust(sandbox)
        assert sandbox.sh("curl -sS https://one.example.test") == ONE
"""

import contextlib
import ipaddress
import shutil
import socket
import struct
import tempfile
import threading
from pathlib import Path

from support import internet_web
from support.internet_namespaces import Namespaces
from support.server import Server

# To Sandlot these are public. Each has every TCP and UDP stand-in.
ONE, TWO, ONE_V6 = "11.22.33.11", "11.22.33.12", "2a77::11"
RESOLVER, OTHER_RESOLVER = "11.22.33.53", "11.22.33.54"
PUBLIC = [ONE, TWO, ONE_V6, RESOLVER, OTHER_RESOLVER]
# These have the same stand-ins, behind Sandlot's guard.
PRIVATE = ["10.77.0.2", "172.16.77.2", "192.168.77.2", "100.64.77.2", "169.254.77.2", "fd77::2"]
PRIVATE += ["64:ff9b::a4d:2"]  # The first of them, as NAT64 writes it.
# The server's own. They and its loopback have the web stand-in, on port 80.
HOST, HOST_V6 = "11.22.33.1", "2a77::1"

ECHO_PORT = 7  # TCP and UDP. TCP closes once the client has.
GREETER_PORT = 22  # Speaks first, with GREETER_LINE, and then echoes.
CLOSED_PORT = 9
GREETER_LINE = b"hello\n"

NAMES = {
    "example.test": [ONE],
    "one.example.test": [ONE],
    "two.example.test": [TWO],
    "neighbour.example.test": [ONE],
    "api.example.test": [ONE],
    "git.example.test": [ONE],
    "packages.example.test": [ONE],
    "untrusted.example.test": [ONE],  # Its certificate has no known issuer.
    "misnamed.test": [ONE],  # Its certificate is for other names.
    "six.example.test": [ONE_V6],
    "inward.example.test": [PRIVATE[0]],
}
GUEST_CA = "/usr/local/share/ca-certificates/stand-in.crt"


def family_of(address):
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def wiring():
    def add(address, device):
        return f"address add {address} dev {device}" + (" nodad" if ":" in address else "")

    def side(name, addresses, routes):
        up = ["link set lo up", f"link set {name} up"]
        return name, [
            *up,
            *(add(address, name) for address in addresses),
            *(f"route add {route} dev {name}" for route in routes),
        ]

    return [
        side("world", PUBLIC + PRIVATE, [HOST, HOST_V6]),
        # The last route makes it a host that has IPv6.
        side("host", [HOST, HOST_V6], [*PUBLIC, *PRIVATE, "2000::/3"]),
    ]


def in_background(work, *arguments):
    def run():
        with contextlib.suppress(OSError):
            work(*arguments)

    threading.Thread(target=run, daemon=True).start()


def copy(source, sink):
    """Passes the end of the stream on too, and a reset."""
    try:
        while data := source.recv(1 << 18):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
    except OSError:
        for end in (source, sink):
            end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RD)


def splice(left, right):
    back = threading.Thread(target=copy, args=(right, left), daemon=True)
    back.start()
    copy(left, right)
    back.join()


class Internet:
    """Tests may add to `names`, and to `routes`, which maps a path to a function of a `Web`.

    What arrived is in `lookups` (resolver, name), `connections` (address, port), `datagrams`
    (address, bytes) and `requests`.
    """

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="sandlot-internet-"))
        self.folder.chmod(0o755)
        self.names = dict(NAMES)
        self.routes = {}
        self.lookups, self.connections, self.datagrams, self.requests = [], [], [], []
        self._sockets = []
        self.tls = internet_web.make_tls(self.folder, PUBLIC)
        self.ca_file = self.folder / "ca.pem"
        internet_web.make_content(self.folder)
        resolv_conf = internet_web.write(self.folder / "resolv.conf", f"nameserver {RESOLVER}\n")
        self.namespaces = Namespaces(str(resolv_conf), wiring())
        self._start_stand_ins()

    def _start_stand_ins(self):
        self.listen(80, self._serve_http)
        self.listen(80, self._serve_http, side="host")
        self.listen(443, self._serve_https)
        self.listen(8443, self._serve_https)
        self.listen(ECHO_PORT, lambda connection: copy(connection, connection))
        self.listen(GREETER_PORT, self._greet)
        for address in PUBLIC + PRIVATE:
            self.answer_datagrams(address, ECHO_PORT, self._echo)
            self.answer_datagrams(address, 53, self._resolve)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for each in self._sockets:
            # This wakes the thread that waits on it.
            with each, contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        self.namespaces.close()
        shutil.rmtree(self.folder)

    def server(self, config="", **options):
        """A server that is not yet started. It trusts the stand-ins' certificates."""
        return InsideServer(self, config, **options)

    def trust(self, sandbox):
        """Adds the stand-ins' authority to a guest's system store, and leaves it at GUEST_CA."""
        script = f"tee {GUEST_CA} >>/etc/ssl/certs/ca-certificates.crt"
        sandbox.sh(script, input=self.ca_file.read_text(), user="root")

    def listen(self, port, serve, side="world"):
        """Calls `serve(connection)` in a thread, for each connection to any address of a side."""
        listener = self.namespaces.socket(side, socket.AF_INET6)
        listener.bind(("::", port))

        def note_and_serve(connection):
            self.connections.append((connection.getsockname()[0].removeprefix("::ffff:"), port))
            serve(connection)

        self.accept(listener, note_and_serve)

    def accept(self, listener, serve):
        def serve_and_close(connection):
            with connection:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                serve(connection)

        def accept_all():
            while True:
                in_background(serve_and_close, listener.accept()[0])

        listener.listen(1024)
        self._sockets.append(listener)
        in_background(accept_all)

    def answer_datagrams(self, address, port, answer):
        """Sends back what `answer(address, datagram)` returns, unless that is None."""
        receiver = self.namespaces.socket("world", family_of(address), socket.SOCK_DGRAM)
        receiver.bind((address, port))

        def answer_all():
            while (received := receiver.recvfrom(65536))[1]:
                if (reply := answer(address, received[0])) is not None:
                    receiver.sendto(reply, received[1])

        self._sockets.append(receiver)
        in_background(answer_all)

    def connect(self, address, port, side="host"):
        connection = self.namespaces.socket(side, family_of(address))
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.connect((address, port))
        except OSError:
            connection.close()
            raise
        return connection

    def _serve_http(self, connection):
        internet_web.Web(connection, self)

    def _serve_https(self, connection):
        with self.tls.wrap_socket(connection, server_side=True) as secured:
            self._serve_http(secured)

    def _greet(self, connection):
        connection.sendall(GREETER_LINE)
        copy(connection, connection)

    def _echo(self, address, datagram):
        self.datagrams.append((address, datagram))
        return datagram

    def _resolve(self, resolver, query):
        labels, at = [], 12
        while at < len(query) and query[at]:
            labels.append(query[at + 1 : at + 1 + query[at]].decode(errors="replace"))
            at += 1 + query[at]
        name = ".".join(labels).lower()
        self.lookups.append((resolver, name))
        kind = query[at + 1 : at + 3]
        size = {b"\0\1": 4, b"\0\x1c": 16}.get(kind)
        packed = [ipaddress.ip_address(each).packed for each in self.names.get(name, [])]
        answers = [
            b"\xc0\x0c" + kind + struct.pack("!HIH", 1, 60, size) + each
            for each in packed
            if len(each) == size
        ]
        flags = 0x8180 if name in self.names else 0x8183
        header = query[:2] + struct.pack("!5H", flags, 1, len(answers), 0, 0)
        return header + query[12 : at + 5] + b"".join(answers)


class InsideServer(Server):
    """Its two ports are relayed to the same ports of the test's own loopback."""

    shares_host_network = False

    def __init__(self, internet, config, **options):
        super().__init__(config, **options)
        self.internet = internet
        enter = [*internet.namespaces.enter_host, f"--wd={self.folder}"]
        self.launcher = [*enter, "env", f"SSL_CERT_FILE={internet.ca_file}"]
        self._listeners = ["--listen", self._relay(), "--data-listen", self._relay()]

    def _relay(self):
        listener = socket.create_server(("127.0.0.1", 0))
        port = listener.getsockname()[1]

        def relay(connection):
            with self.internet.connect("127.0.0.1", port) as inside:
                splice(connection, inside)

        self.internet.accept(listener, relay)
        return f"127.0.0.1:{port}"

    def start(self, *flags, **options):
        return super().start(*self._listeners, *flags, **options)
