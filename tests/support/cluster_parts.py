"""The processes of a fleet, each on a machine of its own, and the balancer in front of them."""

import json
import re

from support import network
from support.api import Api
from support.daemon import Daemon
from support.server import Server
from support.settings import SLOWNESS

PORT, DATA_PORT, CLUSTER_PORT = 8080, 8090, 8070
# Sandlot's default, for nodes that no test waits to lose.
LEASE = 30 * SLOWNESS
# It runs out only if the node misses four renewals in a row.
SHORT_LEASE = 8 * SLOWNESS


class Member(Server):
    """`config` is TOML of its own, beside what it shares with the `cluster`."""

    role = None

    def __init__(self, cluster, name, config="", lease=LEASE, secret_file=None, **options):
        self.cluster = cluster
        self.machine = network.Machine()
        settings = [
            f'role = "{self.role}"\nlog_level = "debug"\nallow_emulated_remote = true',
            f'public_url = "{cluster.url}"\npublic_data_url = "{cluster.data_url}"',
            f'domain = "sandlot.localhost:{cluster.balancer.data_port}"',
            self._top_level_settings(),
            config,
            f'[cluster]\nsecret_file = "{secret_file or cluster.secret_file}"',
            f'lease = "{lease:.0f}s"\nnode_name = "{name}"',
            f'listen = "{self.machine.address}:{CLUSTER_PORT}"',
            cluster.postgres.config(cluster.database),
            cluster.s3.config(cluster.bucket) if self.role == "node" else "",
        ]
        super().__init__("\n".join(settings), **options)
        self.name = name
        self.launcher = self.machine.launcher

    def _top_level_settings(self):
        return ""

    def start(self, *flags):
        self.launch(*flags)
        self.wait_until_ready()
        return self

    def _wind_down(self):
        self.stop()

    def close(self):
        try:
            super().close()
        finally:
            self.machine.close()


class Gateway(Member):
    """Its `api` and its URLs pass the balancer by."""

    role = "gateway"

    def _top_level_settings(self):
        address = self.machine.address
        self.url, self.data_url = f"http://{address}:{PORT}", f"http://{address}:{DATA_PORT}"
        return f'listen = "{address}:{PORT}"\ndata_listen = "{address}:{DATA_PORT}"'

    def wait_until_ready(self):
        super().wait_until_ready()
        self.env = self.cli_json("env")
        self.api = Api(self, self.env["SANDLOT_API_KEY"])


class Node(Member):
    role = "node"

    @property
    def id(self):
        return json.loads((self.data_dir / "node.json").read_text())["id"]

    @property
    def path(self):
        return f"/admin/api/v1/nodes/{self.id}"

    def record(self):
        return self.cluster.api.get(self.path)

    def state(self):
        return self.record()["state"]

    def modes_heard(self):
        """The changes of its mode that the process has learnt of."""
        return re.findall(r"this node is now (\w+)", self.log())


class Balancer(Daemon):
    """Gives each TCP connection to the next gateway that takes it."""

    def __init__(self):
        super().__init__()
        self.port, self.data_port = network.new_port(), network.new_port()
        self.addresses = []

    def command(self):
        lines = [
            *("global", "maxconn 2000", "nbthread 1"),
            *("defaults", "mode tcp", "balance roundrobin", "option redispatch 1", "retries 3"),
            *("timeout connect 10s", "timeout client 1h", "timeout server 1h"),
        ]
        for port, target in (self.port, PORT), (self.data_port, DATA_PORT):
            lines += [f"listen port-{port}", f"bind 127.0.0.1:{port}"]
            lines += [f"server {address} {address}:{target}" for address in self.addresses]
        (self.folder / "haproxy.cfg").write_text("\n".join(lines) + "\n")
        return ["haproxy", "-db", "-f", "haproxy.cfg"]

    def answers(self):
        return network.accepts("127.0.0.1", self.data_port)
