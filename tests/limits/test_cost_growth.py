"""At ten times the usual size, the server's CPU time grows no faster than the work."""

import contextlib
import json
import sqlite3
import time
import uuid

import pytest
from support.catalog import Template, run
from support.e2b import control
from support.files import Files, encoded
from support.server import Server
from support.settings import MIB, PATIENCE
from support.wait import until
from support.wire import attach_idly

pytestmark = [pytest.mark.long, pytest.mark.timeout(10 * PATIENCE)]

# Ten would be in proportion, and a hundred quadratic. The rest is for caches and noise.
MOST_GROWTH = 20


@pytest.fixture(scope="module")
def server():
    with Server() as own_server:
        yield own_server.start()


@pytest.fixture(scope="module")
def shared(server):
    return server.api.create()


def cpu_seconds(server, work):
    clock = ~server.process.pid << 3 | 2  # As clock_getcpuclockid() makes it.

    def once():
        before = time.clock_gettime(clock)
        work()
        return time.clock_gettime(clock) - before

    return min(once() for _ in range(3))


def assert_in_proportion(server, prepare, usual):
    """`prepare` takes a size, and returns the work."""
    small, large = (cpu_seconds(server, prepare(size)) for size in (usual, 10 * usual))
    print(f"{1000 * small:.1f} ms for {usual}, and {large / small:.1f} times that for ten times")
    assert large / small < MOST_GROWTH


def a_write(sandbox, size):
    return lambda: Files(sandbox).write("/dev/shm/file", bytes(size))


def a_batch(sandbox, count):
    entries = [{"path": f"/dev/shm/b/{n}", "data_base64": encoded(b"x")} for n in range(count)]
    return lambda: Files(sandbox).call("write_batch", entries=entries, parents=True)


def a_listing(sandbox, count):
    folder = f"/dev/shm/{count}"
    sandbox.sh(f"mkdir {folder} && cd {folder} && seq {count} | xargs touch")
    return lambda: Files(sandbox).call("list", path=folder)


def output(sandbox, size):
    return lambda: sandbox.sh(f"yes | head -c {size}")


def arguments(sandbox, count):
    return lambda: sandbox.sh(["true", *map(str, range(count))])


def streams(sandbox, count):
    command = sandbox.start(["sleep", "3600"])

    def attach_all():
        with contextlib.ExitStack() as readers:
            for _ in range(count):
                readers.enter_context(attach_idly(command))

    return attach_all


@pytest.mark.parametrize(
    ("work", "usual"),
    [
        (a_write, MIB),
        (a_batch, 50),
        (a_listing, 300),
        (output, MIB),
        (arguments, 400),
        (streams, 15),
    ],
)
def test_a_request(server, shared, work, usual):
    assert_in_proportion(server, lambda size: work(shared, size), usual)


def copy_rows(database, table, where, **changes):
    row = dict(database.execute(f"SELECT * FROM {table} WHERE {where}").fetchone())
    row |= {name: new(row[name]) if callable(new) else new for name, new in changes.items()}
    database.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(row))})", [*row.values()])


def add_templates(server, numbers):
    """Copies the records of `base` and of its snapshot, since so many builds would take hours."""
    organization = server.api.get("/auth/v1/me")["org"]["id"]
    base = server.api.get("/v1/templates/base")["variants"][0]["content_hash"]
    server.stop()
    bundles = server.data_dir / "bundles"
    snapshots = (path.read_text() for path in bundles.glob("snapshot-*.json"))
    snapshot = next(text for text in snapshots if json.loads(text)["labels"]["release"] == base)
    with contextlib.closing(sqlite3.connect(server.data_dir / "sandlot.db")) as database, database:
        database.row_factory = sqlite3.Row
        for number in numbers:
            digest, release = f"sha256:{number:064x}", f"rel_{uuid.UUID(int=number)}"

            def renamed(text, digest=digest):
                return text.replace(base, digest)

            own = {"where": "name = 'base'", "organization_id": organization, "name": release}
            copy_rows(database, "releases", f"digest = '{base}'", digest=digest, document=renamed)
            copy_rows(database, "templates", **own)
            copy_rows(database, "template_releases", **own, id=release, digest=digest)
            copy_rows(database, "template_tags", **own, release_id=release)
            (bundles / f"snapshot-{number:032x}.json").write_text(renamed(snapshot))
    server.start()


def test_the_listing_of_templates(make_server):
    server = make_server().start()
    made = []

    def listing(count):
        add_templates(server, range(len(made), count))
        made[:] = server.api.list("/v1/templates", limit=1000)[2:]
        assert len(made) == count
        assert all(record["variants"][0]["has_base_snapshot"] for record in made)
        return lambda: control(server, "GET", "/templates").raise_for_status()

    assert_in_proportion(server, listing, 100)


def test_the_step_cache_drops_its_oldest_beyond_its_size(make_server):
    def cached_bytes():
        bundles = (server.data_dir / "bundles").glob("step-*.json")
        with contextlib.suppress(FileNotFoundError):
            return [json.loads(path.read_text())["size_bytes"] for path in bundles]

    server = make_server("[builds]\ncache_mib = 4").start()
    steps = [run(f"head -c {size} /dev/urandom >/tmp/{size}") for size in (3 * MIB, 2 * MIB)]
    Template(server.api).build(*steps)
    until(lambda: (sizes := cached_bytes()) and sum(sizes) < 4 * MIB, "a collection")
    assert max(cached_bytes()) // MIB == 2
