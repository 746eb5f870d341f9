"""The Helm chart in a real API server. No kubelet runs here; tests/pods has one."""

import base64
import json
import subprocess
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import settings
from support.api import unique
from support.kubernetes import CHART, LEAST_VALUES, secret
from support.wait import until

EVERY_FEATURE = {
    "filesSecret": "files",
    "config": {"egress": {"allow_private": ["10.20.0.0/16"], "extra_ca_file": "roots.pem"}},
    "gateway": {
        "autoscaling": {"enabled": True},
        "config": {"pools": [{"template": "base", "ready": 3}]},
        "podAnnotations": {"example.com/team": "agents"},
    },
    "ingress": {"enabled": True, "domain": "sandboxes.example.com", "tlsSecret": "wildcard"},
    "networkPolicy": {"clientsFrom": [{"namespaceSelector": {"matchLabels": {"team": "agents"}}}]},
}


class Release:
    """What the chart has made in a new namespace."""

    def __init__(self, kubernetes):
        self.kubernetes = kubernetes
        self.namespace = kubernetes.namespace()

    def get(self, *arguments):
        return self.kubernetes.get(*arguments, "--namespace", self.namespace)

    def pods(self, component):
        selector = f"app.kubernetes.io/component={component}"
        return until(lambda: self.get("pods", "-l", selector)["items"], f"a {component} pod")

    def files_of(self, pod):
        """What a kubelet would put into the pod's /etc/sandlot."""
        files = {}
        for source in pod["spec"]["volumes"][0]["projected"]["sources"]:
            ((kind, wanted),) = source.items()
            data = self.get(kind, wanted["name"])["data"]
            paths = {item["key"]: item["path"] for item in wanted.get("items", [])}
            for key, path in (paths or {key: key for key in data}).items():
                files[path] = (
                    base64.b64decode(data[key]).decode() if kind == "secret" else data[key]
                )
        return files

    def templates(self):
        workloads = self.get("deployment/sandlot-gateway", "daemonset/sandlot-node")["items"]
        return [workload["spec"]["template"] for workload in workloads]


def run_with(files, folder, *arguments):
    """Runs the binary as if `folder` were /etc/sandlot."""
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)
    command = [settings.BINARY, *(word.replace("/etc/sandlot", str(folder)) for word in arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=settings.PATIENCE)


def add_node(kubernetes, name):
    labels = {"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64", "test": name}
    kubernetes.apply(
        {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}}
    )
    kubernetes.kubectl("patch", "node", name, "--patch", '{"spec": {"taints": []}}')


@pytest.fixture(scope="module")
def release(kubernetes, postgres, tmp_path_factory):
    """Installed with its hook, whose pod this runs in a kubelet's stead."""
    release, node = Release(kubernetes), unique("node")
    namespace = release.namespace
    release.database = postgres.new_database()
    add_node(kubernetes, node)
    kubernetes.apply(
        secret(namespace, "database", password=postgres.password),
        secret(namespace, "s3", credentials="[default]\naws_access_key_id = key\n"),
        secret(namespace, "files", **{"roots.pem": "roots"}),
    )
    values = LEAST_VALUES | EVERY_FEATURE
    values["postgres"] = {"url": postgres.url(release.database), "passwordSecret": "database"}
    values["node"] = {"nodeSelector": {"test": node}, "config": {"capacity": {"memory_mib": 2**21}}}
    with ThreadPoolExecutor() as pool:
        command = ("install", "sandlot", CHART, "--namespace", namespace, "--timeout=100s")
        install = pool.submit(kubernetes.helm, *command, values=values)
        (release.hook,) = release.pods("migrate")
        release.workloads_before_hook = release.get("deployments,daemonsets")["items"]
        arguments = release.hook["spec"]["containers"][0]["args"]
        folder = tmp_path_factory.mktemp("hook") / "etc"
        release.hook_run = run_with(release.files_of(release.hook), folder, *arguments)
        kubernetes.kubectl(
            *("patch", "pod", release.hook["metadata"]["name"], "--namespace", namespace),
            *("--subresource=status", "--patch", '{"status": {"phase": "Succeeded"}}'),
        )
        install.result()
    yield release
    kubernetes.kubectl("delete", "node", node)


