"""The routes and commands for nodes."""

from support import settings
from support.cluster import NODES
from support.cluster_parts import CLUSTER_PORT
from support.wait import until


def test_the_routes_describe_nodes_and_their_sandboxes(fleet):
    busy, idle = fleet.nodes
    ids = [sandbox.id for sandbox in fleet.create_on(busy, 2)]
    ready = [node for node in fleet.api.list(NODES, limit=1) if node["state"] == "ready"]
    assert sorted(node["id"] for node in ready) == sorted([busy.id, idle.id])

    until(lambda: (busy.record()["vms"], idle.record()["vms"]) == (2, 0), "the nodes' reports")
    record = fleet.api.get(f"{NODES}/{busy.name}")
    assert (record["id"], record["name"], record["sandboxes"]) == (busy.id, busy.name, 2)
    assert record["url"] == f"https://{busy.machine.address}:{CLUSTER_PORT}"
    assert (record["vmm"], record["isolation"]) == (settings.VMM, settings.ISOLATION)
    assert record["memory_mib"] - record["free_memory_mib"] == 2 * 512
    assert fleet.api.get(f"{busy.path}/health")["healthy"]
    assert [each["id"] for each in fleet.api.list(f"{busy.path}/sandboxes", limit=1)] == ids
    assert fleet.api.list(f"{idle.path}/sandboxes") == []

    steps = {"cordon": "cordoned", "uncordon": "ready", "drain": "drained", "undrain": "ready"}
    assert {step: fleet.api.post(f"{idle.path}:{step}")["state"] for step in steps} == steps
    assert "absent" in fleet.api.refused(404, "POST", f"{NODES}/absent:cordon").message


def test_only_an_operator_sees_or_changes_nodes(fleet, tenant):
    node = fleet.nodes[0]
    for path in NODES, node.path, f"{node.path}/health", f"{node.path}/sandboxes":
        tenant.api.refused(403, "GET", path)
    for action in "cordon", "uncordon", "drain", "undrain", "terminate":
        tenant.api.refused(403, "POST", f"{node.path}:{action}")
    assert node.state() == "ready"


def test_the_node_commands(fleet):
    first, second = fleet.nodes

    def states():
        header, *rows = map(str.split, fleet.cli("admin", "node", "list").stdout.splitlines())
        assert header[:2] == ["NAME", "STATE"]
        listed = {row[0]: row[1] for row in rows}
        return listed[first.name], listed[second.name]

    assert states() == ("ready", "ready")
    fleet.cli("admin", "node", "cordon", first.name)
    until(lambda: states() == ("cordoned", "ready"), "the cordon to be listed")
    assert fleet.cli_json("admin", "node", "get", first.id)["state"] == "cordoned"
    assert fleet.cli_json("admin", "node", "uncordon", first.name)["state"] == "ready"
    assert first.id in [node["id"] for node in fleet.cli_json("admin", "node", "list")]
    assert "lease" in fleet.cli("admin", "node", "terminate", first.name, status=1).stderr
    assert "absent" in fleet.cli("admin", "node", "get", "absent", status=1).stderr
    assert "name a node" in fleet.cli("admin", "node", "drain", status=2).stderr
