"""Here `server`, and with it `api`, `create`, `sandbox` and `shared`, is inside the Internet."""

import contextlib

import pytest
from support.internet import Internet


@pytest.fixture(scope="session")
def internet():
    with Internet() as stand_ins:
        yield stand_ins


@pytest.fixture(scope="session")
def server(internet):
    with internet.server() as shared_server:
        yield shared_server.start("--log-level", "debug")


@pytest.fixture(scope="session")
def shared(server, internet):
    """A running sandbox under the default policy, which trusts the stand-ins."""
    sandbox = server.api.create()
    internet.trust(sandbox)
    return sandbox


@pytest.fixture
def make_server(internet):
    """Makes servers that are not yet started."""
    with contextlib.ExitStack() as cleanup:
        yield lambda *config, **options: cleanup.enter_context(internet.server(*config, **options))