@pytest.mark.parametrize("values", [{}, EVERY_FEATURE], ids=["least", "most"])
def test_it_passes_lint(kubernetes, values):
    kubernetes.helm(
        "lint", "--strict", "--kube-version=1.34.0", CHART, values=LEAST_VALUES | values
    )


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"image": {"repository": ""}}, "/image/repository"),
        ({"postgres": {"url": "db.example.com"}}, "/postgres/url"),
        ({"postgres": {"url": "postgresql://me:hunter2@db/sandlot"}}, "postgres.passwordSecret"),
        ({"postgres": {"url": "postgresql://db/x?password=hunter2"}}, "postgres.passwordSecret"),
        ({"gateway": {"replica": 3}}, "'replica' not allowed"),
        ({"node": {"accel": "auto"}}, "/node/accel"),
        ({"ingress": {"enabled": True}}, "/ingress/domain"),
        ({"config": {"listen": "0.0.0.0:80"}}, "config.listen is set by the chart"),
        ({"node": {"config": {"vmm": {"accel": "tcg"}}}}, "config.vmm.accel is set by the chart"),
    ],
)
def test_bad_values_are_refused_by_name(kubernetes, values, complaint):
    refusal = kubernetes.helm("template", CHART, values=LEAST_VALUES | values, status=1).stderr
    assert complaint in refusal
    assert "hunter2" not in refusal


def test_the_hook_migrates_the_database_before_any_workload_exists(release, postgres):
    assert release.hook_run.returncode == 0, release.hook_run.stderr
    assert release.workloads_before_hook == []
    assert postgres.sql("SELECT count(*) FROM sandboxes", release.database) == [["0"]]


@pytest.mark.parametrize("component", ["gateway", "node"])
def test_the_binary_accepts_each_pods_files(release, component, tmp_path):
    files = release.files_of(release.pods(component)[0])
    command = ("admin", "migrate-schema", "--config", "/etc/sandlot/config.toml")
    accepted = run_with(files, tmp_path / "good", *command)
    assert accepted.returncode == 0, accepted.stderr
    spoilt = files | {"config.toml": files["config.toml"] + "\nno_such_key = 1\n"}
    assert "no_such_key" in run_with(spoilt, tmp_path / "bad", *command).stderr

    config = tomllib.loads(files["config.toml"])
    assert config["role"] == component
    assert config["public_url"] == "https://api.sandboxes.example.com"
    assert config["domain"] == "sandboxes.example.com:443"
    assert len(files[config["cluster"]["secret_file"]]) >= 32
    assert files[config["egress"]["extra_ca_file"]] == "roots"
    assert ("pools" in config) == (component == "gateway")
    assert ("s3-credentials" in files) == (component == "node")


def test_a_node_pod_has_nothing_that_would_end_its_vms(release):
    (pod,) = release.pods("node")
    (container,) = pod["spec"]["containers"]
    assert container["args"][0] == "supervise"
    assert pod["spec"]["priorityClassName"] == "system-node-critical"
    assert not {"livenessProbe", "startupProbe"} & container.keys()
    assert not any(volume["name"].startswith("kube-api") for volume in pod["spec"]["volumes"])


def test_all_pods_but_the_nodes_meet_the_restricted_standard(release, kubernetes):
    strict = kubernetes.namespace()
    kubernetes.kubectl(
        "label", "namespace", strict, "pod-security.kubernetes.io/enforce=restricted"
    )
    kubernetes.kubectl("create", "serviceaccount", "trial", "--namespace", strict)

    def admit(pod):
        spec = pod["spec"] | {"serviceAccountName": "trial", "serviceAccount": "trial"}
        trial = {"metadata": {"name": "trial"}, "spec": spec}
        return client.post(f"/api/v1/namespaces/{strict}/pods?dryRun=All", json=trial)

    with kubernetes.client() as client:
        assert admit(release.pods("gateway")[0]).status_code == 201
        assert admit(release.hook).status_code == 201
        assert "violates PodSecurity" in admit(release.pods("node")[0]).text


