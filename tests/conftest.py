"""Fixtures and hooks of every end-to-end suite. support/settings.py lists the run's settings."""

import contextlib
import signal

import pytest

pytest.register_assert_rewrite("support")

from support import settings  # noqa: E402
from support.api import unique  # noqa: E402
from support.files import Files  # noqa: E402
from support.server import Server  # noqa: E402
from support.tenant import Tenant  # noqa: E402

MARKERS = [
    "short: part of the conformance pass that takes a few minutes under nested emulation",
    "long: too slow for CI; runs only under `./dev test long` or `-m long`",
    "first: runs before the other tests, to start a wait that they overlap",
    "last: runs after the other tests",
]


def pytest_configure(config):
    for marker in MARKERS:
        config.addinivalue_line("markers", marker)
    # A run that is told to end must still tear its servers down.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def pytest_report_header():
    return f"sandlot: {settings.BINARY}, {settings.VMM}, {settings.ACCEL}"


def pytest_collection_modifyitems(items):
    def rank(item):
        return bool(item.get_closest_marker("last")) - bool(item.get_closest_marker("first"))

    items.sort(key=rank)
    for item in items:
        if not item.get_closest_marker("timeout"):
            item.add_marker(pytest.mark.timeout(4 * settings.PATIENCE))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed:
        for server in Server.open_servers:
            tail = "\n".join(server.log().splitlines()[-40:])
            report.sections.append((f"log of the server on {server.data_dir}", tail))
    return report


@pytest.fixture(scope="session")
def server():
    """The server that tests share. A test that stops or configures one takes `make_server`."""
    with Server() as shared_server:
        yield shared_server.start("--log-level", "debug")


@pytest.fixture(autouse=True)
def revive_shared_server(request):
    """A crash fails the test that caused it, and not all that follow."""
    shared_server = "server" in request.fixturenames and request.getfixturevalue("server")
    yield
    if shared_server and (status := shared_server.process.poll()) is not None:
        shared_server.start()
        pytest.fail(f"the server exited with {status}")


@pytest.fixture
def make_server():
    """Makes servers that are not yet started."""
    with contextlib.ExitStack() as cleanup:
        yield lambda *arguments, **options: cleanup.enter_context(Server(*arguments, **options))


@pytest.fixture
def api(server):
    return server.api


@pytest.fixture
def create(api):
    """Creates sandboxes, and deletes them after the test."""
    created = []

    def create_sandbox(**fields):
        created.append(api.create(**fields))
        return created[-1]

    yield create_sandbox
    for sandbox in created:
        if sandbox.exists():
            sandbox.delete()


@pytest.fixture
def sandbox(create):
    return create()


@pytest.fixture(scope="session")
def shared(server):
    """A running sandbox for tests that leave it running and depend on nothing in it."""
    return server.api.create()


@pytest.fixture
def files(shared):
    return Files(shared)


@pytest.fixture
def folder(files):
    """An empty folder in the shared sandbox."""
    path = f"/home/user/{unique()}"
    files.call("mkdir", path=path)
    yield path
    files.call("remove", path=path, recursive=True, user="root")


@pytest.fixture
def tenant(server):
    """An empty organization."""
    new_tenant = Tenant(server)
    yield new_tenant
    new_tenant.api.delete_sandboxes()
