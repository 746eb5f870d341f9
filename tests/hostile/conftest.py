"""Here `server` is one that no other suite uses, so that its memory shows what a guest costs."""

import pytest
from support.containment import assert_works
from support.server import Server


@pytest.fixture(scope="module")
def server():
    with Server() as own_server:
        yield own_server.start()


@pytest.fixture(scope="module")
def neighbour(server):
    sandbox = server.api.create()
    assert_works(sandbox)
    return sandbox
