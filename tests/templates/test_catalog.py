"""Releases, tags, defaults and ownership, and the native routes to builds."""

import hashlib
from types import SimpleNamespace

import pytest
from support.api import WAIT, unique, unknown_id
from support.catalog import Template, env, recipe, run
from support.tenant import Tenant

DENY_ALL = {"version": "v1", "egress": {"default_action": "deny"}}
PAUSE_SOON = {
    "condition_sets": {"idle": {"kind": "inactivity", "activity_source": "access"}},
    "stages": [{"condition_set": "idle", "at": "1s", "action": "pause"}],
}


@pytest.fixture(scope="module")
def shop(server):
    """An ordinary member's template with two releases. Tests leave it as they found it."""
    owner = Tenant(server)
    template = Template(owner.api, "shop")
    old = template.build(env(EDITION="old"), tags=["latest", "v1"])
    new = template.build(env(EDITION="new"))
    yield SimpleNamespace(owner=owner, api=owner.api, template=template, old=old, new=new)
    owner.api.delete_sandboxes()


def create_error(api, reference):
    operation = api.attempt("POST", "/v1/sandboxes", {"template": reference})
    return operation["terminal_error_code"], operation["terminal_error"].get("reason")


def test_a_build_moves_its_tags_and_the_older_release_stays(shop):
    old, new = shop.old["content_hash"], shop.new["content_hash"]
    assert shop.template.tags() == {"v1": old, "latest": new}
    variants = shop.api.get(shop.template.path)["variants"]
    assert [(v["reference"], v["env"]["EDITION"]) for v in variants] == [
        ("shop:latest", "new"),
        ("shop:v1", "old"),
    ]
    for reference, edition in [("Shop:default", "new"), (f"shop@{old[:19]}", "old")]:
        assert shop.api.create(template=reference).sh("echo $EDITION") == edition
    assert list(shop.api.pages(f"{shop.template.path}/builds", limit=1)) == [[shop.new], [shop.old]]


def test_tags_are_made_moved_and_removed(shop):
    path = f"{shop.template.path}/tags/stable"
    shop.api.call("PUT", path, {"target": "default"})
    assert shop.template.tags()["stable"] == shop.new["content_hash"]
    shop.api.call("PUT", path, {"target": shop.old["content_hash"][:19]})
    shop.api.refused(412, "PUT", path, {"target": "absent"})
    assert "more of the digest" in shop.api.refused(400, "PUT", path, {"target": "sha256:"}).message
    assert shop.template.tags()["stable"] == shop.old["content_hash"]

    assert shop.api.send("DELETE", path).status_code == 204
    shop.api.refused(404, "DELETE", path)
    assert create_error(shop.api, "shop:stable")[1] == "template_release_not_found"
    # Naming a release must not cost the whole template.
    shop.api.refused(400, "DELETE", f"{shop.template.path}:v1")
    assert set(shop.template.tags()) == {"v1", "latest"}


def test_another_organization_finds_nothing(shop, tenant):
    api, path = tenant.api, shop.template.path
    build = f"{path}/builds/{shop.new['id']}"
    for method, target, body in [
        ("GET", path, None),
        ("PATCH", path, {"description": "mine"}),
        ("DELETE", path, None),
        ("PUT", f"{path}/tags/mine", {"target": "latest"}),
        ("DELETE", f"{path}/tags/v1", None),
        ("GET", build, None),
        ("GET", f"{build}/logs", None),
        ("POST", f"{build}:cancel", None),
    ]:
        api.refused(404, method, target, body)
    assert api.list(f"{path}/builds") == []
    assert [t["name"] for t in api.list("/v1/templates", limit=1)] == [
        "base",
        "code-interpreter-v1",
    ]
    assert create_error(api, f"shop@{shop.new['content_hash']}")[0] == "not_found"
    child = Template(api)
    assert "no template named" in child.start(recipe=recipe(base="shop")).failed().record["error"]
    api.refused(404, "GET", child.path)

    api.post("/v1/templates", {"name": "shop"})
    assert create_error(api, "shop")[1] == "template_has_no_release"
    Template(api, "shop").delete()
    assert set(shop.template.tags()) == {"v1", "latest"}


def test_a_key_without_a_user_only_reads(shop):
    reader = shop.owner.issue_key()
    assert reader.get(shop.template.path)["built_in"] is False
    reader.refused(403, "DELETE", shop.template.path)
    reader.refused(403, "POST", f"{shop.template.path}/builds", {"template": "base"})
    shop.api.refused(403, "POST", "/admin/api/v1/gc", {})


