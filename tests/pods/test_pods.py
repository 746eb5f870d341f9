"""The image and the chart as pods, under a real kubelet and containerd in the lab.

The tests share one release and one sandbox, whose VM runs on the lab's KVM.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest
from lab_cluster import LAB_PATIENCE, is_ready
from support import settings
from support.api import Api
from support.kubernetes import CHART, secret
from support.tilt import rebuild, tilt

pytestmark = [pytest.mark.long, pytest.mark.timeout(2 * LAB_PATIENCE)]

FIRECRACKER = os.environ.get("SANDLOT_TEST_FIRECRACKER")
# Its count is only in its memory.
COUNTER = """import itertools, os, socket
server = socket.create_server(("127.0.0.1", 7000))
for count in itertools.count(1):
    with server.accept()[0] as client:
        client.sendall(f"{os.getpid()} {count}".encode())
"""


class Release:
    """The chart in the namespace `default`. It serves as `Api`'s server."""

    def __init__(self, lab, values):
        self.lab, self.kubernetes, self.values = lab, lab.kubernetes, values
        self.http = httpx.Client(trust_env=False, timeout=LAB_PATIENCE)
        self.seen_sandbox_ids = set()

    def helm_upgrade(self, **changes):
        self.values |= changes
        command = ("upgrade", "--install", "sandlot", CHART, f"--timeout={LAB_PATIENCE}s")
        self.kubernetes.helm(*command, values=self.values, patience=LAB_PATIENCE)

    def pods(self, component):
        return self.kubernetes.get("pods", "-l", f"app.kubernetes.io/component={component}")[
            "items"
        ]

    def await_pods(self, after=()):
        """Waits until one gateway and one node are all that is left, and neither is in `after`."""

        def settled():
            pods = self.pods("gateway") + self.pods("node")
            ids = [pod["metadata"]["uid"] for pod in pods]
            return len(pods) == 2 and all(map(is_ready, pods)) and not {*ids} & {*after} and ids

        self.pod_ids = self.lab.until(settled, "the pods to be ready")
        address = self.lab.until(self._address_behind_service, "the Service's endpoint")
        self.url, self.data_url = f"http://{address}:8080", f"http://{address}:8090"

    def _address_behind_service(self):
        selector = "kubernetes.io/service-name=sandlot-gateway"
        for part in self.kubernetes.get("endpointslices", "-l", selector)["items"]:
            for endpoint in part["endpoints"] or []:
                if endpoint["targetRef"]["uid"] in self.pod_ids:
                    return endpoint["addresses"][0]
        return None

    def run_in(self, component, *command):
        arguments = ("exec", self.pods(component)[0]["metadata"]["name"], "--", *command)

        def attempt():
            result = self.kubernetes.kubectl(*arguments, status=None, patience=LAB_PATIENCE)
            # A busy kubelet is too slow for the API server's handshake. Nothing has run then.
            return "error dialing backend" not in result.stderr and result

        result = self.lab.until(attempt, "the kubelet to answer")
        assert result.returncode == 0, f"{command}: {result.stderr}"
        return result.stdout

    def node_processes(self):
        """Each one's command line and cgroup, by its pid in the node's container."""
        describe = r"""echo "$p|$(tr '\0' ' ' <$p/cmdline)|$(cat $p/cgroup)" """
        script = f"cd /proc; for p in [0-9]*; do {describe}; done"
        rows = [line.split("|") for line in self.run_in("node", "sh", "-c", script).splitlines()]
        return {int(row[0]): (row[1], row[-1]) for row in rows}

    def logs(self):
        selector = "--selector=app.kubernetes.io/name=sandlot"
        return self.kubernetes.kubectl(
            "logs", selector, "--prefix", "--tail=60", status=None
        ).stdout


class Counter:
    """A process in a sandbox that must never start again, nor go back in time."""

    def __init__(self, release):
        self.release = release
        self.sandbox = release.api.create()
        self.sandbox.start(["python3", "-c", COUNTER])
        self.pid, self.count = release.lab.until(self._ask, "the counter to listen")

    def _ask(self):
        command = {"command": ["bash", "-c", "cat </dev/tcp/127.0.0.1/7000"]}
        answer = self.release.api.send("POST", f"{self.sandbox.path}:exec", command)
        return answer.is_success and tuple(map(int, answer.json()["stdout"].split()))

    def assert_goes_on(self):
        self.release.lab.until(lambda: self.sandbox.state() == "running", "the sandbox to run")
        self.count += 1
        assert self.release.lab.until(self._ask, "the counter to answer") == (self.pid, self.count)


def push_image(lab, tag, *options):
    """Returns the chart's values for it."""
    repository = f"{lab.registry}/sandlot"
    push = [settings.REPO / "tools/image.sh", "--push", f"{repository}:{tag}", *options]
    subprocess.run(push, env=os.environ | lab.buildah_env, check=True)
    return {"repository": repository, "tag": tag}


