import contextlib
import fcntl
import re
import shutil

import pytest
from openapi_spec_validator import validate
from support import contract, settings
from support.api import Api

SUPPORTED = {
    "POST /v1/sandboxes",
    "GET /v1/sandboxes",
    "GET /v1/sandboxes/{id}",
    "DELETE /v1/sandboxes/{id}",
    "POST /v1/sandboxes/{id}:pause",
    "POST /v1/sandboxes/{id}:suspend",
    "POST /v1/sandboxes/{id}:wake",
    "GET /v1/operations/{id}",
    "POST /v1/sandboxes/{id}/commands",
    "GET /v1/sandboxes/{id}/processes",
    "GET /v1/sandboxes/{id}/processes/{process_id}",
    "POST /v1/sandboxes/{id}/processes/{process_id}:kill",
    "POST /v1/sandboxes/{id}/processes/{process_id}:signal",
    "GET /v1/sessions/{sid}/events",
}


@pytest.fixture
def anonymous(server):
    return Api(server, None)


def routes(document, without_tier=None):
    return {
        f"{operation.method} {operation.path}"
        for operation in contract.operations_in(document)
        if operation.spec["x-space-m1-status"] != without_tier
    }


@pytest.mark.parametrize("path", ["/healthz", "/readyz"])
def test_probes_need_no_key(anonymous, path):
    response = anonymous.send("GET", path)
    assert (response.status_code, response.text.strip()) == (200, "ok")


def test_a_server_that_is_not_ready_is_healthy_and_a_create_waits(make_server):
    server = make_server(own_cache=True)
    with contextlib.ExitStack() as locks:
        # To the server, it looks as if another one were still making the base snapshot.
        for lock in list(server.cache_dir.glob("snapshot-*.lock")):
            shutil.rmtree(lock.with_suffix(""), ignore_errors=True)
            lock.unlink()  # It is a hard link into the shared cache.
            fcntl.flock(locks.enter_context(lock.open("w")), fcntl.LOCK_EX)
            lock.chmod(0o666)
        api = server.start(ready=False).api
        accepted = api.post("/v1/sandboxes", {"template": "base"}, headers={"Prefer": "wait=1"})
        assert "operation" not in accepted
        assert api.send("GET", "/healthz").status_code == 200
        assert api.send("GET", "/readyz").status_code == 503
    assert api.finish(accepted)["state"] == "succeeded"
    server.logs[-1].wait_for(r"\bready$")
    assert api.send("GET", "/readyz").status_code == 200


def test_the_m1_document_has_exactly_the_supported_operations(anonymous):
    document = anonymous.get("/openapi-m1.json")
    validate(document)
    assert routes(document) == SUPPORTED


def test_the_public_document_leaves_out_hidden_operations(anonymous):
    document = anonymous.get("/openapi.json")
    validate(document)
    assert routes(document) == routes(contract.DOCUMENT, without_tier="incubating-hidden")


def test_the_full_document_needs_a_key(api, anonymous):
    anonymous.refused(401, "GET", "/openapi-full.json")
    document = api.get("/openapi-full.json")
    validate(document)
    assert routes(document) == routes(contract.DOCUMENT)


def test_llms_txt_points_to_the_api(anonymous):
    text = anonymous.send("GET", "/llms.txt").text
    assert "/v1/sandboxes" in text
    assert "openapi" in text


def test_api_v1_is_an_alias(api, shared):
    assert api.get(f"/api{shared.path}")["id"] == shared.id
    assert api.post(f"/api{shared.path}:exec", {"command": ["echo", "hi"]})["stdout"] == "hi\n"


def test_get_routes_answer_head(api, shared):
    for path in ["/healthz", "/v1/sandboxes", shared.path]:
        response = api.send("HEAD", path)
        assert (response.status_code, response.content) == (200, b"")


@pytest.mark.parametrize("header", ["x-request-id", "x-correlation-id"])
def test_the_request_id_is_echoed(api, header):
    response = api.send("GET", "/v1/sandboxes/bad", headers={header: "trace-1.a:b_c"})
    assert response.headers["x-request-id"] == response.json()["request_id"] == "trace-1.a:b_c"


@pytest.mark.parametrize("unfit", ["has space", "x" * 129], ids=["space", "long"])
def test_an_unfit_request_id_is_replaced(api, unfit):
    response = api.send("GET", "/healthz", headers={"x-request-id": unfit})
    assert re.fullmatch("req_[0-9a-f-]{36}", response.headers["x-request-id"])


def test_browsers_may_call_from_any_origin(server, api):
    origin = {"Origin": "https://app.example"}
    asked = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization,idempotency-key",
    }
    preflight = server.http.options(f"{server.url}/v1/sandboxes", headers=origin | asked)
    assert preflight.is_success
    # A "*" here would not cover Authorization.
    assert "authorization" in preflight.headers["access-control-allow-headers"].lower()
    for response in preflight, api.send("GET", "/v1/sandboxes", headers=origin):
        assert response.headers["access-control-allow-origin"] in ("*", origin["Origin"])


def test_templates_describe_what_sandboxes_start_from(api, shared):
    template = api.get("/v1/templates/base")
    assert template in api.list("/v1/templates")
    assert api.get("/v1/templates/seed")["name"] == "base"
    variant = template["variants"][0]
    assert shared.record()["template_digest"].endswith(variant["content_hash"])
    assert variant["runtime"] == settings.VMM
    assert variant["has_base_snapshot"]
    assert (1, 512) in [(s["vcpu"], s["memory_mib"]) for s in variant["snapshots"]]
    assert "absent" in api.refused(404, "GET", "/v1/templates/absent").message
