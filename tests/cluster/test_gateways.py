"""The roles, and what the relay does that a standalone server's tests cannot show."""

import hashlib
import random
import re

import httpx
import pytest
from support import network, web, web_guest
from support.cluster_parts import Gateway, Node
from support.sandbox import Sandbox
from support.witness import Counter

NO_DATABASE = """
role = "gateway"
metrics_listen = "127.0.0.1:{port}"
cluster.secret_file = "secret"
postgres.url = "postgresql://sandlot@127.0.0.1:1/sandlot"
"""


class GatewayAndNode(Gateway, Node):
    role = "all"


def test_a_gateway_waits_for_its_database_and_its_folder_stays_a_fleets(make_server):
    port = network.new_port()
    gateway = make_server(NO_DATABASE.format(port=port))
    (gateway.folder / "secret").write_text("s" * 32 + "\r\n")
    gateway.launch()
    gateway.logs[-1].wait_for("waiting for PostgreSQL")
    probes = [gateway.http.get(f"http://127.0.0.1:{port}/{path}") for path in ("healthz", "readyz")]
    assert [probe.status_code for probe in probes] == [200, 503]
    gateway.stop()

    (gateway.data_dir / "sandlot.db").touch()
    assert "is a standalone server's" in gateway.cli("serve", *gateway.flags, status=1).stderr
    gateway.config_file.write_text("")
    assert "of a fleet's process" in gateway.cli("serve", *gateway.flags, status=1).stderr
    half = gateway.cli("serve", *gateway.flags, "--role", "node", status=1)
    assert "needs postgres.url" in half.stderr


def test_the_envelope_is_the_gateways_alone_and_a_request_has_one_id(fleet):
    sandbox = web.start_servers(fleet.api.create())
    way = web.Way.of_session(
        web.new_session(sandbox, "port", port=web_guest.HTTP_PORT, protocol="http")
    )
    seen = way.get(headers={"Sandlot-Envelope": '{"format": 99}', "X-Own": "kept"}).json()
    assert seen["headers"]["x-own"] == "kept"
    assert not [name for name in seen["headers"] if name.startswith("sandlot-")]

    gateway = fleet.gateways[0]
    request_id = gateway.api.send("GET", sandbox.path).headers["X-Request-Id"]
    for process in gateway, fleet.node_of(sandbox):
        process.logs[-1].wait_for(re.escape(request_id))


def test_a_gateway_that_missed_a_move_repeats_requests_with_their_bodies(fleet):
    small, large = fleet.gateways
    sandbox = fleet.create_on(fleet.nodes[0])
    sandbox.act("suspend")
    # Both now remember the first node, and a third gateway makes the move.
    assert {Sandbox(each.api, sandbox.id).state() for each in fleet.gateways} == {"suspended"}
    with fleet.new_member(Gateway).start() as mover, fleet.only(fleet.nodes[1]):
        Sandbox(mover.api, sandbox.id).act("wake")
    assert fleet.node_of(sandbox) == fleet.nodes[1]

    assert Sandbox(small.api, sandbox.id).sh("echo repeated") == "repeated"
    content = random.Random(0).randbytes(1 << 20)
    upload = large.api.send("PUT", f"{sandbox.path}/files?path=/tmp/large", content=content)
    assert upload.is_success, upload.text
    assert sandbox.sh("md5sum </tmp/large").split()[0] == hashlib.md5(content).hexdigest()


def test_a_stopping_gateway_cuts_its_streams_and_they_resume_elsewhere(fleet):
    counter = Counter(fleet.api.create())
    with fleet.new_member(Gateway).start() as leaving, counter.attach(leaving) as stream:
        counter.read_some(stream)
        leaving.stop()
        with pytest.raises(httpx.TransportError):
            counter.read_rest(stream)
    counter.finish()


def test_one_process_serves_its_own_sandboxes_with_no_hop_and_relays_the_rest(fleet):
    remote = fleet.api.create()
    both = fleet.new_member(GatewayAndNode, fleet.s3.config(fleet.bucket))
    fleet.nodes.append(both)
    settings = both.config_file.read_text()
    both.config_file.write_text(settings.replace('public_url = "http:', 'public_url = "https:'))
    # No gateway can reach that, not even its own.
    both.start("--advertise", "127.0.0.1:1")
    with fleet.only(both):
        own = both.api.create()
    try:
        assert own.sh("echo own") == "own"
        assert Sandbox(fleet.api, own.id).record()["node_id"] == both.id
        refusal = fleet.api.refused(503, "POST", f"{own.path}:exec", {"command": ["true"]})
        assert refusal.details["reason"] == "node_unreachable"
        e2b_id = own.id.removeprefix("sbx_").replace("-", "")
        routing = {"E2b-Sandbox-Id": e2b_id, "E2b-Sandbox-Port": "49983"}
        assert fleet.http.get(f"{fleet.data_url}/health", headers=routing).json()["code"] == 503
        # The other node's settings say http.
        exposure = both.api.post(f"{remote.path}/ports/8000/open", {"visibility": "public"})[
            "exposure"
        ]
        assert exposure["preview_url"].startswith("https://8000-")
    finally:
        own.delete()
