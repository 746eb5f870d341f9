"""Quotas and rate limits."""

from concurrent.futures import ThreadPoolExecutor

from support import e2b
from support.api import WAIT
from support.sandbox import Sandbox
from support.snapshots import roll_back, snapshot


def limit(tenant, **limits):
    return tenant.server.api.call("PATCH", f"{tenant.path}/quota", limits)


def refusal_of(tenant, method, path, body=None):
    """The quota that stopped it, whether at once or in its operation, or None."""
    response = tenant.api.send(method, path, body, headers=WAIT)
    if response.status_code == 429:
        assert response.json()["code"] == "quota_exceeded"
        assert "Retry-After" not in response.headers
        return response.json()["details"][0]["value"]
    operation = tenant.api.finish(response.json())
    if operation["state"] == "succeeded":
        return None
    assert operation["terminal_error_code"] == "quota_exceeded", operation
    return operation["terminal_error"]["reason"]


def refusal_of_create(tenant, **resources):
    return refusal_of(tenant, "POST", "/v1/sandboxes", {"template": "base", "resources": resources})


def test_limits_are_set_and_lifted_one_by_one(api, tenant):
    path = f"{tenant.path}/quota"
    unlimited = api.get(path)
    assert {unlimited[name] for name in unlimited["usage"]} == {None}
    limit(tenant, vcpu=4, sandboxes=0)
    assert limit(tenant, sandboxes=None) == unlimited | {"vcpu": 4}
    for bad in {"vcpu": -1}, {"requests_per_minute": 0}, {"cpus": 1}, {"vcpu": "many"}:
        assert api.send("PATCH", path, bad).status_code in (400, 422), bad


def test_a_quota_holds_against_creates_at_once_and_against_waking(server, api, tenant):
    limit(tenant, running_sandboxes=1)
    with ThreadPoolExecutor(5) as pool:
        outcomes = list(pool.map(lambda _: refusal_of_create(tenant), range(5)))
    assert sorted(outcomes, key=bool) == [None] + ["running_sandboxes_quota"] * 4
    [record] = tenant.api.list("/v1/sandboxes")
    sandbox = Sandbox(tenant.api, record["id"])
    usage = {"sandboxes": 1, "running_sandboxes": 1, "vcpu": 1, "memory_mib": 512}
    assert api.get(f"{tenant.path}/quota")["usage"] == usage
    key = tenant.issue_key(["ecw"], user_id=tenant.user_id).token
    refused = e2b.control(server, "POST", "/sandboxes", {"templateID": "base"}, key=key)
    assert refused.status_code == 429
    assert "quota" in refused.json()["message"]

    limit(tenant, running_sandboxes=None, vcpu=2)
    assert refusal_of_create(tenant, vcpu=2) == "vcpu_quota"
    limit(tenant, memory_mib=1023)
    assert refusal_of_create(tenant) == "memory_mib_quota"
    assert api.get(f"{tenant.path}/quota")["usage"]["running_sandboxes"] == 1

    sandbox.act("suspend")
    assert limit(tenant, sandboxes=1, memory_mib=511)["usage"]["memory_mib"] == 0
    assert refusal_of_create(tenant) == "sandboxes_quota"
    assert refusal_of(tenant, "POST", f"{sandbox.path}:wake") == "memory_mib_quota"
    assert sandbox.state() == "suspended"
    limit(tenant, sandboxes=0, running_sandboxes=1, vcpu=1, memory_mib=512)
    assert refusal_of(tenant, "POST", f"{sandbox.path}:wake") is None


def test_a_sandbox_without_a_vm_takes_no_place_while_it_changes(api, tenant):
    sandbox = tenant.api.create()
    saved = snapshot(sandbox)
    sandbox.act("suspend")

    def stop_and_roll_back():
        sandbox.act("stop")
        for _ in range(5):
            roll_back(sandbox, saved["id"], restart=False)

    seen = set()
    with ThreadPoolExecutor(1) as pool:
        changes = pool.submit(stop_and_roll_back)
        while not changes.done():
            seen.add(api.get(f"{tenant.path}/quota")["usage"]["running_sandboxes"])
    changes.result()
    assert seen == {0}


def test_a_rate_limit_covers_both_apis(server, api, tenant):
    key = tenant.issue_key(["ecw"]).token
    limit(tenant, requests_per_minute=1)
    for send in (
        lambda: tenant.api.send("GET", "/v1/sandboxes"),
        lambda: e2b.control(server, "GET", "/v2/sandboxes", key=key),
    ):
        # Each of a fleet's gateways lets one through.
        refusal = next(answer for _ in range(10) if (answer := send()).status_code != 200)
        assert refusal.status_code == 429
        assert f"try again in {refusal.headers['Retry-After']} s" in refusal.json()["message"]
        assert 1 <= int(refusal.headers["Retry-After"]) <= 60
    assert api.send("GET", "/v1/sandboxes").status_code == 200
    limit(tenant, requests_per_minute=None)
    assert tenant.api.list("/v1/sandboxes") == []


def test_a_restart_brings_back_what_a_lowered_quota_would_refuse(make_server):
    server = make_server().start()
    sandbox = server.api.create()
    path = f"/admin/api/v1/orgs/{server.api.get('/auth/v1/me')['org']['id']}/quota"
    server.api.call("PATCH", path, {"running_sandboxes": 0})
    [child] = server.api.attempt("POST", f"{sandbox.path}:fork", {})["result"]["results"]
    assert child["error"]["code"] == "quota_exceeded"
    server.restart()
    sandbox.wait_for_state("running")
    assert server.api.get(path)["usage"]["sandboxes"] == 1
