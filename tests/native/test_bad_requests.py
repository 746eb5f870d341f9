import json

import pytest
from support.api import Api, unknown_id
from support.settings import MIB

JSON = {"Content-Type": "application/json"}


def strings(count, size):
    return {f"K{index}": "v" * size for index in range(count)}


@pytest.mark.parametrize(
    "content",
    [b'{"template": ', b"", b'{"template": "base"} x', b'{"template": "\xff"}', b"[" * 100_000],
    ids=["cut", "empty", "trailing", "not-utf8", "deep"],
)
def test_malformed_json(api, content):
    assert (
        "JSON" in api.refused(400, "POST", "/v1/sandboxes", content=content, headers=JSON).message
    )


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({}, "template"),
        ([], "object"),
        ({"template": 7}, "template"),
        ({"template": "base", "resources": {"vcpu": "two"}}, "vcpu"),
        ({"template": "base", "env": {"A": 1}}, "env"),
    ],
)
def test_json_of_the_wrong_shape(api, body, cause):
    assert cause in api.refused(422, "POST", "/v1/sandboxes", body).message


def test_a_wrong_content_type(api):
    headers = {"Content-Type": "text/plain"}
    refusal = api.refused(415, "POST", "/v1/sandboxes", content=b"{}", headers=headers)
    assert "application/json" in refusal.message


@pytest.mark.parametrize("chunked", [False, True])
def test_an_oversized_body(api, chunked):
    body = json.dumps({"template": "base", "padding": "x" * 3 * MIB}).encode()
    content = iter([body]) if chunked else body
    refusal = api.refused(413, "POST", "/v1/sandboxes", content=content, headers=JSON)
    assert "2 MiB" in refusal.message or str(2 * MIB) in refusal.message


@pytest.mark.parametrize(
    ("field", "fields"),
    [
        ("resources.vcpu", {"resources": {"vcpu": 0}}),
        ("resources.vcpu", {"resources": {"vcpu": 33}}),
        ("resources.memory_mib", {"resources": {"memory_mib": 511}}),
        ("resources.memory_mib", {"resources": {"memory_mib": 1048577}}),
        ("resources.disk_mib", {"resources": {"disk_mib": 0}}),
        ("resources.disk_mib", {"resources": {"disk_mib": 4194305}}),
        ("name", {"name": "é" * 129}),
        ("env", {"env": strings(257, 1)}),
        ("env", {"env": strings(1, 8193)}),
        ("env", {"env": strings(9, 8000)}),
        ("env", {"env": {"K" * 129: ""}}),
        ("env", {"env": {"A": "nul\0"}}),
        ("metadata", {"metadata": strings(65, 1)}),
        ("metadata", {"metadata": strings(1, 1025)}),
        ("metadata", {"metadata": strings(17, 1000)}),
        ("metadata", {"metadata": {"a": "nul\0"}}),
    ],
)
def test_a_value_beyond_its_limit_names_the_field(api, field, fields):
    refusal = api.refused(400, "POST", "/v1/sandboxes", {"template": "base"} | fields)
    assert refusal.details["field"] == field
    assert field.split(".")[-1] in refusal.message


@pytest.mark.parametrize(
    "fields",
    [
        {"template": ""},
        {"template": "../etc"},
        {"template": "base@sha256:abc"},
        {"template": "x" * 385},
        {"idle_timeout": "0s"},
        {"idle_timeout": "1.5s"},
        {"idle_timeout": "soon"},
        {"idle_action": "delete"},
        {"idle_timeout": "5s", "auto_lifecycle": {}},
    ],
    ids=lambda fields: str(fields)[:50],
)
def test_an_invalid_create_names_the_cause(api, fields):
    refusal = api.refused(400, "POST", "/v1/sandboxes", {"template": "base"} | fields)
    assert next(iter(fields)) in refusal.message


