"""A Kubernetes cluster whose one node is the lab. All else runs beside the lab, not emulated."""

import contextlib
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from support import network
from support.files import member, tar_of
from support.kubernetes import Kubernetes
from support.registry import BUSYBOX, Image, Registry
from support.settings import REPO

# There is no kube-proxy, so the API server really has the address at which pods look for it.
API_ADDRESS = "10.96.0.1"
NODE_ADDRESS = "10.88.1.1"
POD_RANGE = "10.244.0.0/24"
# Seconds to wait for anything in the lab. Unpacking the image takes it longest.
LAB_PATIENCE = 1800


class LabCluster(contextlib.ExitStack):
    def start(self):
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="sandlot-pods-")))
        network.ip(
            f"address add {API_ADDRESS}/32 dev lo",
            "tuntap add lab mode tap",
            "link set lab master switch up",
            f"route add {POD_RANGE} via {NODE_ADDRESS}",
        )
        patient = ("--controllers=nodelifecycle", "--node-monitor-grace-period=1h")
        self.kubernetes = self.enter_context(Kubernetes(API_ADDRESS, 443, patient))
        self.kubernetes.start_component("kube-scheduler")
        self._start_registry()
        self._start_lab()
        self.until(self._node_takes_pods, "the node to be ready")
        return self

    def _start_registry(self):
        self.registry = f"{network.own_address()}:{network.new_port()}"
        registry = self.enter_context(Registry(self.folder / "registry", {"addr": self.registry}))
        registry.host = self.registry
        layer = tar_of(member("busybox", BUSYBOX.read_bytes(), mode=0o755))
        registry.push("pause", Image(layer, Entrypoint=["/busybox", "sleep", "2000000000"]))
        settings = self.folder / "registries.conf"
        settings.write_text(f'[[registry]]\nlocation = "{self.registry}"\ninsecure = true\n')
        self.buildah_env = {"CONTAINERS_REGISTRIES_CONF": str(settings)}

    def _start_lab(self):
        settings = self.folder / "node"
        settings.mkdir()
        shutil.copy(self.kubernetes.ca_file, settings / "ca.crt")
        self.kubernetes.write_kubeconfig(settings / "kubeconfig", "ca.crt")
        (settings / "settings.sh").write_text(
            f"address={NODE_ADDRESS} router={network.own_address()}\n"
            f"pod_range={POD_RANGE} registry={self.registry}\n"
        )
        with (self.folder / "lab.log").open("wb") as log:
            self._lab = subprocess.Popen(
                ["setpriv", "--pdeathsig=TERM", REPO / "tools/lab/kubernetes-host.sh", settings],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self.callback(self._lab.wait)
        self.callback(self._lab.terminate)

    def _node_takes_pods(self):
        nodes = self.kubernetes.get("nodes")["items"]
        return nodes and is_ready(nodes[0]) and not nodes[0]["spec"].get("taints")

    def until(self, probe, what):
        """As support.wait.until, but it looks seldom, and gives up if the lab has ended."""
        deadline = time.monotonic() + LAB_PATIENCE
        while not (result := probe()):
            assert self._lab.poll() is None, f"the lab has ended:\n{self.log()}"
            assert time.monotonic() < deadline, f"gave up waiting for {what}:\n{self.log()}"
            time.sleep(3)
        return result

    def log(self):
        """The last of what containerd and the kubelet have said."""
        return (self.folder / "lab.log").read_text(errors="replace")[-6000:]


def is_ready(pod_or_node):
    conditions = pod_or_node["status"].get("conditions", [])
    return any(c["type"] == "Ready" and c["status"] == "True" for c in conditions)
