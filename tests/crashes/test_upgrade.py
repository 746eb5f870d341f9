"""This binary opens all that an older one stored, and leaves alone what a newer one did."""

import contextlib
import json
import os
import signal
import sqlite3
from pathlib import Path

import pytest
from belongings import Belongings, trusting
from notes import read_note, write_note
from support.guest import PAUSE
from support.settings import PATIENCE
from support.snapshots import fork, snapshot
from support.streams import output

OLD_BINARY = os.environ.get("SANDLOT_OLD_BIN")


@pytest.mark.skipif(not OLD_BINARY, reason="set SANDLOT_OLD_BIN to an older release's binary")
@pytest.mark.timeout(20 * PATIENCE)
def test_an_upgrade(internet):
    with internet.server(trusting(internet)) as server:
        new_binary, server.binary = server.binary, Path(OLD_BINARY).resolve()
        server.start("--keep-running", ready=False)
        # It may have to make its own guest images.
        server.logs[-1].wait_for(r"\bready$", 10 * PATIENCE)
        belongings = Belongings(server, with_template=True)
        running = server.api.create()
        note = write_note(running)
        command = running.start(f"{PAUSE}; echo after")
        with command.events() as stream:
            stream.until_output(b"waiting\n")
        vmm = server.vmm_of(running)
        server.stop()

        server.binary = new_binary
        server.start()
        assert server.vmm_of(running) == vmm
        command.signal(signal.SIGUSR1)
        assert output(command.run()) == b"waiting\nafter\n"
        assert [read_note(each) for each in (running, *fork(running))] == [note, note]
        belongings.check_on(server, internet)
        belongings.api_on(server).delete_sandboxes()


@contextlib.contextmanager
def from_the_future(*files):
    """Raises the files' formats, and checks afterwards that they are as they were left."""
    originals = {file: file.read_text() for file in files}
    raised = {file: json.dumps(json.loads(originals[file]) | {"format": 999}) for file in files}
    for file in files:
        file.chmod(0o600)
        file.write_text(raised[file])
    yield
    assert {file: file.read_text() for file in files} == raised
    for file in files:
        file.write_text(originals[file])


def refusal_to_start(server):
    listeners = "--listen=127.0.0.1:0", "--data-listen=127.0.0.1:0"
    return server.cli("serve", *server.flags, *listeners, status=1).stderr


def test_newer_formats_are_refused_and_left_untouched(make_server):
    """tests/native/test_restarts.py does the same for vm.json and a suspended memory."""
    server = make_server().start()
    sandbox = server.api.create()
    note = write_note(sandbox)
    kept = snapshot(sandbox)["id"]
    sandbox.act("suspend")
    server.stop()
    data = server.data_dir
    blobs = set(data.glob("blobs/*"))

    for file in data / "admin-keys.json", data / "secrets.key", next(data.glob("bundles/*")):
        with from_the_future(file):
            assert f"{file} has format 999" in refusal_to_start(server)

    database = data / "sandlot.db"
    with contextlib.closing(sqlite3.connect(database)) as connection:
        (schema,) = connection.execute("PRAGMA user_version").fetchone()
        connection.execute("PRAGMA user_version = 999")
    before = database.read_bytes()
    assert "has schema 999" in refusal_to_start(server)
    assert "has schema 999" in server.cli("admin", "backup", "copy", status=1).stderr
    assert database.read_bytes() == before
    with contextlib.closing(sqlite3.connect(database)) as connection:
        connection.execute(f"PRAGMA user_version = {schema}")

    manifest = data / "snapshots" / kept / "snapshot.json"
    with from_the_future(server.folder_of(sandbox) / "base.json", manifest):
        server.start()
        for operation in (
            sandbox.attempt("wake"),
            sandbox.attempt("stop"),
            server.api.attempt("POST", "/v1/sandboxes", {"template": kept}),
        ):
            assert "has format 999" in operation["terminal_error"]["message"]
    assert set(data.glob("blobs/*")) >= blobs
    sandbox.act("wake")
    assert [read_note(each) for each in (sandbox, server.api.create(template=kept))] == [note] * 2
