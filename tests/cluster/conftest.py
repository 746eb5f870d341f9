"""These run under tools/in-test-network.sh. `./dev test cluster` sets all up."""

import pytest
from support.kubernetes import kubernetes  # noqa: F401
from support.sandbox import Sandbox


@pytest.fixture(scope="session")
def server(cluster):
    return cluster


@pytest.fixture
def fleet(server):
    """The shared cluster, for a test that may harm it. Its sandboxes and added nodes go after."""
    before = {record["id"] for record in server.api.list("/v1/sandboxes")}
    yield server
    crash = server.revive()
    try:
        server.heal()
        for record in server.api.list("/v1/sandboxes"):
            if record["id"] not in before:
                Sandbox(server.api, record["id"]).delete()
    finally:
        server.retire_added_nodes()
    assert not crash