def test_the_service_budget_and_policies_select_the_right_pods(release):
    def components(selector):
        labels = ",".join(f"{name}={value}" for name, value in selector.items())
        pods = release.get("pods", "-l", labels)["items"]
        return {pod["metadata"]["labels"]["app.kubernetes.io/component"] for pod in pods}

    assert release.pods("gateway") and release.pods("node")
    kinds = ("service/sandlot-gateway", "pdb/sandlot-gateway", "networkpolicy/sandlot-node")
    service, budget, policy = (item["spec"] for item in release.get(*kinds)["items"])
    assert components(service["selector"]) == {"gateway"}
    assert components(budget["selector"]["matchLabels"]) == {"gateway"}
    assert components(policy["podSelector"]["matchLabels"]) == {"node"}
    (peer,) = next(rule["from"] for rule in policy["ingress"] if rule["ports"][0]["port"] == 8070)
    assert components(peer["podSelector"]["matchLabels"]) == {"gateway"}


def test_the_ingress_sends_previews_to_the_data_plane(release):
    ports = release.get("service", "sandlot-gateway")["spec"]["ports"]
    numbers = {port["name"]: port["port"] for port in ports}
    routes = {
        rule["host"]: numbers[rule["http"]["paths"][0]["backend"]["service"]["port"]["name"]]
        for rule in release.get("ingress", "sandlot-gateway")["spec"]["rules"]
    }
    assert routes == {
        "api.sandboxes.example.com": 8080,
        "data.sandboxes.example.com": 8090,
        "*.sandboxes.example.com": 8090,
    }


def test_a_gateway_may_do_little_in_kubernetes(release, kubernetes):
    own, resources = f"namespaces/{release.namespace}", "/apis/sandlot.dev/v1alpha1"
    with kubernetes.client(kubernetes.token(release.namespace, "sandlot-gateway")) as client:
        for path in (f"{resources}/{own}/warmpools", "/api/v1/nodes"):
            until(lambda path=path: client.get(path).is_success, f"the right to list {path}")
        for method, path in [
            ("GET", f"/api/v1/{own}/secrets/sandlot-cluster"),
            ("GET", f"/api/v1/{own}/configmaps"),
            ("POST", f"/api/v1/{own}/pods"),
            ("PATCH", "/api/v1/nodes/any"),
            ("GET", f"{resources}/namespaces/default/warmpools"),
            ("PUT", f"{resources}/{own}/warmpools/any"),
            ("PUT", f"/apis/coordination.k8s.io/v1/{own}/leases/another"),
        ]:
            assert client.request(method, path).status_code == 403, f"{method} {path}"


def test_an_upgrade_keeps_the_secret_and_rolls_only_what_changed(kubernetes):
    release = Release(kubernetes)
    kubernetes.install_chart(release.namespace)
    made = release.get("secret", "sandlot-cluster")["data"]
    gateway, node = release.templates()

    kubernetes.install_chart(release.namespace, {"gateway": {"config": {"pools": []}}})
    new_gateway, new_node = release.templates()
    assert (new_gateway == gateway, new_node == node) == (False, True)

    kubernetes.install_chart(release.namespace, {"node": {"config": {"log_level": "debug"}}})
    new_gateway, new_node = release.templates()
    assert (new_gateway == gateway, new_node == node) == (True, False)

    kubernetes.helm("uninstall", "sandlot", "--namespace", release.namespace)
    assert release.get("secret", "sandlot-cluster")["data"] == made


def test_a_given_cluster_secret_takes_the_place_of_the_charts(kubernetes):
    release = Release(kubernetes)
    kubernetes.install_chart(release.namespace, {"clusterSecret": "our-own"})
    assert all('"our-own"' in json.dumps(template) for template in release.templates())
    assert release.get("secrets", "--field-selector=type=Opaque")["items"] == []
