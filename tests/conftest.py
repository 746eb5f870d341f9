"""Fixtures and hooks of every end-to-end suite. support/settings.py lists the run's settings."""

import contextlib
import signal

import pytest

pytest.register_assert_rewrite("support")

from support import settings  # noqa: E402
from support.api import unique  # noqa: E402
from support.cluster import Cluster  # noqa: E402
from support.daemon import Daemon  # noqa: E402
from support.files import Files  # noqa: E402
from support.postgres import Postgres  # noqa: E402
from support.s3 import S3  # noqa: E402
from support.server import Server  # noqa: E402
from support.small_disk import on_a_small_disk  # noqa: E402
from support.tenant import Tenant  # noqa: E402

MARKERS = [
    "short: part of the conformance pass that takes a few minutes under nested emulation",
    "long: too slow for CI; runs only under `./dev test long` or `-m long`",
    "first: runs before the other tests, to start a wait that they overlap",
    "last: runs after the other tests",
]
STANDALONE_TESTS = pytest.StashKey[list]()

collect_ignore = [] if settings.IN_TEST_NETWORK else ["cluster"]


def pytest_configure(config):
    for marker in MARKERS:
        config.addinivalue_line("markers", marker)
    # A run that is told to end must still tear its servers down.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def pytest_report_header():
    shape = "two gateways and two nodes" if settings.CLUSTER else "standalone"
    return f"sandlot: {settings.BINARY}, {settings.VMM}, {settings.ACCEL}, {shape}"


def is_about_the_fleet(item):
    return item.path.parent.name == "cluster"


def is_for_standalone_runs(item):
    if is_about_the_fleet(item):
        return False
    needs_every_suite = item.name == "test_every_documented_operation_has_succeeded_in_this_run"
    return needs_every_suite or "make_server" in item.fixturenames


def pytest_terminal_summary(terminalreporter, config):
    if left_out := config.stash.get(STANDALONE_TESTS, []):
        terminalreporter.write_line(
            f"{len(left_out)} tests were deselected, because they start a standalone server of "
            "their own or check a whole standalone run; `./dev test e2e` runs them"
        )


def pytest_collection_modifyitems(config, items):
    if settings.CLUSTER:
        left_out = config.stash[STANDALONE_TESTS] = list(filter(is_for_standalone_runs, items))
        items[:] = [item for item in items if item not in left_out]
        config.hook.pytest_deselected(items=left_out)

    def rank(item):
        return bool(item.get_closest_marker("last")) - bool(item.get_closest_marker("first"))

    # The fleet's own tests would disturb the sandboxes that others keep from `first` to `last`.
    items.sort(key=lambda item: (not is_about_the_fleet(item), rank(item)))
    for item in items:
        if not item.get_closest_marker("timeout"):
            item.add_marker(pytest.mark.timeout(4 * settings.PATIENCE))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed:
        for servers, lines in (Server.open_servers, 40), (Daemon.open_daemons, 8):
            for server in servers:
                told = [line for line in server.log().splitlines() if " status=20" not in line]
                if tail := "\n".join(told[-lines:]):
                    report.sections.append((f"log of {server.name}", tail))
    return report


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as shared_postgres:
        yield shared_postgres


@pytest.fixture(scope="session")
def s3():
    with S3() as shared_s3:
        yield shared_s3


@pytest.fixture(scope="session")
def cluster(postgres, s3):
    with Cluster(postgres, s3) as shared_cluster:
        yield shared_cluster.start()


@pytest.fixture(scope="session")
def server(request):
    """The server that tests share. A test that stops or configures one takes `make_server`."""
    if settings.CLUSTER:
        yield request.getfixturevalue("cluster")
        return
    with Server() as shared_server:
        yield shared_server.start("--log-level", "debug")


@pytest.fixture(autouse=True)
def revive_shared_server(request):
    """A crash fails the test that caused it, and not all that follow."""
    shared_server = "server" in request.fixturenames and request.getfixturevalue("server")
    yield
    if shared_server and (crash := shared_server.revive()):
        pytest.fail(crash)


@pytest.fixture
def make_server():
    """Makes servers that are not yet started."""
    with contextlib.ExitStack() as cleanup:
        yield lambda *arguments, **options: cleanup.enter_context(Server(*arguments, **options))


@pytest.fixture
def server_on_a_small_disk(make_server):
    with on_a_small_disk(make_server()) as server:
        yield server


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
