"""/metrics and the JSON log."""

import json
import re

import pytest
from prometheus_client.parser import text_string_to_metric_families
from support.api import Api, unique, unknown_id
from support.settings import PATIENCE


def parse(response):
    """Every sample's value, by its name and its labels."""
    assert response.status_code == 200, response.text
    samples = [
        (sample.name, frozenset(sample.labels.items()), sample.value)
        for family in text_string_to_metric_families(response.text)
        for sample in family.samples
    ]
    values = {(name, labels): value for name, labels, value in samples}
    assert len(values) == len(samples), "a series appears twice"
    return values


def total(values, name, **labels):
    wanted = set(labels.items())
    return sum(value for key, value in values.items() if key[0] == name and wanted <= key[1])


@pytest.fixture
def watched(make_server):
    server = make_server('log_format = "json"\nmetrics_listen = "127.0.0.1:0"').start(ready=False)
    server.logs[-1].wait_for('"message":"ready"', 2 * PATIENCE)
    return server


def test_only_an_operator_reads_the_figures_of_sandboxes(server, tenant, shared):
    Api(server, None).refused(401, "GET", "/metrics")
    tenant.api.refused(403, "GET", "/metrics")
    values = parse(server.api.send("GET", "/metrics"))
    assert total(values, "sandlot_sandboxes", state="running") >= 1


def test_operations_are_timed_where_they_run(watched):
    watched.api.create()
    values = parse(watched.api.send("GET", "/metrics"))
    creates = {"action": "create", "result": "succeeded"}
    count = total(values, "sandlot_operation_duration_seconds_count", **creates)
    assert count == 1
    assert total(values, "sandlot_operation_duration_seconds_bucket", le="+Inf", **creates) == count


def test_requests_are_counted_and_logged_by_route_and_without_their_secrets(watched):
    api, word = watched.api, unique("hush")
    answers = [
        api.send("GET", f"/v1/sandboxes/{unknown_id('sbx')}", headers={"X-Request-Id": "mine"}),
        api.send("GET", f"/v1/sandboxes/{unknown_id('sbx')}?token={word}"),
        watched.http.get(f"{watched.url}/{word}"),
        watched.http.request(word.upper(), f"{watched.url}/v1/sandboxes"),
        watched.http.get(f"{watched.url}/v2/sandboxes", headers={"X-API-KEY": word}),
    ]
    watched.http.get(f"{watched.data_url}/v1/sessions/{word}/events")
    watched.logs[-1].wait_for('"listener":"data"')

    lines = [json.loads(line) for line in watched.logs[-1].lines]
    assert all({"time", "level", "message"} <= set(line) for line in lines)
    requests = {line["request_id"]: line for line in lines if line["message"] == "request"}
    assert len(requests) == len(answers) + 1
    assert requests["mine"]["duration_us"] >= 0
    logged = [requests[answer.headers["X-Request-Id"]] for answer in answers]
    assert [line["status"] for line in logged] == [answer.status_code for answer in answers]
    assert [(line["method"], line["route"]) for line in logged] == [
        *[("GET", "/v1/sandboxes/{id}")] * 2,
        *(("GET", "unknown"), ("OTHER", "unknown"), ("GET", "/v2/sandboxes")),
    ]

    [url] = re.findall(r"metrics and probes are at (http://[\d.:]+)", watched.log())
    page = watched.http.get(f"{url}/metrics")
    assert not re.search(f"{word}|{api.token}", page.text + watched.log(), re.IGNORECASE)
    values = parse(page)
    route = {"route": "/v1/sandboxes/{id}"}
    assert total(values, "sandlot_http_requests_total", status="404", **route) == 2
    assert total(values, "sandlot_http_request_duration_seconds_count", **route) == 2
    assert (
        total(values, "sandlot_node_memory_bytes")
        >= total(values, "sandlot_node_free_memory_bytes")
        > 0
    )
    statuses = [watched.http.get(url + path).status_code for path in ("/readyz", "/v1/sandboxes")]
    assert statuses == [200, 404]
