import pytest
from e2b import Sandbox
from e2b.exceptions import SandboxException
from support.e2b import control, native, point_at


@pytest.fixture
def source(server, monkeypatch):
    point_at(server, monkeypatch)
    sandbox = Sandbox.create(timeout=3600, metadata={"suite": "branching"})
    yield sandbox
    for record in server.api.list("/v1/sandboxes", **{"metadata.suite": "branching"}):
        server.api.operate("DELETE", f"/v1/sandboxes/{record['id']}")


def test_forks_have_their_own_id_token_and_lifetime(server, source):
    running = source.commands.run("cat", background=True, stdin=True)
    first, second = source.fork(count=2, timeout=777)
    for child in first, second:
        assert child.commands.run("echo $E2B_SANDBOX_ID").stdout == f"{child.sandbox_id}\n"
        assert running.pid in [process.pid for process in child.commands.list()]
    info = first.get_info()
    assert (info.end_at - info.started_at).total_seconds() == pytest.approx(777, abs=30)
    records = [control(server, "GET", f"/sandboxes/{s.sandbox_id}").json() for s in (source, first)]
    assert records[0]["envdAccessToken"] != records[1]["envdAccessToken"]

    source.commands.send_stdin(running.pid, "unbroken")
    source.commands.close_stdin(running.pid)
    assert running.wait().stdout == "unbroken"


def test_a_name_means_its_newest_snapshot_and_goes_with_all_of_them(server, source):
    for word in "old", "new":
        source.files.write("/dev/shm/note", word)
        info = source.create_snapshot(name="e2b-saved")
    assert info.names == [info.snapshot_id] == ["snapshots/e2b-saved:default"]
    newer, older = Sandbox.list_snapshots(name="e2b-saved").next_items()
    assert (newer, older.names) == (info, [])

    for template, word in (info.snapshot_id, "new"), (older.snapshot_id, "old"):
        clone = Sandbox.create(template, metadata={"suite": "branching"})
        answer = clone.commands.run("cat /dev/shm/note; echo -n ' '$E2B_SANDBOX_ID").stdout
        assert answer == f"{word} {clone.sandbox_id}"
    assert native(server, clone).record()["origin"]["sandbox_id"] == native(server, source).id

    assert [Sandbox.delete_snapshot(info.snapshot_id) for _ in range(2)] == [True, False]
    assert source.list_snapshots().next_items() == []
    with pytest.raises(SandboxException, match="no snapshot"):
        Sandbox.create(info.snapshot_id)


def test_a_repeated_create_gets_its_first_answer_after_its_snapshot_has_gone(server, source):
    saved = source.create_snapshot().snapshot_id
    body = {"templateID": saved, "metadata": {"suite": "branching"}}

    def create(key):
        return control(server, "POST", "/sandboxes", body, headers={"Idempotency-Key": key})

    first = create("before-its-snapshot-went")
    assert Sandbox.delete_snapshot(saved)
    again = create("before-its-snapshot-went")
    assert (again.status_code, again.json()) == (201, first.json())
    assert create("after-its-snapshot-went").status_code == 404