def test_defaults_reach_new_sandboxes_that_bring_none(shop):
    path = shop.template.path
    defaults = {"network_policy": DENY_ALL, "default_auto_lifecycle": PAUSE_SOON}
    shop.api.call("PATCH", path, defaults)
    shown = shop.api.call("PATCH", path, {"description": "é"})
    assert shown["description"] == "é"
    assert shown["default_auto_lifecycle"]["stages"] == PAUSE_SOON["stages"]
    heir = shop.api.create(template="shop")
    allow_all = {"version": "v1", "egress": {"default_action": "allow"}}
    own = shop.api.create(template="shop", network_policy=allow_all, auto_lifecycle={})
    cleared = shop.api.call("PATCH", path, dict.fromkeys(defaults))
    assert [cleared[name] for name in defaults] == [None, None]

    heir.wait_for_state("paused")
    assert own.state() == "running"
    for sandbox, action in [(heir, "deny"), (own, "allow")]:
        assert shop.api.get(f"{sandbox.path}/network-policy")["egress"]["default_action"] == action


def test_built_in_templates_can_be_built_and_not_changed(tenant):
    api = tenant.api
    build = api.post("/v1/templates/seed/builds", {}, headers=WAIT)
    assert build["content_hash"] == Template(api, "base").tags()["latest"]
    events = api.stream("GET", f"/v1/templates/base/builds/{build['id']}/logs").rest()
    assert [event.name for event in events] == ["log", "log", "ended"]
    api.refused(403, "DELETE", "/v1/templates/base")
    api.refused(403, "PUT", "/v1/templates/base/tags/mine", {"target": "latest"})
    api.refused(409, "POST", "/v1/templates", {"name": "Code-Runtime"})
    api.refused(409, "POST", "/v1/templates/base/builds", {"dockerfile": "FROM scratch"})


def test_a_log_is_paged_and_resumed(shop):
    path = f"{shop.template.path}/builds/{shop.new['id']}/logs"
    entries = shop.api.list(path, limit=2)
    assert [entry["sequence"] for entry in entries] == list(range(1, len(entries) + 1))
    *rest, ended = shop.api.stream("GET", path, headers={"Last-Event-ID": "1"}).rest()
    assert rest
    assert rest == [entry | {"event_type": "log"} for entry in entries[1:]]
    assert ended == shop.new | {"event_type": "ended"}


def test_canceling_and_deleting_end_builds_under_way(tenant):
    api = tenant.api
    template = Template(api, api.post("/v1/templates", {"name": unique()})["name"])
    assert template.start(run("sleep 1000")).cancel().record["state"] == "canceled"
    orphaned = template.start(run("sleep 1000"))
    template.delete()
    assert api.get(orphaned.path)["state"] == "canceled"
    api.refused(404, "GET", template.path)


def test_an_upload_is_its_organizations_and_a_digest_is_checked(shop, tenant):
    path = f"/v1/template-uploads/sha256:{hashlib.sha256(b'bytes').hexdigest()}"
    tenant.api.refused(400, "PUT", path, content=b"other bytes")
    tenant.api.refused(404, "GET", path)
    tenant.api.call("PUT", path, content=iter([b"by", b"tes"]))
    key = tenant.api.get(path)["key"]
    shop.api.refused(404, "GET", path)
    assert key in shop.api.refused(404, "POST", "/v1/templates/a/builds", {"archive": key}).message


@pytest.mark.parametrize(
    ("status", "name", "body", "cause"),
    [
        (400, "-dash", {"template": "base"}, "name"),
        (400, "a%2Fb", {"template": "base"}, "name"),
        (400, "ok", {"template": "base", "tags": ["a b"]}, "tag"),
        (422, "ok", {}, "exactly one"),
        (422, "ok", {"template": "base", "image": "debian"}, "exactly one"),
        (400, "ok", {"template": "base", "target": "last"}, "only with dockerfile"),
        (400, "ok", {"template": "base", "resources": {"vcpu": 0}}, "vcpu"),
        (400, "ok", {"dockerfile": "FROM scratch\nFLY away"}, "line 2"),
        (400, "ok", {"archive": "../other"}, "key"),
    ],
)
def test_a_bad_build_request_starts_nothing(shop, status, name, body, cause):
    assert cause in shop.api.refused(status, "POST", f"/v1/templates/{name}/builds", body).message
    assert shop.api.list("/v1/templates/ok/builds") == []
    shop.api.refused(404, "GET", f"/v1/templates/ok/builds/{unknown_id('bld')}")