def install(lab, postgres, s3):
    lab.kubernetes.apply(
        secret("default", "database", password=postgres.password),
        secret("default", "s3", credentials=s3.credentials_file.read_text()),
    )
    values = {
        "image": push_image(lab, "first"),
        "postgres": {"url": postgres.url(postgres.new_database()), "passwordSecret": "database"},
        "s3": {"endpoint": s3.endpoint, "bucket": s3.new_bucket(), "credentialsSecret": "s3"},
        "config": {"cluster": {"lease": "5m"}},
        "gateway": {"replicas": 1, "config": {"pools": []}},
    }
    release = Release(lab, values)
    release.helm_upgrade()
    release.await_pods()
    keys = json.loads(release.run_in("gateway", "sandlot", "env", "--json"))
    release.api = Api(release, keys["SANDLOT_API_KEY"])
    return release


@pytest.fixture(scope="module")
def release(lab, postgres, s3):
    installed = install(lab, postgres, s3)
    with installed.http:
        yield installed


@pytest.fixture(scope="module")
def counter(release):
    return Counter(release)


@pytest.fixture(autouse=True)
def show_logs(release):
    yield
    print(release.logs())  # pytest shows this for a test that failed.


def vmms_in(processes):
    programs = {pid: Path(line.partition(" ")[0]).name for pid, (line, _) in processes.items()}
    vmms = ("qemu-system-x86_64", "firecracker")
    return {pid: processes[pid][1] for pid, program in programs.items() if program in vmms}


def assert_vmms_are_in_the_pods_cgroup(release):
    processes = release.node_processes()
    command_line, supervisors_group = processes[1]
    assert "supervise" in command_line
    container = Path(supervisors_group).parent
    assert "kubepods" in str(container)
    assert {Path(group).parent for group in vmms_in(processes).values()} == {container}


def assert_outlives_the_server(release, counter):
    def server_in(processes):
        (pid,) = (p for p, (line, _) in processes.items() if line.split()[1:2] == ["serve"])
        return pid

    before = release.node_processes()
    release.run_in("node", "sh", "-c", f"kill -KILL {server_in(before)}")
    counter.assert_goes_on()
    after = release.node_processes()
    assert server_in(after) != server_in(before)
    assert vmms_in(after) == vmms_in(before)
    assert release.pods("node")[0]["status"]["containerStatuses"][0]["restartCount"] == 0


def test_a_sandbox_runs_on_kvm_inside_the_node_pods_cgroup(release, counter):
    assert counter.sandbox.record()["isolation"] == "kvm"
    assert_vmms_are_in_the_pods_cgroup(release)


def test_the_command_in_the_charts_notes_works(release):
    assert release.run_in("gateway", "sandlot", "run", "--", "uname").strip() == "Linux"


def test_a_process_survives_a_sigkill_of_the_server(release, counter):
    assert_outlives_the_server(release, counter)
    assert_vmms_are_in_the_pods_cgroup(release)


def test_a_process_survives_a_helm_upgrade(release, counter):
    release.helm_upgrade(config=release.values["config"] | {"log_level": "debug"})
    release.await_pods(after=release.pod_ids)
    counter.assert_goes_on()


def test_a_warm_pool_fills_under_the_pods_own_token(release):
    pool = {"apiVersion": "sandlot.dev/v1alpha1", "kind": "WarmPool", "metadata": {"name": "base"}}
    release.kubernetes.apply(pool | {"spec": {"template": "base", "ready": 1}})

    def filled():
        return release.kubernetes.get("warmpool", "base").get("status", {}).get("ready") == 1

    release.lab.until(filled, "the pool to fill")
    release.kubernetes.kubectl("delete", "warmpool", "base")


def test_tilt_rebuilds_the_image_and_rolls_the_pods(release, counter, tmp_path):
    binary = Path(shutil.copy(settings.BINARY, tmp_path / "sandlot"))
    (tmp_path / "values.yaml").write_text(json.dumps(release.values))
    env = release.lab.buildah_env | {"KUBECONFIG": str(release.kubernetes.kubeconfig)}
    options = ("--values", tmp_path / "values.yaml", "--allow-context=test")
    with tilt(tmp_path, "up", "--port=0", "--", *options, binary=binary, env=env):
        release.await_pods(after=release.pod_ids)
        rebuild(binary)
        release.await_pods(after=release.pod_ids)
    size = release.run_in("node", "stat", "--format=%s", "/usr/local/bin/sandlot")
    assert int(size) == binary.stat().st_size != settings.BINARY.stat().st_size
    counter.assert_goes_on()


@pytest.mark.skipif(not FIRECRACKER, reason="SANDLOT_TEST_FIRECRACKER names no folder with it")
def test_a_process_under_firecracker_survives_both_too(release):
    release.api.delete_sandboxes()
    release.helm_upgrade(image=push_image(release.lab, "firecracker", "--firecracker", FIRECRACKER))
    release.await_pods(after=release.pod_ids)
    counter = Counter(release)
    assert counter.sandbox.record()["vmm"] == "firecracker"
    assert_outlives_the_server(release, counter)
    assert_vmms_are_in_the_pods_cgroup(release)

    release.helm_upgrade(config=release.values["config"] | {"log_level": "info"})
    release.await_pods(after=release.pod_ids)
    counter.assert_goes_on()
