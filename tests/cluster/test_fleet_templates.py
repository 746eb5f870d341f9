"""Templates, builds and garbage, with the object store behind them."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from support.api import unique
from support.builds import Build
from support.catalog import Template, run
from support.wait import until

STORE_TEST = os.environ.get(
    "SANDLOT_STORE_TEST", Path(__file__).parents[2] / "build/sanitize/tests/store_test"
)


def collect(fleet):
    return fleet.api.post("/admin/api/v1/gc", {})


def stored_names(fleet):
    """Of the files that are really in the bucket."""
    keys = fleet.s3.objects(fleet.bucket, "files/")
    return {key.removeprefix("files/").rpartition(".")[0] for key in keys}


def files_of(fleet, digest):
    """A release's layers and base snapshots."""
    owners = f"SELECT '{digest}' UNION SELECT id FROM bundles WHERE release_digest = '{digest}'"
    return {name for [name] in fleet.sql(f"SELECT name FROM file_owners WHERE owner IN ({owners})")}


def node_running(fleet, build):
    [[node_id]] = fleet.sql(f"SELECT node_id FROM builds WHERE id = '{build.record['id']}'")
    return next((node for node in fleet.nodes if node.id == node_id), None)


def endless_build(template):
    return template.start(run("sleep infinity")).wait_for_line("Starting a VM")


@pytest.mark.parametrize("suite", ["S3Test", pytest.param("S3SlowTest", marks=pytest.mark.long)])
def test_the_client_against_a_real_store(s3, suite):
    variables = {
        "SANDLOT_TEST_S3_ENDPOINT": s3.endpoint,
        "SANDLOT_TEST_S3_BUCKET": s3.new_bucket(),
        "SANDLOT_TEST_S3_CREDENTIALS_FILE": str(s3.credentials_file),
    }
    done = subprocess.run(
        [STORE_TEST, f"--gtest_filter={suite}.*"],
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"PASSED  \] [1-9]", done.stdout) and "SKIPPED" not in done.stdout


def test_base_is_one_release_with_one_snapshot(server):
    [variant] = server.api.get("/v1/templates/base")["variants"]
    shapes = [(each["vcpu"], each["memory_mib"]) for each in variant["snapshots"]]
    assert (1, 512) in shapes
    files = files_of(server, variant["content_hash"])
    assert len(files) > 1 and files <= stored_names(server)
    built = server.cli_json("admin", "system-template", "build", "seed")
    assert (built["state"], built["content_hash"]) == ("succeeded", variant["content_hash"])


@pytest.mark.long
def test_a_node_makes_a_built_in_template_that_a_gateway_is_asked_for(fleet):
    created = fleet.http.post(
        f"{fleet.url}/sandboxes",
        json={"templateID": "code-interpreter-v1"},
        headers={"X-API-Key": fleet.env["E2B_API_KEY"]},
    )
    assert created.status_code == 201, created.text
    [variant] = fleet.api.get("/v1/templates/code-interpreter-v1")["variants"]
    assert variant["has_base_snapshot"]
    assert files_of(fleet, variant["content_hash"]) <= stored_names(fleet)


def test_base_moves_only_once_no_node_of_its_version_is_left(fleet):
    base, other = Template(fleet.api, "base"), "sha256:" + "0" * 64
    ours = base.tags()["latest"]
    # What a node of another version would have recorded, had it been the first.
    fleet.sql(f"""
        BEGIN;
        INSERT INTO releases SELECT '{other}', name, 0, replace(document, '{ours}', '{other}')
          FROM releases WHERE digest = '{ours}';
        INSERT INTO template_releases VALUES ('rel_other', '', 'base', '{other}', '', 0, 0);
        INSERT INTO release_users VALUES ('{fleet.nodes[0].id}', '{other}', 1, 0);
        UPDATE template_tags SET release_id = 'rel_other' WHERE name = 'base';
        COMMIT;
    """)
    try:
        collect(fleet)
        assert fleet.sql("SELECT release_id FROM template_tags WHERE name = 'base'") == [
            ["rel_other"]
        ]
    finally:
        fleet.sql(f"DELETE FROM release_users WHERE digest = '{other}'")
        collect(fleet)
        fleet.sql("DELETE FROM template_releases WHERE id = 'rel_other'")
    assert base.tags() == {"latest": ours}


def test_a_template_is_built_once_runs_on_every_node_and_is_swept(fleet):
    first, second = (gateway.api for gateway in fleet.gateways)
    content = unique()
    build = Build(first, "FROM base\nCOPY note /note", {"note": content}).succeeded()
    digest, lines = build.record["content_hash"], build.lines()
    own_files = files_of(fleet, digest) - files_of(fleet, Template(first, "base").tags()["latest"])
    assert own_files and own_files <= stored_names(fleet)

    until(lambda: not node_running(fleet, build), "its node to hand the build over")
    assert f"build-logs/{build.record['id']}" in fleet.s3.objects(fleet.bucket)
    build.api = second
    assert build.lines()[: len(lines)] == lines and build.lines()[-1].startswith("Built ")

    sandboxes = [fleet.create_on(node, template=build.name) for node in fleet.nodes]
    assert [sandbox.sh("cat /note") for sandbox in sandboxes] == [content] * 2
    assert fleet.log().count(f"booting {build.name} once") == 1

    Template(second, build.name).delete()
    collect(fleet)
    assert own_files <= stored_names(fleet)
    for sandbox in sandboxes:
        sandbox.delete()
    until(lambda: collect(fleet) and not own_files & stored_names(fleet), "its files to be swept")


def test_deleting_a_template_cancels_its_build_on_whichever_node(fleet):
    template = Template(fleet.api)
    fleet.api.post("/v1/templates", {"name": template.name})
    build = endless_build(template)
    builder = node_running(fleet, build)
    with fleet.only(next(node for node in fleet.nodes if node != builder)):
        template.delete()
    assert build.ended().record["state"] == "canceled"
    until(lambda: not node_running(fleet, build), "its node to stop the build")
    fleet.api.refused(404, "GET", template.path)


def test_a_build_fails_when_its_node_is_lost(fleet):
    build = endless_build(Template(fleet.api))
    builder = node_running(fleet, build)
    builder.process.send_signal(signal.SIGSTOP)

    def is_lost():
        fleet.sql(f"UPDATE nodes SET lease_until = 0 WHERE id = '{builder.id}'")
        return builder.state() == "lost"

    until(is_lost, "its lease to be over")
    fleet.wait_for_state(builder, "lost")
    assert "lost" in build.failed().record["error"]
    fleet.heal()
    until(lambda: not node_running(fleet, build), "its node to stop the build")
    assert "lost" in build.failed().record["error"]


@pytest.mark.long
def test_a_restart_fails_only_that_nodes_builds(fleet):
    build = endless_build(Template(fleet.api))
    builder = node_running(fleet, build)
    bystander = next(node for node in fleet.nodes if node != builder)
    bystander.kill()
    bystander.start()
    assert fleet.api.get(build.path)["state"] == "building"
    builder.kill()
    builder.start()
    assert "stopped during the build" in build.failed().record["error"]
