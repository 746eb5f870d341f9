"""`sandlot admin move-to-fleet`."""

import hashlib

import pytest
from support.api import Api
from support.builds import Build
from support.cluster import Cluster
from support.sandbox import Command, Sandbox
from support.settings import PATIENCE
from support.snapshots import snapshot
from support.tenant import Tenant
from support.witness import Witness


@pytest.fixture
def target(postgres, s3):
    """A fleet that has not been started."""
    with Cluster(postgres, s3, gateways=1, nodes=1) as cluster:
        yield cluster


def move(source, target, status=0, config_file=None):
    config_file = config_file or target.nodes[0].config_file
    arguments = ("admin", "move-to-fleet", "--data-dir", source.data_dir, "--config", config_file)
    done = source.cli(*arguments, status=status, patience=5 * PATIENCE)
    return done.stderr if status else done.stdout


def fingerprint(folder):
    """Each file's size and time, and the content of the records."""
    files = {path: path.stat() for path in folder.rglob("*") if path.is_file()}
    records = [hashlib.sha256(path.read_bytes()).digest() for path in sorted(folder.glob("*.db*"))]
    return {path: (stat.st_size, stat.st_mtime_ns) for path, stat in files.items()}, records


def test_an_installation_moves_with_its_keys_secrets_and_processes(make_server, target, tmp_path):
    source = make_server().start()
    tenant = Tenant(source)
    tenant.api.call("PUT", "/v1/secrets/token", {"value": "hush"})
    witness = Witness(tenant.api.create(metadata={"team": "caf\u00e9"}))
    saved = snapshot(witness.sandbox)
    assert "stop it first" in move(source, target, 1)
    source.stop()
    before = fingerprint(source.data_dir)

    wrong = tmp_path / "wrong.toml"
    wrong.write_text(target.nodes[0].config_file.read_text().replace(target.bucket, "absent"))
    assert "bucket" in move(source, target, 1, wrong)
    assert target.sql("SELECT count(*) FROM organizations") == [["0"]]
    assert "sandboxes 1, snapshots 1" in move(source, target)
    assert "already" in move(source, target)
    assert fingerprint(source.data_dir) == before

    target.start()
    assert Api(target, source.api.token).list("/admin/api/v1/nodes")
    api = Api(target, tenant.api.token)
    witness.sandbox = Sandbox(api, witness.sandbox.id)
    witness.command = Command(witness.sandbox, witness.command.handle)
    witness.sandbox.wait_for_state("running")
    assert witness.sandbox.record()["metadata"] == {"team": "caf\u00e9"}
    witness.assert_alive()
    assert api.create(template=saved["id"]).sh("cat ~/word") == witness.word
    assert [secret["name"] for secret in api.list("/v1/secrets")] == ["token"]
    # A node with any other key for the secrets would have added an authority of its own.
    assert len(target.sql("SELECT 1 FROM settings WHERE name LIKE 'interception%'")) == 1
    api.delete_sandboxes()


def test_a_fleet_with_other_data_and_a_folder_without_any_are_refused(fleet, make_server):
    source = make_server()
    assert "has no sandlot.db" in move(source, fleet, 1)
    source.start().stop()
    assert "holds other data" in move(source, fleet, 1)


@pytest.mark.long
def test_templates_logs_and_stopped_sandboxes_move_and_the_source_still_runs(make_server, target):
    source = make_server().start("--keep-running")
    build = Build(source.api, "FROM base\nUSER root\nRUN echo built >/built").succeeded()
    lines = build.lines()
    stopped = source.api.create(template=build.name)
    stopped.sh("echo kept >~/kept")
    source.stop()
    assert "without --keep-running" in move(source, target, 1)
    source.start()
    stopped.act("stop")
    source.stop()
    move(source, target)

    target.start()
    build.api = target.api
    assert build.lines() == lines
    moved = Sandbox(target.api, stopped.id)
    moved.act("start")
    assert moved.sh("cat ~/kept") == "kept"
    assert target.api.create(template=build.name).sh("cat /built") == "built"
    source.start()
    stopped.act("start")
    assert stopped.sh("cat ~/kept") == "kept"
