"""Schemathesis, on the document that the server serves: no 500, and no undocumented answer.

Both run in a network namespace with no route out, since a generated build may name any registry.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.builds import Build
from support.internet import Internet
from support.settings import PATIENCE
from support.tenant import Tenant

HERE = Path(__file__).parent


@pytest.fixture
def server():
    with Internet() as internet, internet.server(own_cache=True) as own_server:
        yield own_server.start()


def make_objects(server):
    """By the segment of a path that comes before their ids."""
    api, other, name = server.api, Tenant(server), "real"
    sandbox = api.create()
    process = sandbox.start(["sleep", "3600"])
    taken = api.operate("POST", f"{sandbox.path}/snapshots", {})
    api.call("PUT", f"/v1/secrets/{name}", {"value": "v"})
    api.post("/v1/templates", {"name": name})
    build = Build(api, name=name, image="registry.invalid/none").failed()
    # Generated creates and forks are refused, and so start no VM.
    own = api.get("/auth/v1/me")["org"]["id"]
    api.call("PATCH", f"/admin/api/v1/orgs/{own}/quota", {"sandboxes": 1})
    return {
        "sandboxes": sandbox.id,
        "processes": process.id,
        "sessions": process.id,
        "operations": taken["id"],
        "snapshots": taken["result"]["snapshot_id"],
        "secrets": name,
        "templates": name,
        "builds": build.record["id"],
        "orgs": other.id,
        "users": other.user_id,
    }


def run_schemathesis(server, url, objects, *options):
    document = server.folder / "openapi.json"
    document.write_text(json.dumps(server.api.get("/openapi-full.json")))
    command = [
        sys.executable,
        "-m",
        "schemathesis.cli",
        "--config-file",
        HERE / "schemathesis.toml",
    ]
    command += ["run", document, "--request-timeout", str(PATIENCE), *options]
    variables = {"URL": url, "KEY": server.api.token, "REAL_OBJECTS": json.dumps(objects)}
    variables |= {"SCHEMATHESIS_HOOKS": str(HERE / "schemathesis_hooks.py"), "NO_PROXY": "*"}
    result = subprocess.run(
        [*server.launcher, *command], env=os.environ | variables, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout[-60000:] + result.stderr
    return result.stdout


@pytest.mark.timeout(60 * PATIENCE)
@pytest.mark.parametrize(
    "options",
    [
        pytest.param(["--phases=fuzzing", "--max-examples=4"], id="quick"),
        pytest.param(
            ["--phases=examples,coverage,fuzzing", "--max-examples=25"],
            id="thorough",
            marks=pytest.mark.long,
        ),
    ],
)
def test_no_request_gets_a_500_or_an_undocumented_answer(server, options):
    objects = make_objects(server)
    print(run_schemathesis(server, server.url, objects, "--exclude-tag=data plane", *options))
    print(run_schemathesis(server, server.data_url, objects, "--include-tag=data plane", *options))
    assert server.api.get(f"/v1/sandboxes/{objects['sandboxes']}")["state"] == "running"
