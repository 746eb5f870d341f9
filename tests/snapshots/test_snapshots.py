import os

from support.api import unknown_id
from support.settings import MIB
from support.snapshots import delete_snapshot, roll_back, snapshot
from support.streams import only
from support.wait import until


def failure_of(api, path, body):
    operation = api.attempt("POST", path, body)
    return operation["terminal_error_code"], operation["terminal_error"]["message"]


def test_a_snapshot_outlives_its_source_and_serves_as_a_template(server, api, tenant, create):
    source = create(env={"A": "old", "B": "old"})
    source.sh("echo first >/dev/shm/note")
    first = snapshot(source, label="Ready")
    source.sh("echo second >/dev/shm/note")
    second = snapshot(source, label="ready")
    expected = {"sandbox_id": source.id, "snapshot_type": "full", "retention_tier": "manual"}
    assert first.items() >= (expected | {"label": "Ready", "template": "base"}).items()
    assert list(api.pages(f"{source.path}/snapshots", limit=1)) == [[second], [first]]
    assert api.get(f"{source.path}/snapshots/{first['id']}") == first
    source.delete()
    assert api.list("/v1/snapshots", sandbox_id=source.id, label="READY") == [second, first]

    by_name = create(template="ready", env={"B": "new"})
    assert by_name.sh("cat /dev/shm/note; echo $A $B").split() == ["second", "old", "new"]
    origin = {"type": "snapshot", "sandbox_id": source.id, "snapshot_id": second["id"]}
    assert by_name.record()["origin"] == origin
    api.refused(404, "GET", f"{by_name.path}/snapshots/{first['id']}")
    assert create(template=first["id"]).sh("cat /dev/shm/note") == "first"
    resized = {"template": "ready", "resources": {"memory_mib": 1024}}
    assert failure_of(api, "/v1/sandboxes", resized)[0] == "failed_precondition"

    assert tenant.api.list("/v1/snapshots") == []
    tenant.api.refused(404, "DELETE", f"/v1/snapshots/{first['id']}")
    for template in first["id"], "ready":
        assert failure_of(tenant.api, "/v1/sandboxes", {"template": template})[0] == "not_found"

    for record in first, second:
        delete_snapshot(api, record)
        assert not (server.data_dir / "snapshots" / record["id"]).exists()
        api.refused(404, "GET", f"/v1/snapshots/{record['id']}")
    by_name.act("suspend", "wake")
    assert by_name.sh("cat /dev/shm/note") == "second"


def test_a_name_cannot_hide_a_template_and_bad_ones_are_refused(api, create, sandbox):
    path = f"{sandbox.path}/snapshots"
    for label in "", "two words", "a/b", "x" * 129, unknown_id("snap"):
        assert api.refused(400, "POST", path, {"label": label}).details["field"] == "label"
    api.refused(422, "POST", path, {"snapshot_type": "memory"})
    api.refused(400, "GET", "/v1/snapshots/ready")
    snapshot(sandbox, label="base")
    assert create(template="base").record()["origin"] is None


def test_later_snapshots_store_only_what_changed(server, api, create, sandbox):
    sandbox.sh("yes | head -c 8M >/dev/shm/ballast; cat /dev/shm/ballast /dev/shm/ballast >big")
    first = snapshot(sandbox)
    sandbox.sh("echo changed | dd of=big bs=1M seek=5 conv=notrunc")
    second = snapshot(sandbox)
    digest = sandbox.sh("cksum big")
    assert first["size_bytes"] > 40 * MIB
    folder = server.data_dir / "snapshots" / second["id"]
    shares_by_reflink = (folder / "disk.hashes").stat().st_size == 0
    assert second["size_bytes"] < (32 if shares_by_reflink else 12) * MIB
    sandbox.delete()
    delete_snapshot(api, first)
    clone = create(template=second["id"])
    assert clone.sh("echo 1 | sudo tee /proc/sys/vm/drop_caches >/dev/null; cksum big") == digest


