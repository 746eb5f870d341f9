"""A real Kubernetes control plane: etcd, kube-apiserver with RBAC, and kube-controller-manager.

It has no kubelet, so pods stay pending. tests/pods joins a node to one.
"""

import contextlib
import json
import os
import secrets
import shutil
import socket
import ssl
import subprocess
import tempfile
from pathlib import Path

import httpx
import pytest

from support.api import unique
from support.settings import PATIENCE, REPO
from support.wait import until

TOOLS = REPO / "build/cluster-tools/bin"
CHART = REPO / "deploy/helm/sandlot"
SERVICE_RANGE = "10.96.0.0/24"
# The others would only use up time.
CONTROLLERS = [
    *("deployment", "replicaset", "daemonset", "job", "disruption", "endpointslice"),
    *("garbagecollector", "serviceaccount", "root-ca-cert-publisher"),
]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def require_no_route_out():
    routes = subprocess.check_output(["ip", "route", "show", "default"], text=True)
    assert not routes, "this needs a network namespace with no route out: use `./dev test cluster`"


def secret(namespace, name, **data):
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}


class Kubernetes:
    """Use it in a `with` block. `kubectl` and `helm` act as the cluster's administrator."""

    def __init__(self, address="127.0.0.1", port=None, controller_flags=()):
        self.address = address
        self._controller_flags = controller_flags
        self.port = port or free_port()
        self.url = f"https://{address}:{self.port}"
        self.admin_token = secrets.token_hex(16)
        self.folder = Path(tempfile.mkdtemp(prefix="sandlot-kubernetes-"))
        self.ca_file = self.folder / "apiserver.crt"
        self.kubeconfig = self.folder / "kubeconfig"
        self.processes = {}
        # Nothing of the developer's own clusters, plugins or proxies may be found.
        self.env = {
            "PATH": f"{TOOLS}:{os.environ['PATH']}",
            "HOME": str(self.folder),
            "KUBECONFIG": str(self.kubeconfig),
        }

    def __enter__(self):
        try:
            require_no_route_out()
            self._write_credentials()
            self._start_etcd()
            self.start_api_server()
            self.start_component(
                "kube-controller-manager",
                f"--controllers={','.join(CONTROLLERS)}",
                f"--root-ca-file={self.ca_file}",
                *self._controller_flags,
            )
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for name in reversed(list(self.processes)):
            self.kill(name)
        shutil.rmtree(self.folder)

    # Its processes

    def _spawn(self, name, *flags):
        with (self.folder / f"{name}.log").open("ab") as log:
            self.processes[name] = subprocess.Popen(
                ["setpriv", "--pdeathsig=KILL", TOOLS / name, *flags],
                cwd=self.folder,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def kill(self, name):
        process = self.processes.pop(name)
        process.kill()
        process.wait()

    def log(self, name):
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def _write_credentials(self):
        (self.folder / "tokens.csv").write_text(f"{self.admin_token},admin,admin,system:masters\n")
        self._run(
            "openssl", "ecparam", "-name=prime256v1", "-genkey", "-noout", "-out=accounts.key"
        )
        self.write_kubeconfig(self.kubeconfig, self.ca_file)

    def write_kubeconfig(self, path, ca_file):
        cluster = {"server": self.url, "certificate-authority": str(ca_file)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": self.admin_token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
            "current-context": "test",
        }
        path.touch(0o600)
        path.write_text(json.dumps(config))

    def _start_etcd(self):
        self._etcd_url = f"http://127.0.0.1:{free_port()}"
        self._spawn(
            "etcd",
            "--data-dir=etcd",
            f"--listen-client-urls={self._etcd_url}",
            f"--advertise-client-urls={self._etcd_url}",
            "--listen-peer-urls=http://127.0.0.1:0",
            "--unsafe-no-fsync",
        )

    def start_api_server(self):
        """Also brings it back after `kill("kube-apiserver")`."""
        self._spawn(
            "kube-apiserver",
            f"--etcd-servers={self._etcd_url}",
            f"--bind-address={self.address}",
            f"--advertise-address={self.address}",
            f"--secure-port={self.port}",
            f"--service-cluster-ip-range={SERVICE_RANGE}",
            "--cert-dir=.",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            "--endpoint-reconciler-type=none",
            "--kubelet-preferred-address-types=InternalIP",
            "--allow-privileged",
        )
        until(self._is_ready, "the API server", 3 * PATIENCE)

    def _is_ready(self):
        for name, process in self.processes.items():
            assert process.poll() is None, f"{name} has ended:\n{self.log(name)[-3000:]}"
        with contextlib.suppress(OSError, httpx.TransportError), self.client() as client:
            return client.get("/readyz").is_success
        return False

    def start_component(self, name, *flags):
        """Starts the controller manager or the scheduler."""
        alone = ("--leader-elect=false", "--secure-port=0")
        self._spawn(name, f"--kubeconfig={self.kubeconfig}", *alone, *flags)

    # Its clients

    def client(self, token=None):
        return httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {token or self.admin_token}"},
            verify=ssl.create_default_context(cafile=self.ca_file),
            trust_env=False,
            timeout=PATIENCE,
        )

    def _run(self, *command, status=0, input="", patience=2 * PATIENCE):
        result = subprocess.run(
            list(map(str, command)),
            cwd=self.folder,
            env=self.env,
            input=input,
            capture_output=True,
            text=True,
            timeout=patience,
        )
        assert status in (None, result.returncode), (
            f"{command} exited with {result.returncode}, not {status}:\n"
            f"{result.stdout}{result.stderr}"
        )
        return result

    def kubectl(self, *arguments, **options):
        """Takes `status` (None for any), `input` and `patience`; returns the ended process."""
        return self._run("kubectl", *arguments, **options)

    def helm(self, *arguments, values=None, **options):
        if values is not None:
            return self._run("helm", *arguments, "--values=-", input=json.dumps(values), **options)
        return self._run("helm", *arguments, **options)

    def get(self, *arguments):
        """What `kubectl get` prints: one object, or a list with `items`."""
        return json.loads(self.kubectl("get", *arguments, "--output=json").stdout)

    def apply(self, *objects, **options):
        document = {"apiVersion": "v1", "kind": "List", "items": objects}
        return self.kubectl("apply", "--filename=-", input=json.dumps(document), **options)

    def namespace(self):
        """Makes a new one, and returns its name."""
        name = unique()
        self.kubectl("create", "namespace", name)
        return name

    def token(self, namespace, service_account):
        arguments = ("create", "token", service_account, "--namespace", namespace, "--duration=6h")
        return self.kubectl(*arguments).stdout.strip()

    def install_chart(self, namespace, values=None, *flags, **options):
        """Installs or upgrades the release `sandlot`. Its hook needs a kubelet, so is left out.

        The gateways' service account is `sandlot-gateway`.
        """
        command = ("upgrade", "--install", "sandlot", CHART, "--namespace", namespace, "--no-hooks")
        return self.helm(*command, *flags, values=LEAST_VALUES | (values or {}), **options)


# What the chart cannot do without.
LEAST_VALUES = {
    "image": {"repository": "localhost/sandlot", "tag": "test"},
    "postgres": {"url": "postgresql://sandlot@127.0.0.1:1/sandlot"},
    "s3": {"endpoint": "http://127.0.0.1:1", "bucket": "sandlot", "credentialsSecret": "s3"},
}


@pytest.fixture(scope="session")
def kubernetes():
    """Tests share it, each in a namespace of its own."""
    with Kubernetes() as cluster:
        yield cluster
