"""Two network namespaces, "host" and "world", that are joined to each other and to nothing else.

Run as a program, this file holds them, and makes sockets in them for the process that started it.
"""

import ctypes
import json
import os
import socket
import subprocess
import sys

CLONE_NEWNET = 0x40000000


class Namespaces:
    """`setup` lists (side, `ip` commands). The two ends of the cable are named after their side."""

    def __init__(self, resolv_conf, setup):
        self._channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        is_root = os.geteuid() == 0
        as_user = [] if is_root else ["--user", "--map-current-user", "--keep-caps"]
        program = [sys.executable, __file__, resolv_conf, json.dumps(setup)]
        with theirs:
            self._holder = subprocess.Popen(
                ["unshare", *as_user, "--net", "--mount", *program],
                stdin=theirs,
                env=os.environ | {"PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"},
            )
        host_path = self._channel.recv(256).decode()
        assert host_path, "cannot make network namespaces; is iproute2 installed?"
        self.enter_host = [
            "nsenter",
            f"--target={self._holder.pid}",
            f"--net={host_path}",
            "--mount",
        ]
        if not is_root:
            self.enter_host += ["--user", "--preserve-credentials"]

    def socket(self, side, family=socket.AF_INET, kind=socket.SOCK_STREAM):
        # Each request brings its own way back, so that threads need no lock.
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                request = json.dumps([side, family, kind]).encode()
                socket.send_fds(self._channel, [request], [theirs.fileno()])
            _, (descriptor,), _, _ = socket.recv_fds(ours, 1, 1)
        os.set_inheritable(descriptor, False)
        return socket.socket(fileno=descriptor)

    def close(self):
        self._channel.close()
        self._holder.wait()


def hold(resolv_conf, setup):
    libc = ctypes.CDLL(None, use_errno=True)
    sides = {"world": os.open("/proc/self/ns/net", os.O_RDONLY)}
    assert libc.unshare(CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
    sides["host"] = os.open("/proc/self/ns/net", os.O_RDONLY)
    host_path = f"/proc/{os.getpid()}/fd/{sides['host']}"

    def enter(side):
        assert libc.setns(sides[side], CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())

    ms_bind = ctypes.c_ulong(4096)
    mounted = libc.mount(resolv_conf.encode(), b"/etc/resolv.conf", None, ms_bind, None)
    assert mounted == 0, os.strerror(ctypes.get_errno())
    cable = ("world", [f"link add world type veth peer name host netns {host_path}"])
    for side, commands in [cable, *setup]:
        enter(side)
        subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)

    channel = socket.socket(fileno=0)
    channel.send(host_path.encode())
    while (message := socket.recv_fds(channel, 256, 1))[0]:
        side, family, kind = json.loads(message[0])
        enter(side)
        with socket.socket(family, kind) as made, socket.socket(fileno=message[1][0]) as back:
            socket.send_fds(back, [b"."], [made.fileno()])


if __name__ == "__main__":
    hold(sys.argv[1], json.loads(sys.argv[2]))
