"""The published E2B SDK, pointed at a server by what `sandlot env` prints and nothing else."""

import pytest
from e2b import Sandbox
from support.e2b import point_at

LONG_ENOUGH = 3600


@pytest.fixture(autouse=True)
def point_e2b_at(server, monkeypatch):
    """Begins with the shared server. Call it for another, and again after a restart."""
    point_at(server, monkeypatch)
    return lambda other: point_at(other, monkeypatch)


@pytest.fixture
def make_e2b(server, point_e2b_at):
    """Sandbox.create() on the shared server, for sandboxes that are killed after the test."""
    created = []

    def make(*arguments, **options):
        created.append(Sandbox.create(*arguments, **options))
        return created[-1]

    yield make
    point_e2b_at(server)
    for sandbox in created:
        Sandbox.kill(sandbox.sandbox_id)


@pytest.fixture
def e2b_sandbox(make_e2b):
    return make_e2b(timeout=LONG_ENOUGH)


@pytest.fixture(scope="session")
def e2b_shared(server):
    """A running sandbox for tests that leave it running and depend on nothing in it."""
    with pytest.MonkeyPatch.context() as patch:
        point_at(server, patch)
        return Sandbox.create(timeout=LONG_ENOUGH)
