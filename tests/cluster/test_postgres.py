"""The store on a real PostgreSQL, and what a gateway does when that goes wrong."""

import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from support.api import Api, unique
from support.cluster_parts import Gateway
from support.settings import PATIENCE, REPO
from support.tenant import Tenant
from support.wait import until

STORE_TEST = os.environ.get("SANDLOT_STORE_TEST", REPO / "build/sanitize/tests/store_test")


@pytest.mark.parametrize(
    "chosen", ["*/postgres-*Slowly*", pytest.param("*Slowly/postgres", marks=pytest.mark.long)]
)
def test_the_stores_unit_tests_pass_on_postgresql(postgres, chosen):
    url = postgres.url(postgres.new_database(), with_password=True)
    done = subprocess.run(
        [STORE_TEST, f"--gtest_filter={chosen}"],
        env=os.environ | {"SANDLOT_TEST_POSTGRES_URL": url},
        capture_output=True,
        text=True,
        errors="replace",
        timeout=5 * PATIENCE,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"PASSED  \] [1-9]", done.stdout)
    assert "SKIPPED" not in done.stdout


def test_migrate_schema_can_be_repeated_and_explains_its_failures(postgres, make_server):
    def migrate(config, status):
        client = make_server(
            f'role = "gateway"\n[cluster]\nsecret_file = "/nowhere"\n{config}' if config else ""
        )
        done = client.cli("admin", "migrate-schema", "--config", client.config_file, status=status)
        assert postgres.password not in done.stdout + done.stderr
        return done.stdout + done.stderr

    database = postgres.new_database()
    config = postgres.config(database)
    version = len(list((REPO / "src/store/migrations").glob("*.sql")))
    assert "went from 0" in migrate(config, 0)
    assert migrate(config, 0) == f"The database has schema {version}.\n"

    postgres.sql("UPDATE schema_version SET version = version + 1", database)
    assert "use the newer Sandlot" in migrate(config, 1)
    postgres.sql("UPDATE schema_version SET harmless = 1", database)
    migrate(config, 0)
    assert postgres.sql("SELECT version FROM schema_version", database) == [[str(version + 1)]]
    url = postgres.url(database, with_password=True)
    assert "refuses" in migrate(f'[postgres]\nurl = "{url.replace("@", "x@")}"', 1)
    closed = url.replace(f":{postgres.port}/", ":1/")
    assert "cannot be reached" in migrate(f'[postgres]\nurl = "{closed}"', 1)
    assert "names no database" in migrate("", 1)


def test_fifty_creates_at_once_are_all_accepted(fleet):
    """Each counts the others against the quota, so that all of them collide."""
    tenant = Tenant(fleet)
    fleet.sql(f"UPDATE organizations SET max_sandboxes = 50 WHERE id = '{tenant.id}'")
    apis = [Api(gateway, tenant.api.token) for gateway in fleet.gateways]

    def create(number):
        # With no such template, no VM is started.
        return apis[number % 2].send("POST", "/v1/sandboxes", {"template": "absent"}).status_code

    with ThreadPoolExecutor(50) as threads:
        statuses = list(threads.map(create, range(50)))
    assert statuses == [202] * 50
    until(lambda: not tenant.api.list("/v1/sandboxes"), "the nodes to fail them all")


def test_a_gateway_whose_packets_vanish_says_so_and_recovers(fleet):
    with fleet.new_member(Gateway, 'metrics_listen = "0.0.0.0:9090"') as gateway:
        gateway.start()
        gateway.machine.cut_off()
        answers = subprocess.run(
            [
                *(*gateway.launcher, "curl", "--silent", "--parallel", "--parallel-immediate"),
                *("--header", f"Authorization: Bearer {gateway.api.token}"),
                f"{gateway.url}/v1/sandboxes?limit=[1-40]",
            ],
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        ).stdout
        assert answers.count('"code":"service_unavailable"') == 40, answers
        assert fleet.postgres.address not in answers
        gateway.machine.reconnect()
        until(lambda: gateway.api.send("GET", "/v1/sandboxes").is_success, "the database")

        page = httpx.get(f"http://{gateway.machine.address}:9090/metrics", trust_env=False).text
        samples = {family.name: family.samples for family in text_string_to_metric_families(page)}
        assert samples["sandlot_database_failures"][0].value > 0
        nodes = {sample.labels["state"]: sample.value for sample in samples["sandlot_nodes"]}
        assert nodes["ready"] == len(fleet.nodes)
        assert "sandlot_node_memory_bytes" not in samples


def test_a_request_has_one_id_on_its_gateway_and_its_node(fleet):
    sandbox = fleet.api.create()
    node = fleet.node_of(sandbox)
    for given in None, unique():
        headers = {"X-Request-Id": given}
        answer = fleet.gateways[0].api.send("GET", f"{sandbox.path}/stats", headers=headers)
        assert given in (None, answer.headers["X-Request-Id"])
        for process in fleet.gateways[0], node:
            process.logs[-1].wait_for(f'request_id="{answer.headers["X-Request-Id"]}".*/stats')


@pytest.mark.long
def test_the_fleet_benchmark_reports_and_leaves_nothing(postgres, make_server):
    client, database = make_server(), postgres.new_database()
    arguments = ("bench", *client.flags, "--only", "fleet", "--json")
    assert "needs --postgres" in client.cli(*arguments).stderr
    url = postgres.url(database, with_password=True)
    done = client.cli(*arguments, "--rounds", 1, "--postgres", url, patience=5 * PATIENCE)
    assert set(json.loads(done.stdout)["ratios"]) == {"fleet_create", "fleet_list"}
    assert not postgres.sql("SELECT 1 FROM pg_namespace WHERE nspname LIKE 'sandlot%'", database)
