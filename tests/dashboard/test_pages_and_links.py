"""How the dashboard is served, and how `sandlot ui` logs a browser in."""

import contextlib
import os
import shutil
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import pytest
from support.api import Api
from support.settings import REPO
from support.wait import until

CODES = "/auth/v1/login-codes"
REDEEM = f"{CODES}:redeem"


def policy_of(server, **headers):
    response = server.http.get(f"{server.url}/ui/", headers=headers)
    assert response.status_code == 200, response.text
    return dict(
        part.split(" ", 1) for part in response.headers["content-security-policy"].split("; ")
    )


def hand_over(api):
    code = {"code": api.post(CODES)["code"]}
    return Api(api.server, Api(api.server, None).post(REDEEM, code)["token"])


def test_the_page_may_load_nothing_from_elsewhere(server):
    policy = policy_of(server)
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert policy["script-src"] == "'self'"
    assert policy["connect-src"] == f"'self' ws://{urlsplit(server.data_url).netloc}"


@pytest.mark.parametrize(
    ("host", "expected"), [("box.example:1", "box.example"), ("a; script-src *", "127.0.0.1")]
)
def test_the_data_plane_has_the_name_that_the_browser_used(server, host, expected):
    port = urlsplit(server.data_url).port
    assert policy_of(server, Host=host)["connect-src"] == f"'self' ws://{expected}:{port}"


def test_no_origin_has_both_the_dashboard_and_a_sandboxs_pages(server):
    preview_host = {"Host": f"3000-{'0' * 32}.{server.env['E2B_DOMAIN']}"}
    assert server.http.get(f"{server.url}/ui/", headers=preview_host).status_code == 421
    assert server.http.get(f"{server.data_url}/ui/").status_code == 404


def test_a_browser_need_not_fetch_the_script_twice(server):
    url = f"{server.url}/ui/app.js"
    tag = server.http.get(url).headers["etag"]
    assert server.http.get(url, headers={"If-None-Match": tag}).status_code == 304
    assert server.http.get(url, headers={"If-None-Match": '"older"'}).status_code == 200


def test_a_build_without_npms_packages_goes_on_and_says_so(tmp_path):
    failing_npm = tmp_path / "npm"
    failing_npm.symlink_to(shutil.which("false"))
    env = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    command = [REPO / "web/build.sh", tmp_path / "out"]
    result = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
    assert "WITHOUT the dashboard" in result.stderr
    assert (tmp_path / "out/app.js").read_bytes() == b""
    assert not (tmp_path / "out/built").exists()


def test_ui_gives_the_browser_a_code_and_never_the_key(server):
    opened = server.folder / "opened"
    browser = server.folder / "browser"
    browser.write_text(f'#!/bin/sh\necho "$@" >{opened}.part && mv {opened}.part {opened}\n')
    browser.chmod(0o755)
    link = server.cli("ui", env={"BROWSER": str(browser)}).stdout
    until(opened.exists, "the browser to start")
    assert opened.read_text() == link
    address, _, code = link.strip().partition("#code=")
    assert address == f"{server.url}/ui/"
    token = Api(server, None).post(REDEEM, {"code": code})["token"]
    assert Api(server, token).get("/auth/v1/me") == server.api.get("/auth/v1/me")
    assert server.api.token not in link
    assert code not in server.log() and token not in server.log()


def test_a_code_opens_nothing_itself_and_works_once(server, tenant):
    code = tenant.api.post(CODES)["code"]
    Api(server, code).refused(403, "GET", "/v1/sandboxes")
    anonymous = Api(server, None)
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda _: anonymous.send("POST", REDEEM, {"code": code}), range(4))
        assert sorted(answer.status_code for answer in answers) == [200, 401, 401, 401]


def test_neither_a_key_nor_a_login_is_a_code(server, tenant):
    for secret in "", "slc_unknown", tenant.api.token, hand_over(tenant.api).token:
        assert "sandlot ui" in tenant.api.refused(401, "POST", REDEEM, {"code": secret}).message


def test_a_narrowed_key_cannot_buy_a_wider_login(tenant):
    tenant.issue_key().refused(403, "POST", CODES)
    tenant.issue_key(user_id=tenant.user_id, scopes=["sandboxes:write"]).refused(403, "POST", CODES)


def test_logins_end_with_the_key_that_asked_for_them(server, tenant):
    body = {"name": "brief", "allowed_surfaces": ["native"], "user_id": tenant.user_id}
    issued = server.api.post(f"{tenant.path}/api-keys", body | {"expires_in": "1h"})
    key = Api(server, issued["secret"])
    first = hand_over(key)
    first.refused(403, "POST", CODES)
    second = key.post(REDEEM, {"code": key.post(CODES)["code"]})
    assert second["expires_at"] == issued["api_key"]["expires_at"]
    unspent = key.post(CODES)["code"]
    server.api.call("DELETE", f"{tenant.path}/api-keys/{issued['api_key']['id']}")
    for login in first, Api(server, second["token"]):
        login.refused(401, "GET", "/auth/v1/me")
    tenant.api.refused(401, "POST", REDEEM, {"code": unspent})


def test_a_code_expires(server, tenant):
    issued = tenant.api.post(CODES)
    assert datetime.fromisoformat(issued["expires_at"]) <= datetime.now(UTC) + timedelta(minutes=2)
    path = server.data_dir / "sandlot.db"
    with contextlib.closing(sqlite3.connect(path, timeout=60)) as database, database:
        database.execute(
            "UPDATE api_keys SET expires_at = created_at WHERE kind = 'login' AND user_id = ?",
            [tenant.user_id],
        )
    tenant.api.refused(401, "POST", REDEEM, {"code": issued["code"]})
