"""E2B's rules for traffic to ports. tests/native/test_ports.py has what both APIs share."""

import pytest
from support.e2b import native
from support.web import Way, assert_echoes, make_certificate, start_servers
from support.web_guest import HTTP_PORT, PEM, TLS_PORT

TRAFFIC_TOKEN = "e2b-traffic-access-token"


def routed(server, sandbox, port):
    return Way(
        server, headers={"E2b-Sandbox-Id": sandbox.sandbox_id, "E2b-Sandbox-Port": str(port)}
    )


def test_every_port_is_reachable_by_host_and_by_headers(server, e2b_sandbox):
    twin = start_servers(native(server, e2b_sandbox))
    by_host = Way(server, e2b_sandbox.get_host(HTTP_PORT))
    assert by_host.get().json()["headers"]["host"] == by_host.host
    with by_host.websocket() as websocket:
        assert_echoes(websocket)

    envd_token = {"X-Access-Token": e2b_sandbox._envd_access_token}
    seen = routed(server, e2b_sandbox, HTTP_PORT).get("/files", headers=envd_token).json()
    assert seen["path"] == "/files"
    assert not {"e2b-sandbox-id", "e2b-sandbox-port", "x-access-token"} & set(seen["headers"])

    failure = {"sandboxId": e2b_sandbox.sandbox_id, "code": 502}
    response = Way(server, e2b_sandbox.get_host(9)).get()
    assert response.status_code == 502
    message = "The sandbox is running but port is not open"
    assert response.json() == failure | {"port": 9, "message": message}

    twin.api.post(f"{twin.path}/ports/{HTTP_PORT}/close")
    assert by_host.get().status_code == 403

    e2b_sandbox.kill()
    response = by_host.get()
    assert response.status_code == 502
    assert response.json() == failure | {"message": "The sandbox was not found"}


@pytest.fixture
def guarded(server, make_e2b, tmp_path):
    sandbox = make_e2b(
        network={
            "allow_public_traffic": False,
            "mask_request_host": "inner-${PORT}.example:${PORT}",
            "https_ports": [TLS_PORT],
        },
        lifecycle={"on_timeout": "pause", "auto_resume": True},
    )
    pem = "".join(path.read_text() for path in make_certificate(tmp_path, "guest", "DNS:other"))
    native(server, sandbox).sh(["tee", PEM], input=pem)
    start_servers(native(server, sandbox))
    return sandbox


def test_tokens_masks_tls_and_auto_resume(server, guarded):
    token = {TRAFFIC_TOKEN: guarded.traffic_access_token}
    for port in (HTTP_PORT, TLS_PORT):
        way = Way(server, guarded.get_host(port), headers=token)
        headers = way.get().json()["headers"]
        assert headers["host"] == f"inner-{port}.example:{port}"
        assert headers["x-forwarded-host"] == way.host
        assert TRAFFIC_TOKEN not in headers
        with way.websocket() as websocket:
            assert_echoes(websocket)

    guarded.pause()
    way = Way(server, guarded.get_host(HTTP_PORT))
    for headers in ({}, {TRAFFIC_TOKEN: "wrong"}):
        assert way.get(headers=headers).status_code == 403
    assert native(server, guarded).state() == "suspended"
    assert way.request("POST", "/held", headers=token, content=b"x").json()["path"] == "/held"
