"""The published `e2b-code-interpreter`, pointed at the shared server."""

import pytest
from e2b_code_interpreter import Sandbox
from support.e2b import point_at
from support.settings import PATIENCE

# The first create may have to make the template's image and its snapshot.
OPTIONS = {"timeout": 3600, "request_timeout": 15 * PATIENCE}


@pytest.fixture
def make_interpreter(server, monkeypatch):
    point_at(server, monkeypatch)
    created = []

    def make(**options):
        created.append(Sandbox.create(**OPTIONS, **options))
        return created[-1]

    yield make
    for sandbox in created:
        sandbox.kill()


@pytest.fixture(scope="module")
def interpreter(server):
    """For tests that depend on nothing that others may have done in it."""
    with pytest.MonkeyPatch.context() as patch:
        point_at(server, patch)
        with Sandbox.create(**OPTIONS, envs={"SHARED": "of the sandbox"}) as sandbox:
            yield sandbox
