"""The controller, against a real API server and under the chart's own RBAC."""

import contextlib
import re
import signal

import pytest
from support import network
from support.api import unique
from support.cluster_parts import Gateway
from support.settings import PATIENCE
from support.wait import until

POOLS = "/admin/api/v1/warm-pools"


class LocalGateway(Gateway):
    """It runs beside the test, where the API server listens."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.launcher = []
        self.listen, self.data_listen = (f"127.0.0.1:{network.new_port()}" for _ in range(2))
        self.url, self.data_url = f"http://{self.listen}", f"http://{self.data_listen}"

    def launch(self, *flags):
        super().launch("--listen", self.listen, "--data-listen", self.data_listen, *flags)


class Installation:
    """The chart in a namespace, and two more gateways of the cluster with the chart's token."""

    def __init__(self, kubernetes, cluster, cleanup):
        self.kubernetes, self.cluster = kubernetes, cluster
        self.namespace = kubernetes.namespace()
        kubernetes.install_chart(self.namespace)
        self.client = cleanup.enter_context(kubernetes.client())
        self.resources = f"/apis/sandlot.dev/v1alpha1/namespaces/{self.namespace}"
        self.lease_path = (
            f"/apis/coordination.k8s.io/v1/namespaces/{self.namespace}/leases/sandlot-controller"
        )
        self.token_file = kubernetes.folder / f"{self.namespace}.token"
        self.set_token(kubernetes.token(self.namespace, "sandlot-gateway"))
        config = (
            f'[kubernetes]\nenabled = true\nnamespace = "{self.namespace}"\n'
            f'url = "{kubernetes.url}"\ntoken_file = "{self.token_file}"\n'
            f'ca_file = "{kubernetes.ca_file}"'
        )
        self.gateways = [
            cleanup.enter_context(cluster.new_member(LocalGateway, config, user=None))
            for _ in range(2)
        ]

    def set_token(self, token):
        draft = self.token_file.with_suffix(".draft")
        draft.write_text(token + "\n")
        draft.replace(self.token_file)

    def start_gateways(self):
        for gateway in self.gateways:
            if not gateway.process:
                gateway.start()

    def send(self, method, path, body=None):
        headers = {"Content-Type": "application/merge-patch+json"} if method == "PATCH" else {}
        response = self.client.request(method, path, json=body, headers=headers)
        assert response.is_success, response.text
        return response.json()

    def add(self, kind, name, **spec):
        """Returns the resource's path."""
        collection = f"{self.resources}/{kind.lower()}s"
        resource = {"apiVersion": "sandlot.dev/v1alpha1", "kind": kind, "spec": spec}
        self.send("POST", collection, resource | {"metadata": {"name": name}})
        return f"{collection}/{name}"

    def wait_for(self, path, *reasons, **fields):
        """Returns the status, once it is that of the present spec and as described."""

        def matches():
            resource = self.send("GET", path)
            status = resource.get("status", {})
            return (
                status.get("observedGeneration") == resource["metadata"]["generation"]
                and condition(status)["reason"] in reasons
                and fields.items() <= status.items()
                and status
            )

        return until(matches, f"{path} to be {reasons} with {fields}", 2 * PATIENCE)

    def lease(self):
        return self.client.get(self.lease_path).json().get("spec", {})

    def leader(self):
        def holding():
            holder = self.lease().get("holderIdentity")
            taken = f"took the Kubernetes Lease as {holder}"
            running = (each for each in self.gateways if each.process and holder)
            return next((each for each in running if taken in "".join(each.logs[-1].lines)), None)

        return until(holding, "a gateway to hold the Lease")

    def wait_for_renewal(self):
        before = self.lease()["renewTime"]
        until(lambda: self.lease()["renewTime"] != before, "the Lease to be renewed")

    def pools(self):
        return [pool for pool in self.cluster.api.list(POOLS) if pool["source"] == "kubernetes"]

    def pooled_vms(self):
        """On each node, as its folders show."""
        return [
            sum(not vm.parent.is_symlink() for vm in node.data_dir.glob("*/pooled_*/vm.json"))
            for node in self.cluster.nodes
        ]


def condition(status):
    (ready,) = status["conditions"]
    return ready


