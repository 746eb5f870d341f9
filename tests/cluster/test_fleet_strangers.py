"""Gateways and nodes accept only those that have the cluster's secret."""

import secrets
import socket
import ssl
import subprocess

import pytest
from support.api import Api
from support.cluster import Cluster
from support.cluster_parts import CLUSTER_PORT, Gateway, Node
from support.sandbox import Sandbox
from support.settings import PATIENCE


@pytest.mark.parametrize("kind", [Gateway, Node])
def test_a_process_with_another_secret_cannot_join(fleet, kind):
    with fleet.new_member(kind, secret_file="other-secret") as stranger:
        (stranger.folder / "other-secret").write_text(secrets.token_hex(32))
        assert "another" in stranger.cli("serve", *stranger.flags, status=1).stderr
    assert stranger.name not in [node["name"] for node in fleet.api.list("/admin/api/v1/nodes")]


@pytest.mark.parametrize("has_the_secret", [True, False], ids=["same", "other"])
def test_a_gateway_reaches_only_nodes_that_share_its_secret(fleet, has_the_secret):
    sandbox = fleet.api.create()
    # A copy of the database tells it where the sandbox is, and admits the client's key.
    copy = fleet.postgres.new_database(copy_of=fleet.database)
    parts = {"database": copy, "bucket": fleet.bucket, "gateways": 1, "nodes": 0}
    with Cluster(fleet.postgres, fleet.s3, **parts) as other:
        if has_the_secret:
            other.secret_file.write_text(fleet.secret_file.read_text())
        else:
            other.sql("DELETE FROM settings WHERE name = 'vault_key'")
        api = Api(other.start(), fleet.api.token)
        assert Sandbox(api, sandbox.id).state() == "running"
        answer = api.send("POST", f"{sandbox.path}:exec", {"command": ["touch", "/tmp/reached"]})
    assert answer.status_code == (200 if has_the_secret else 503)
    assert (sandbox.exec("test -e /tmp/reached")["exit_code"] == 0) == has_the_secret


@pytest.mark.parametrize("has_certificate", [True, False], ids=["foreign", "none"])
def test_a_node_answers_no_client_without_the_secret(fleet, tmp_path, has_certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if has_certificate:
        make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=sandlot -keyout key -out crt"
        subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
        context.load_cert_chain(tmp_path / "crt", tmp_path / "key")
    address = fleet.nodes[0].machine.address, CLUSTER_PORT
    # In TLS 1.3 the client hears of the refusal at its first read. A node that had accepted it
    # would wait for a request instead.
    with (
        socket.create_connection(address, PATIENCE) as plain,
        pytest.raises((ssl.SSLError, ConnectionResetError)),
        context.wrap_socket(plain, suppress_ragged_eofs=False) as connection,
    ):
        connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: node\r\n\r\n")
        connection.recv(1)