def test_a_rollback_ends_streams_and_keeps_the_id(server, api, create, sandbox):
    path = f"{sandbox.path}:rollback"
    assert failure_of(api, path, {})[0] == "not_found"
    assert failure_of(api, path, {"snapshot_name": "unheard-of"})[0] == "not_found"
    assert "snapshot_id" in api.refused(422, "POST", path, {"snapshot_id": "x"}).message
    for word in "replaced", "kept":
        sandbox.sh(f"echo {word} >note")
        sandbox.act("checkpoint")
    assert api.list("/v1/snapshots") == []

    with sandbox.command("echo lost >note; echo written; sleep 3600").events() as stream:
        stream.until_output(b"written")
        api.post(path, {"auto_restart": True})
        assert "rolled back" in only(stream.rest(), "error")["message"]
    assert sandbox.sh("cat note; echo $SANDLOT_SANDBOX_ID").split() == ["kept", sandbox.id]

    other = create()
    other.sh("echo other >note")
    best = snapshot(other, label="best", snapshot_type="disk")
    assert failure_of(api, path, {"snapshot_name": "best"})[0] == "not_found"
    assert roll_back(sandbox, best["id"], restart=False)["result"]["state"] == "stopped"
    of_a_stopped_one = snapshot(sandbox, snapshot_type="disk")
    roll_back(sandbox, of_a_stopped_one["id"])
    assert sandbox.sh("cat note") == "other"


def test_periodic_snapshots_keep_the_newest_and_are_no_use_of_the_sandbox(server, api, sandbox):
    def ids():
        return [each["id"] for each in api.list("/v1/snapshots") if each["id"] != manual["id"]]

    manual = snapshot(sandbox)
    enable = f"{sandbox.path}:enable_snapshots"
    api.refused(400, "POST", enable, {"keep": 0})
    api.operate("POST", enable, {"interval": "1s", "keep": 2})
    before = sandbox.record()
    assert before["periodic_snapshots"] == {"interval": "1s", "keep": 2, "snapshot_type": "full"}
    oldest = until(ids, "the first snapshot")[-1]
    until(lambda: oldest not in ids(), "the oldest to go")
    assert sandbox.record()["expires_at"] == before["expires_at"]
    sandbox.act("disable_snapshots")
    assert sandbox.record()["periodic_snapshots"] is None
    kept = ids()
    assert [api.get(f"/v1/snapshots/{each}")["retention_tier"] for each in kept] == ["periodic"] * 2
    roll_back(sandbox, kept[0])
    sandbox.delete()
    assert api.list("/v1/snapshots") == [manual]
    assert not any((server.data_dir / "snapshots" / each).exists() for each in kept)


def flip_a_byte(path):
    with path.open("r+b") as file:
        start = os.lseek(file.fileno(), 0, os.SEEK_DATA)
        file.seek(start + 100)
        byte = file.read(1)[0]
        file.seek(start + 100)
        file.write(bytes([byte ^ 1]))


def test_damage_is_named_never_run_and_does_not_spread(server, api, create, sandbox):
    sandbox.sh("echo kept >/dev/shm/note")
    for name in "disk", "state", "snapshot.json", "memory":
        record = snapshot(sandbox)
        if name == "disk":
            # Having been found good once must not count for ever.
            create(template=record["id"]).delete()
        damaged = server.data_dir / "snapshots" / record["id"] / name
        damaged.chmod(0o600)
        flip_a_byte(damaged)
        requests = [
            ("/v1/sandboxes", {"template": record["id"]}),
            (f"{sandbox.path}:rollback", {"snapshot_name": record["id"]}),
        ]
        for path, body in requests:
            code, message = failure_of(api, path, body)
            assert code == "failed_precondition"
            assert f"{record['id']} is damaged" in message
        assert sandbox.state() == "running"
    # The source's next save would have built on that last file.
    assert create(template=snapshot(sandbox)["id"]).sh("cat /dev/shm/note") == "kept"


def test_the_command_line(server):
    def run(*arguments, **options):
        return server.cli(*arguments, **options).stdout.split()

    (work,) = run("create", "--name", "branching")
    run("exec", "branching", "--", "sh", "-c", "echo kept >/dev/shm/note")
    (saved,) = run("snapshot", "--name", "cli-saved", "branching")
    assert [each["id"] for each in server.cli_json("snapshots", "ls", "branching")] == [saved]
    assert "cli-saved" in run("snapshots", "ls")
    run("exec", "branching", "--", "rm", "/dev/shm/note")
    run("checkpoint", "branching")
    assert run("rollback", "branching", "cli-saved") == [work]
    children = run("fork", "-n", "2", "branching")
    assert [run("exec", child, "--", "cat", "/dev/shm/note") for child in children] == [
        ["kept"]
    ] * 2
    run("rollback", "branching")
    run("exec", "branching", "--", "test", "-e", "/dev/shm/note", status=1)
    run("rm", work, *children)
    assert run("snapshots", "rm", "cli-saved") == [saved]
    assert "no snapshots are named" in server.cli("snapshots", "rm", "cli-saved", status=1).stderr