@pytest.fixture(scope="module")
def installation(kubernetes, cluster):
    with contextlib.ExitStack() as cleanup:
        yield Installation(kubernetes, cluster, cleanup)


@pytest.fixture
def site(installation, fleet):
    installation.start_gateways()
    yield installation
    installation.start_gateways()
    for kind in "warmpools", "sandboxtemplates":
        installation.send("DELETE", f"{installation.resources}/{kind}")
    until(lambda: not installation.pools(), "the resources' pools to go")


@pytest.fixture
def node(site):
    """A node of the fleet that Kubernetes knows too."""
    known = site.cluster.nodes[0]
    site.send("POST", "/api/v1/nodes", {"metadata": {"name": known.name}})
    yield known
    site.send("DELETE", f"/api/v1/nodes/{known.name}")


def test_a_warm_pool_fills_across_the_nodes_and_reports_it(site, node):
    api = site.cluster.api
    orphan = site.add("WarmPool", "a-orphan", template="no-such-template", ready=1)
    pool = site.add("WarmPool", "base", template="base", ready=2)
    twin = site.add("WarmPool", "twin", template="seed", maxReady=9, resources={"vcpu": 1})
    status = site.wait_for(pool, "Filled", ready=2, warming=0, target=2)
    assert condition(status)["status"] == "True"
    assert site.pooled_vms() == [1, 1]
    refusal = condition(site.wait_for(orphan, "TemplateUnavailable"))
    assert refusal["status"] == "False"
    assert "no-such-template" in refusal["message"]
    site.wait_for(twin, "Duplicate")
    site.send("DELETE", twin)

    assert "WarmPool" in api.refused(409, "DELETE", f"{POOLS}/{status['poolId']}").message
    api.refused(409, "PUT", POOLS, {"template_name": "base", "target_ready_slots": 7})

    site.kubernetes.kubectl("cordon", node.name)
    until(lambda: site.pooled_vms() == [0, 2], "the other node to keep the whole pool")
    site.send("PATCH", pool, {"spec": {"ready": 1}})
    site.wait_for(pool, "Filled", ready=1, target=1)
    site.send("DELETE", pool)
    until(lambda: site.pooled_vms() == [0, 0], "the pool to be emptied")


def test_a_cordon_drains_and_its_removal_undoes_only_that(site, node):
    cluster, kubectl = site.cluster, site.kubernetes.kubectl
    sandbox = cluster.create_on(node)
    sandbox.start(["sleep", "4242"])
    kubectl("cordon", node.name)
    cluster.wait_for_state(node, "drained")
    assert cluster.node_of(sandbox) != node
    assert sandbox.is_running("sleep 4242")
    kubectl("uncordon", node.name)
    cluster.wait_for_state(node, "ready")

    cluster.set_mode(node, "cordon")
    kubectl("cordon", node.name)
    cluster.wait_for_state(node, "drained")
    kubectl("uncordon", node.name)
    # Events come in order, so once this one has been acted on, the uncordon has been too.
    other = cluster.nodes[1]
    cordoned = {"metadata": {"name": other.name}, "spec": {"unschedulable": True}}
    site.send("POST", "/api/v1/nodes", cordoned)
    try:
        cluster.wait_for_state(other, "draining", "drained")
    finally:
        site.send("DELETE", f"/api/v1/nodes/{other.name}")
    assert node.state() == "drained"


def test_a_template_is_built_once_whoever_leads(site):
    api, name = site.cluster.api, unique()
    template = site.add("SandboxTemplate", name, dockerfile="FROM base\nNONSENSE x\n")
    assert "NONSENSE" in site.wait_for(template, "InvalidSpec", phase="Failed")["error"]
    pool = site.add("WarmPool", name, template=f"{name}:stable", ready=0)
    site.wait_for(pool, "TemplateUnavailable")

    spec = {"dockerfile": "FROM base\nENV GREETING=hello\n", "tags": ["stable"]}
    site.send("PATCH", template, {"spec": spec})
    build_id = site.wait_for(template, "Building", "Built")["buildId"]
    first = site.leader()
    first.stop()
    assert site.leader() != first
    status = site.wait_for(template, "Built", phase="Ready", buildId=build_id)
    (build,) = api.list(f"/v1/templates/{name}/builds")
    assert (build["id"], build["content_hash"]) == (build_id, status["digest"])
    site.wait_for(pool, "Filled")
    sandbox = api.create(template=f"{name}:stable")
    assert sandbox.sh("echo $GREETING") == "hello"

    # As a leader leaves it that dies between starting a build and saying so.
    site.send("PATCH", f"{template}/status", {"status": {"phase": "Pending", "buildId": None}})
    site.wait_for(template, "Built", phase="Ready", buildId=build_id)
    assert len(api.list(f"/v1/templates/{name}/builds")) == 1

    site.send("PATCH", template, {"spec": {"dockerfile": "FROM base:no-such-tag\n"}})
    failed = site.wait_for(template, "BuildFailed", phase="Failed", digest=status["digest"])
    assert "no-such-tag" in failed["error"]
    assert api.send("DELETE", f"/v1/templates/{name}").is_success


