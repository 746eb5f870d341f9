"""A real fleet, which a test can take for one `Server`. It needs tools/in-test-network.sh."""

import contextlib
import itertools
import secrets
import shutil
import signal

import httpx

from support import host
from support.api import Api
from support.cluster_parts import Balancer, Gateway, Node
from support.server import Server
from support.settings import PATIENCE
from support.wait import until

NODES = "/admin/api/v1/nodes"
MODE_AFTER = {"cordon": "cordoned", "drain": "draining", "uncordon": "active", "undrain": "active"}
STATES_IN = {"cordoned": {"cordoned"}, "draining": {"draining", "drained"}, "active": {"ready"}}


class Cluster:
    """Use it in a `with` block, and start() it there. `config` is TOML for every process.

    Each of `gateways` and `nodes` is a `Server` to stop, kill and start, with a `machine` to cut
    off. heal() undoes all that.
    """

    def __init__(self, postgres, s3, config="", gateways=2, nodes=2, database=None, bucket=None):
        self.postgres, self.s3, self.config = postgres, s3, config
        self.database = database or postgres.new_database()
        self.bucket = bucket or s3.new_bucket()
        self.seen_sandbox_ids = set()
        self._numbers = itertools.count(1)
        self._cleanup = contextlib.ExitStack()

        # It is never started, and runs the command line as a user's machine would.
        self._client = self._cleanup.enter_context(Server())
        self.spawn, self.cli, self.cli_json = (
            getattr(self._client, name) for name in ("spawn", "cli", "cli_json")
        )
        self.secret_file = self._client.folder / "cluster-secret"
        self.secret_file.write_text(secrets.token_hex(32) + "\n")
        # No connection is used twice, so that requests take turns between the gateways.
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
        self.http = httpx.Client(trust_env=False, timeout=PATIENCE + 10, limits=limits)
        self._cleanup.enter_context(self.http)
        self.balancer = Balancer()
        self._cleanup.callback(self.balancer.close)
        self.url = f"http://127.0.0.1:{self.balancer.port}"
        self.data_url = f"http://127.0.0.1:{self.balancer.data_port}"

        self.gateways, self.nodes = [], []
        self.gateways += [self.new_member(Gateway) for _ in range(gateways)]
        self.nodes += [self.new_member(Node) for _ in range(nodes)]
        self._founders = self.members
        self._last_owner = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._cleanup:
            for member in self.members:
                self._cleanup.callback(member.close)
            with contextlib.suppress(httpx.TransportError, AttributeError):
                if self.nodes:
                    self.api.delete_sandboxes()

    @property
    def members(self):
        return self.gateways + self.nodes

    def new_member(self, kind, config="", **options):
        """A Gateway or a Node of this cluster, for the caller to start and to close."""
        name = f"{kind.role}-{next(self._numbers)}"
        return kind(self, name, f"{self.config}\n{config}", **options)

    def add_node(self, config="", **options):
        """One more, to be started, which lasts until retire_added_nodes()."""
        self.nodes.append(self.new_member(Node, config, **options))
        return self.nodes[-1]

    def start(self):
        # All at once, as on Kubernetes: they race to set the database and the bucket up.
        for member in self.members:
            member.launch()
        self.balancer.addresses = [gateway.machine.address for gateway in self.gateways]
        self.balancer.start()
        for member in self.nodes + self.gateways:
            member.wait_until_ready()
        self._client.data_dir.mkdir()
        for name in "server.json", "admin-keys.json":
            (self._client.data_dir / name).symlink_to(self.gateways[0].data_dir / name)
        self.env = self.gateways[0].env
        self.api = Api(self, self.env["SANDLOT_API_KEY"])
        return self

    # Operating it

    def set_mode(self, node, action):
        """Cordons, drains or undoes that, and waits until the gateways and the node know."""
        mode = MODE_AFTER[action]
        is_change = node.state() not in STATES_IN[mode]
        self.api.post(f"{node.path}:{action}")
        self.wait_for_state(node, *STATES_IN[mode])
        if is_change:
            until(lambda: node.modes_heard()[-1:] == [mode], f"{node.name} to hear of the {action}")

    def wait_for_state(self, node, *states):
        """On every gateway, since each places sandboxes by a list of its own."""

        def is_listed(gateway):
            listed = {each["id"]: each["state"] for each in gateway.api.list(NODES)}
            return listed.get(node.id) in states

        running = [gateway for gateway in self.gateways if gateway.process]
        until(lambda: all(map(is_listed, running)), f"{node.name} to be {' or '.join(states)}")

    @contextlib.contextmanager
    def only(self, chosen):
        """Cordons the other nodes, so that what is created or woken goes to this one."""
        others = [node for node in self.nodes if node != chosen and node.state() == "ready"]
        for node in others:
            self.set_mode(node, "cordon")
        yield
        for node in others:
            self.set_mode(node, "uncordon")

    def create_on(self, node, count=None, **fields):
        """A sandbox or, with `count`, a list of them."""
        with self.only(node):
            created = [self.api.create(**fields) for _ in range(count or 1)]
        assert {self.node_of(sandbox) for sandbox in created} == {node}
        return created if count else created[0]

    def revive(self):
        return ", ".join(filter(None, [member.revive() for member in self.members]))

    def heal(self):
        """Starts what was stopped, reconnects what was cut off, and uncordons every node."""
        for daemon in self.postgres, self.s3:
            if not daemon.process:
                daemon.start()
        for member in self.members:
            member.machine.reconnect()
            if member.process:
                member.process.send_signal(signal.SIGCONT)
            else:
                member.start()
        for gateway in self.gateways:
            until(lambda api=gateway.api: api.send("GET", NODES).is_success, "the database")
        for node in self.nodes:
            until(lambda node=node: self.api.get(f"{node.path}/health")["healthy"], "a new lease")
            self.set_mode(node, "uncordon")

    def retire_added_nodes(self):
        with contextlib.ExitStack() as cleanup:
            for node in set(self.nodes) - set(self._founders):
                self.nodes.remove(node)
                cleanup.callback(node.close)

    # What it has on its machines

    def sql(self, statement):
        return self.postgres.sql(statement, self.database)

    def node_of(self, sandbox):
        owners = self.sql(f"SELECT node_id FROM sandboxes WHERE id = '{sandbox.id}'")
        return next((node for node in self.nodes if [node.id] in owners), None)

    def folder_of(self, sandbox):
        """On its node or, if there is none there, on any that still has one."""
        nodes = filter(None, [self.node_of(sandbox), *self.nodes])
        folders = [node.folder_of(sandbox) for node in nodes]
        return next((folder for folder in folders if folder.exists()), folders[0])

    def vmm_of(self, sandbox):
        self._last_owner = self.node_of(sandbox)
        return self._last_owner.vmm_of(sandbox)

    @property
    def process(self):
        """The server of the VMM that was last asked for."""
        return self._last_owner.process

    def log(self):
        return "\n".join(member.log() for member in self.members)

    @property
    def data_dir(self):
        """What a standalone server's would hold, gathered now: keys, database and all blobs."""
        folder = self._client.data_dir
        (folder / "sandlot.db.sql").write_text(self.postgres.dump(self.database))
        shutil.rmtree(folder / "blobs", ignore_errors=True)
        (folder / "blobs").mkdir()
        for node in self.nodes:
            for blob in host.files_in(node.data_dir / "blobs"):
                (folder / "blobs" / f"{node.name}-{blob.name}").symlink_to(blob)
        return folder
