"""Keys, tenants, bad requests, and the parts of E2B that are not served."""

import pytest
from e2b import AuthenticationException, Sandbox, Volume
from support.e2b import control, e2b_id

SANDBOX_ROUTES = [
    ("GET", ""),
    ("GET", "/metrics"),
    ("GET", "/logs"),
    ("POST", "/connect"),
    ("POST", "/timeout"),
    ("POST", "/pause"),
    ("DELETE", ""),
]


def refusal(response, status):
    assert response.status_code == status, response.text
    assert response.json()["code"] == status
    return response.json()["message"]


def test_a_key_opens_only_its_own_api(server):
    with pytest.raises(AuthenticationException):
        Sandbox.create(api_key="e2b_" + "0" * 40)
    assert "X-API-KEY" in refusal(server.http.get(f"{server.url}/v2/sandboxes"), 401)
    assert "ecw" in refusal(control(server, "GET", "/v2/sandboxes", key=server.api.token), 403)


def test_another_tenant_sees_nothing(server, tenant, e2b_shared):
    key = tenant.issue_key(["ecw"], user_id=tenant.user_id).token
    assert Sandbox.list(api_key=key).next_items() == []
    for method, suffix in SANDBOX_ROUTES:
        for sandbox_id in (e2b_shared.sandbox_id, "unknown"):
            path = f"/sandboxes/{sandbox_id}{suffix}"
            refusal(control(server, method, path, {"timeout": 1}, key=key), 404)
    assert e2b_shared.is_running()


def test_a_key_with_no_user_only_reads_and_gets_no_token(server, tenant):
    key = tenant.issue_key(["ecw"]).token
    path = f"/sandboxes/{e2b_id(tenant.api.create())}"
    for method, suffix in SANDBOX_ROUTES:
        response = control(server, method, path + suffix, {"timeout": 1}, key=key)
        assert response.status_code == (200 if method == "GET" else 403)
        assert "AccessToken" not in response.text
    refusal(control(server, "POST", "/v2/sandboxes", {"templateID": "base"}, key=key), 403)


@pytest.mark.parametrize(
    ("fields", "status", "words"),
    [
        ({"templateID": None}, 400, "templateID"),
        ({"templateID": "absent"}, 404, "no template named"),
        ({"templateID": "base:absent"}, 404, "no release"),
        ({"timeout": -1}, 400, "timeout"),
        ({"timeout": "soon"}, 400, "timeout"),
        ({"metadata": {"count": 1}}, 400, "must be a string"),
        ({"envVars": {"A=B": "c"}}, 400, "'='"),
        ({"envVars": {"A": "x" * 200_000}}, 400, "at most"),
        ({"memoryMB": 1 << 20}, 503, "memory"),
        ({"autoPauseMemory": False}, 400, "autoPause on"),
        ({"network": {"maskRequestHost": "a\r\nb: c"}}, 400, "maskRequestHost"),
        ({"network": {"httpsPorts": [49983]}}, 400, "envd"),
        ({"network": {"exposeLocalhostPorts": False}}, 400, "not supported"),
        ({"volumeMounts": [{"name": "a", "path": "/a"}]}, 400, "not supported"),
        ({"iam": {"tokens": {"a": {"audience": "b", "tokenType": "c"}}}}, 400, "not supported"),
        ({"pausedRetentionSeconds": 3600}, 400, "not supported"),
    ],
)
def test_a_bad_create_says_why_and_leaves_nothing(server, tenant, fields, status, words):
    key = tenant.issue_key(["ecw"], user_id=tenant.user_id).token
    response = control(server, "POST", "/v2/sandboxes", {"templateID": "base"} | fields, key=key)
    assert words in refusal(response, status)
    assert tenant.api.list("/v1/sandboxes") == []


@pytest.mark.parametrize(
    "query",
    [
        "limit=0",
        "limit=101",
        "state=gone",
        "order=up",
        "startedAfter=x",
        "nextToken=x",
        "metadata=x",
    ],
)
def test_a_bad_list_parameter_is_named(server, query):
    assert query.split("=")[0] in refusal(control(server, "GET", f"/v2/sandboxes?{query}"), 400)


def test_denying_the_internet_is_accepted(make_e2b):
    sandbox = make_e2b(network={"deny_out": ["0.0.0.0/0"]})
    assert sandbox.get_info().allow_internet_access is False


@pytest.mark.parametrize(
    "call",
    [
        lambda sandbox: sandbox.set_paused_retention(3600),
        lambda _: Volume.create("data"),
        lambda _: Volume("id", "data", "token").read_file("/a"),
    ],
)
def test_the_sdk_passes_on_that_a_feature_is_not_supported(e2b_shared, call):
    with pytest.raises(Exception, match="not supported by Sandlot"):
        call(e2b_shared)


def test_the_management_listener_never_serves_a_sandbox(server, e2b_shared):
    by_host = {"Host": e2b_shared.get_host(49983)}
    by_headers = {"E2b-Sandbox-Id": e2b_shared.sandbox_id, "E2b-Sandbox-Port": "49983"}
    for headers in (by_host, by_headers):
        assert server.http.get(f"{server.data_url}/health", headers=headers).status_code == 204
        for path in ("/health", "/healthz"):
            response = server.http.get(server.url + path, headers=headers)
            assert "E2B_SANDBOX_URL" in refusal(response, 421)
    own_name = {"Host": "10-0-0-1.example.com"}
    assert server.http.get(f"{server.url}/healthz", headers=own_name).status_code == 200


def test_an_unknown_sandbox_is_502_in_the_words_that_clients_match(server):
    headers = {"Host": f"8000-unknown.{server.env['E2B_DOMAIN']}"}
    response = server.http.get(server.data_url, headers=headers)
    expected = {"sandboxId": "unknown", "code": 502, "message": "The sandbox was not found"}
    assert (response.status_code, response.json()) == (502, expected)
    no_port = server.http.get(server.data_url, headers={"E2b-Sandbox-Id": "unknown"})
    assert "E2b-Sandbox-Port" in refusal(no_port, 400)
