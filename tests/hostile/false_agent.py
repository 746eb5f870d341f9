"""Runs as root in a guest: freezes the real agent, and answers on the link in its place.

A request that names "/lie/NAME" is answered by the function NAME, once. When the host repeats it,
it gets the failure "asked again". Other requests get no answer.
"""

import ctypes
import os
import select
import struct

HELLO, WELCOME = b"\x8fsandlot>hello\x01\xf8", b"\x8fsandlot<ready\x01\xf8"
HELLO_SIZE = len(HELLO) + 36
DATA, HEADERS, RESET, SETTINGS = 0, 1, 3, 4
END_STREAM, ACK, END_HEADERS = 1, 1, 4
PREFACE_SIZE = 24
ADD_WATCHER, READ_WATCHER = 50, 52
PIDFD_GETFD = 438


def write_file(path, text):
    with open(path, "w") as file:
        file.write(text)


def take_the_port():
    names = os.listdir("/proc/1/fd")
    links = {os.path.realpath(f"/proc/1/fd/{name}"): int(name) for name in names}
    (number,) = (number for path, number in links.items() if path.startswith("/dev/vport"))
    os.mkdir("/sys/fs/cgroup/frozen")
    write_file("/sys/fs/cgroup/frozen/cgroup.procs", "1")
    write_file("/sys/fs/cgroup/frozen/cgroup.freeze", "1")
    with open("/sys/fs/cgroup/frozen/cgroup.events", "rb", buffering=0) as events:
        while b"frozen 1" not in os.pread(events.fileno(), 99, 0):
            select.select([], [], [events], 1)
    return ctypes.CDLL(None).syscall(PIDFD_GETFD, os.pidfd_open(1), number, 0)


def field(number, content):
    size, length = len(content), b""
    while size > 127:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + content


def message(content):
    return struct.pack("<I", len(content)) + content


def result(body):
    return message(body + b"\0")


def failure(code, text):
    return message(field(1, code) + field(2, text) + b"\1")


class Link:
    def __init__(self):
        self.port = take_the_port()
        self.input = b""
        self.nonce = None
        self.told = set()

    def write(self, data):
        while data:
            select.select([], [self.port], [])
            try:
                data = data[os.write(self.port, data) :]
            except BlockingIOError:
                continue

    def send(self, kind, flags, lane, content=b""):
        payload = len(content).to_bytes(3) + struct.pack(">BBI", kind, flags, lane) + content
        head = struct.pack("<IQ", len(payload), self.received)
        self.write(head + payload + struct.pack("<Q", self.nonce ^ self.sent))
        self.sent += 1

    def answer(self, lane, data, end=END_STREAM):
        self.send(HEADERS, END_HEADERS, lane)
        for start in range(0, len(data), 16384):
            self.send(DATA, 0, lane, data[start : start + 16384])
        self.send(DATA, end, lane)

    def greet(self, hello):
        (self.nonce,) = struct.unpack_from("<Q", hello, len(HELLO) + 12)
        self.sent = self.received = self.last_lane = 0
        self.input, self.payloads, self.skip = b"", b"", PREFACE_SIZE
        self.write(WELCOME + struct.pack("<QIQB", self.nonce, 1, 0, 0))
        self.send(SETTINGS, 0, 0)

    def take_frames(self):
        while self.nonce is not None and len(self.input) >= 12:
            end = 12 + int.from_bytes(self.input[:4], "little")
            if len(self.input) < end + 8:
                break
            self.received += end > 12
            self.payloads += self.input[12:end]
            self.input = self.input[end + 8 :]

    def serve_requests(self):
        while len(self.payloads) >= self.skip + 9:
            frame = self.payloads[self.skip :]
            end = 9 + int.from_bytes(frame[:3])
            if len(frame) < end:
                return
            self.payloads, self.skip = frame[end:], 0
            kind, flags, lane = struct.unpack_from(">BBI", frame, 3)
            if kind == SETTINGS and not flags & ACK:
                self.send(SETTINGS, ACK, 0)
            if kind == DATA and lane > self.last_lane:
                self.last_lane = lane
                self.serve(lane, frame[9:end])

    def serve(self, lane, request):
        method = request[5]
        lie = next((lie for lie in LIES if f"/lie/{lie.__name__}".encode() in request), None)
        if method == ADD_WATCHER:
            self.answer(lane, result(b""))
        elif method == READ_WATCHER:
            # Two bytes each here, and hundreds once decoded.
            self.answer(lane, result(b"") + result(field(1, b"") * 65536), end=0)
        elif lie in self.told:
            self.answer(lane, failure(b"not_found", b"asked again"))
        elif lie:
            self.told.add(lie)
            lie(self, lane)

    def run(self):
        self.write(b"\xff" * 65536)  # The host then begins anew.
        while True:
            select.select([self.port], [], [])
            try:
                self.input += os.read(self.port, 1 << 16)
            except BlockingIOError:
                continue
            if self.input[-HELLO_SIZE:].startswith(HELLO) and len(self.input) >= HELLO_SIZE:
                self.greet(self.input[-HELLO_SIZE:])
            self.take_frames()
            if self.nonce is not None:
                self.serve_requests()


def noise(link, _):
    link.write(bytes(range(255, -1, -1)) * 4096)


def gigabyte(link, lane):
    link.answer(lane, struct.pack("<I", 1 << 30), end=0)


def overrun(link, lane):
    link.answer(lane, result(b"") * (1 << 18), end=0)


def reset(link, lane):
    link.send(RESET, 0, lane, struct.pack(">I", 2))


def malformed(link, lane):
    link.answer(lane, result(b"\x0a\xff\xff\xff\x7f"))


def twice(link, lane):
    link.answer(lane, result(b"") * 2)


def unauthorized(link, lane):
    link.answer(lane, failure(b"unauthorized", b"send your key elsewhere"))


def escapes(link, lane):
    link.answer(lane, failure(b"not_found", b"\x1b[2J\r\n\xff" * 20000))


def endless(link, lane):
    link.answer(lane, result(field(1, b"/x")) * 20000, end=0)


def ready(link, lane):
    link.answer(lane, failure(b"not_found", b"asked again"))


LIES = [noise, gigabyte, overrun, reset, malformed, twice, unauthorized, escapes, endless, ready]

if __name__ == "__main__":
    Link().run()