@pytest.mark.parametrize(
    "fields",
    [
        {"runtime": "gvisor"},
        {"runtime": "ch"},
        {"volume_mounts": [{"volume_id": "v", "permissions": "read_only", "mount": "/v"}]},
    ],
    ids=str,
)
def test_a_field_that_is_not_served_is_not_ignored(api, fields):
    refusal = api.refused(400, "POST", "/v1/sandboxes", {"template": "base"} | fields)
    assert "not supported" in refusal.message


@pytest.mark.parametrize(
    ("method", "suffix", "body"),
    [
        ("PATCH", "", {"resources": {"vcpu": 2}}),
        ("GET", "/lifecycle-events", None),
    ],
)
def test_a_part_of_the_contract_that_is_not_served_says_so(api, shared, method, suffix, body):
    assert "not supported" in api.refused(400, method, shared.path + suffix, body).message


@pytest.mark.parametrize(
    ("reference", "code", "cause"),
    [
        ("absent", "not_found", "absent"),
        ("base:absent", "failed_precondition", "absent"),
        ("base@sha256:000000000000", "failed_precondition", "000000000000"),
    ],
)
def test_an_unknown_template_fails_the_operation(api, reference, code, cause):
    operation = api.attempt("POST", "/v1/sandboxes", {"template": reference})
    assert (operation["state"], operation["terminal_error_code"]) == ("failed", code)
    assert cause in operation["terminal_error"]["message"]
    assert operation["result"] is None
    api.refused(404, "GET", f"/v1/sandboxes/{operation['target_id']}")


def test_more_memory_than_the_host_has_fails_the_operation(api):
    body = {"template": "base", "resources": {"memory_mib": 1048576}}
    operation = api.attempt("POST", "/v1/sandboxes", body)
    assert operation["terminal_error_code"] == "capacity_unavailable"
    assert "memory" in operation["terminal_error"]["message"]
    api.refused(404, "GET", f"/v1/sandboxes/{operation['target_id']}")


@pytest.mark.parametrize(
    ("cause", "fields"),
    [
        ("command", {"command": []}),
        ("command", {"command": ["echo", "nul\0"]}),
        ("command", {"command": ["x"] * 4097}),
        ("command", {"command": ["x" * 100_000] * 3}),
        ("cwd", {"cwd": "/" * 4097}),
        ("env", {"env": {"1ST": ""}}),
        ("timeout", {"timeout": "-1s"}),
        ("timeout", {"timeout": "10"}),
    ],
)
@pytest.mark.parametrize("route", ["/commands", ":exec"])
def test_an_invalid_command_names_the_cause(api, shared, route, cause, fields):
    body = {"command": ["true"]} | fields
    assert cause in api.refused(400, "POST", shared.path + route, body).message


def test_a_command_must_be_an_array(api, shared):
    refusal = api.refused(422, "POST", f"{shared.path}/commands", {"command": "ls -l"})
    assert "command" in refusal.message


def test_malformed_ids_are_400_and_unknown_ones_404(api, shared):
    for collection, prefix in [
        ("/v1/sandboxes", "sbx"),
        ("/v1/operations", "op"),
        (f"{shared.path}/processes", "proc"),
        (f"{shared.path}/sessions", "proc"),
    ]:
        api.refused(400, "GET", f"{collection}/{prefix}_123")
        api.refused(400, "GET", f"{collection}/{unknown_id('snap')}")
        api.refused(404, "GET", f"{collection}/{unknown_id(prefix)}")


def test_unknown_routes_actions_and_methods(api, shared):
    api.refused(404, "GET", "/v1/nothing")
    api.refused(405, "PUT", "/v1/sandboxes")
    assert "explode" in api.refused(400, "POST", f"{shared.path}:explode").message
    api.refused(400, "POST", f"{shared.path}:delete")
    assert shared.state() == "running"


@pytest.mark.parametrize("token", [None, "0" * 64, "nonsense"])
def test_a_missing_or_wrong_key(server, token):
    Api(server, token).refused(401, "GET", "/v1/sandboxes")
    Api(server, token).refused(401, "POST", "/v1/sandboxes", {"template": "base"})
