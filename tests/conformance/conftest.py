"""One suite for every driver. It also runs under nested emulation, so it spares the guest work."""

import pytest
from support.server import Server


@pytest.fixture(scope="module")
def server():
    """A server of the suite's own, because these tests kill it and inspect what it leaves."""
    with Server() as own_server:
        yield own_server.start()
