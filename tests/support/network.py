"""The network that tools/in-test-network.sh makes, and further machines on it."""

import itertools
import os
import socket
import subprocess

# Below the ports that the kernel gives to outgoing connections. They are far apart from run to run,
# because SeaweedFS names files in /tmp after them.
_ports = itertools.count(10000 + os.getpid() * 101 % 20000)
_machines = itertools.count(2)


def own_address():
    """Where every machine reaches the test process."""
    address = os.environ.get("SANDLOT_TEST_NETWORK")
    assert address, "this needs a network of its own: run it under tools/in-test-network.sh"
    return address


def new_port():
    return next(_ports)


def accepts(address, port):
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((address, port)) == 0


def ip(*commands, launcher=()):
    script = "\n".join(commands)
    subprocess.run([*launcher, "ip", "-batch", "-"], input=script, text=True, check=True)


class Machine:
    """A network namespace with a cable to the bridge. A command after `launcher` runs in it."""

    def __init__(self):
        number = next(_machines)
        self.address = f"{own_address().rpartition('.')[0]}.{number}"
        self._cable = f"cable{number}"
        self._holder = subprocess.Popen(
            ["unshare", "--net", "sh", "-c", "echo; exec cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout.readline(), "cannot make a network namespace"
        enter = ["nsenter", f"--target={self._holder.pid}", "--net"]
        ip(
            f"link add name {self._cable} type veth peer name eth0 netns {self._holder.pid}",
            f"link set {self._cable} master switch up",
        )
        ip(
            "link set lo up",
            f"address add {self.address}/16 dev eth0",
            "link set eth0 up",
            launcher=enter,
        )
        # A user's capabilities in the run's user namespace are for the harness alone.
        self.launcher = [*enter, "setpriv", "--ambient-caps=-all", "--inh-caps=-all"]

    def cut_off(self):
        """Packets vanish in both directions. Neither end sees its link go down."""
        ip(f"link set {self._cable} nomaster")

    def reconnect(self):
        ip(f"link set {self._cable} master switch")

    def close(self):
        self._holder.communicate()