def test_a_new_leader_catches_up_on_what_happened_while_none_ran(site):
    pool = site.add("WarmPool", "gone", template="base", ready=0)
    site.wait_for(pool, "Filled")
    for gateway in site.gateways:
        gateway.stop()
    assert not site.lease().get("holderIdentity")
    site.send("DELETE", pool)
    # More than a page of the list.
    names = [f"absent-{number:02}" for number in range(51)]
    paths = [site.add("WarmPool", name, template=name, ready=1) for name in names]
    site.start_gateways()
    site.wait_for(paths[-1], "TemplateUnavailable")
    until(lambda: sorted(each["template_name"] for each in site.pools()) == names, "the new pools")


def test_anothers_lease_runs_out_by_the_local_clock(site):
    first = site.leader()
    usurper = {
        "holderIdentity": "usurper",
        "leaseDurationSeconds": 1,
        "renewTime": "2999-01-01T00:00:00.000000Z",
    }
    losses = first.log().count("lost the Kubernetes Lease")
    transitions = site.send("PATCH", site.lease_path, {"spec": usurper})["spec"]["leaseTransitions"]
    until(lambda: first.log().count("lost the Kubernetes Lease") > losses, "it to step down")
    site.leader()
    assert site.lease()["leaseTransitions"] > transitions


def test_the_schemas_refuse_what_makes_no_sense(site):
    for kind, spec, complaint in [
        ("WarmPool", {"template": "base"}, "either ready"),
        ("WarmPool", {"template": "base", "minReady": 3, "maxReady": 2}, "no less"),
        ("WarmPool", {"template": "base@sha256:00", "ready": 1}, "spec.template"),
        ("SandboxTemplate", {"image": "a", "dockerfile": "b"}, "either image"),
    ]:
        with pytest.raises(AssertionError, match=complaint):
            site.add(kind, "bad", **spec)


@pytest.mark.long
def test_an_unchanged_status_is_not_written(site):
    def writes():
        metrics = site.client.get("/metrics").text
        pattern = r'^apiserver_request_total\{.*resource="warmpools".*verb="PUT".* (\d+)$'
        return sum(map(int, re.findall(pattern, metrics, re.MULTILINE)))

    site.wait_for(site.add("WarmPool", "steady", template="base", ready=0), "Filled")
    site.wait_for_renewal()
    before = writes()
    site.wait_for_renewal()
    site.wait_for_renewal()
    assert writes() == before > 0


@pytest.mark.long
def test_it_outlasts_a_dead_leader_a_bad_token_and_a_frozen_api_server(site):
    def works():
        name = unique()
        site.wait_for(site.add("WarmPool", name, template=name, ready=1), "TemplateUnavailable")

    def wait_for_loss(losses):
        until(lambda: second.log().count("lost the Kubernetes Lease") > losses, "it to step down")

    first = site.leader()
    first.kill()
    second = site.leader()
    works()

    losses = second.log().count("lost the Kubernetes Lease")
    site.set_token("expired")
    wait_for_loss(losses)
    site.set_token(site.kubernetes.token(site.namespace, "sandlot-gateway"))
    works()

    site.kubernetes.processes["kube-apiserver"].send_signal(signal.SIGSTOP)
    try:
        wait_for_loss(losses + 1)
    finally:
        site.kubernetes.kill("kube-apiserver")
        site.kubernetes.start_api_server()
    works()
