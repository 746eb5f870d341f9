"""Creating, reading, listing, changing and deleting sandboxes."""

import pytest
from support import settings
from support.api import unique
from support.sandbox import Sandbox
from support.settings import MIB
from support.tenant import Tenant

AWKWARD = "naïve \"q\" 'q' $(id) %s %00 & = ; \\ 日本"


def test_the_record_has_the_defaults_and_says_what_really_runs(shared):
    record = shared.record()
    expected = {
        "state": "running",
        "failure_code": None,
        "template": "base",
        "resources": {"vcpu": None, "memory_mib": None, "disk_mib": None},
        "effective_resources": {"vcpu": 1, "memory_mib": 512, "disk_mib": 4096},
        "metadata": {},
        "vmm": settings.VMM,
        "runtime": settings.VMM,
        "isolation": settings.ISOLATION,
        "started_from": "snapshot",
        "idle_timeout": "21600s",
        "idle_action": "suspend",
    }
    assert {field: record[field] for field in expected} == expected
    statuses = {c["condition_type"]: c["status"] for c in record["conditions"]}
    assert statuses == {"ready": "true", "network_ready": "true"}


def test_what_a_create_says_is_kept(create):
    metadata = {AWKWARD: AWKWARD, "count": 2**63 - 1, "flag": True}
    env = {"GREETING": AWKWARD, "SHADOWED": "sandbox"}
    sandbox = create(name=AWKWARD, metadata=metadata, env=env, runtime="fc", unknown_field=1)
    record = sandbox.record()
    assert (record["name"], record["metadata"]) == (AWKWARD, metadata)
    assert record["runtime"] == settings.VMM
    printed = sandbox.sh(["printenv", "GREETING", "SHADOWED"], env={"SHADOWED": "command"})
    assert printed.splitlines() == [AWKWARD, "command"]
    sandbox.act("stop", "start")
    assert sandbox.sh(["printenv", "GREETING"]) == AWKWARD


def test_every_way_to_name_the_base_template(create, shared):
    digest = shared.record()["template_digest"]
    for reference in ["seed:latest", "base:default", f"base@{digest[:19]}"]:
        record = create(template=reference).record()
        assert (record["template"], record["template_digest"]) == (reference, digest)


def test_resources_size_the_guest_and_a_full_disk_is_the_guests_own_affair(create):
    resources = {"vcpu": 2, "memory_mib": 768, "disk_mib": 64}
    sandbox = create(resources=resources)
    record = sandbox.record()
    assert record["resources"] == record["effective_resources"] == resources
    assert sandbox.sh("nproc") == "2"
    assert 640 < int(sandbox.sh("awk '/MemTotal/ {print $2}' /proc/meminfo")) / 1024 <= 768
    assert "No space left" in sandbox.exec("dd if=/dev/zero of=big bs=1M count=80")["stderr"]
    assert 32 * MIB < int(sandbox.sh("stat -c %s big && rm big")) <= 64 * MIB


def test_admission_counts_the_sandboxes_that_hold_memory(make_server):
    api = make_server("[capacity]\nmemory_mib = 1000\n").start().api
    first = api.create()
    refused = api.attempt("POST", "/v1/sandboxes", {"template": "base"})
    assert refused["terminal_error_code"] == "capacity_unavailable"
    first.act("suspend")
    second = api.create()
    assert first.attempt("wake")["terminal_error_code"] == "capacity_unavailable"
    assert first.state() == "suspended"
    second.delete()
    first.act("wake")


def test_patch_replaces_the_metadata(api, create):
    sandbox = create(metadata={"old": 1})
    operation = api.operate("PATCH", sandbox.path, {"metadata": {"new": "yes"}})
    assert operation["kind"] == "update_sandbox"
    api.operate("PATCH", sandbox.path, {})
    refusal = api.refused(400, "PATCH", sandbox.path, {"metadata": {"a": "x" * 1025}})
    assert refusal.details["field"] == "metadata"
    assert sandbox.record()["metadata"] == {"new": "yes"}


def test_a_deleted_sandbox_is_gone_but_its_operations_stay(server, api, sandbox):
    operation = sandbox.delete()
    assert operation["result"]["state"] == "deleted"
    assert api.get(f"/v1/operations/{operation['id']}") == operation
    api.refused(404, "GET", sandbox.path)
    api.refused(404, "POST", f"{sandbox.path}:wake")
    api.refused(404, "POST", f"{sandbox.path}/commands", {"command": ["true"]})
    assert sandbox.id not in [record["id"] for record in api.list("/v1/sandboxes")]
    assert not server.folder_of(sandbox).exists()


def test_a_sandbox_can_be_used_or_deleted_while_it_is_created(server, api):
    def begin_create():
        return Sandbox(api, api.post("/v1/sandboxes", {"template": "base"})["sandbox_id"])

    used = begin_create()
    assert used.sh("echo early") == "early"
    used.delete()
    dropped = begin_create()
    dropped.delete()
    assert not dropped.exists()
    assert not server.folder_of(dropped).exists()


def test_stats_follow_the_guest(api, sandbox):
    before = api.get(f"{sandbox.path}/stats")
    sandbox.sh(
        "head -c 32M /dev/zero >/dev/shm/ballast; for i in 1 2 3; do sleep 99 >&- 2>&- & done"
    )
    after = api.get(f"{sandbox.path}/stats")
    assert (after["sandbox_id"], after["cpu_max"]) == (sandbox.id, "100000 100000")
    assert after["cpu_usage_usec"] > before["cpu_usage_usec"]
    assert after["pids_current"] > before["pids_current"]
    assert before["memory_current"] + 16 * MIB < after["memory_current"]
    assert after["memory_current"] < after["memory_max"] <= 512 * MIB


class TestListing:
    @pytest.fixture(scope="class")
    @staticmethod
    def fleet(server):
        """Three sandboxes, oldest first, in an organization of their own."""
        api = Tenant(server).api
        yield [
            api.create(name="one", metadata={"team": "red", "rank": 1}),
            api.create(name="two", metadata={"team": "red", "hot": True}, template="seed"),
            api.create(name=AWKWARD, metadata={"team": "blue", "a.b'\"": AWKWARD}),
        ]
        api.delete_sandboxes()

    def test_pages_come_newest_first(self, fleet):
        pages = list(fleet[0].api.pages("/v1/sandboxes", limit=2))
        ids = [[record["id"] for record in page] for page in pages]
        assert ids == [[fleet[2].id, fleet[1].id], [fleet[0].id]]

    def test_a_cursor_outlives_changes_to_the_list(self, fleet):
        api = fleet[0].api
        newest = api.create()
        cursor = api.get("/v1/sandboxes", limit=1)["next_cursor"]
        newest.delete()
        rest = api.get("/v1/sandboxes", cursor=cursor)["data"]
        assert [record["id"] for record in rest] == [sandbox.id for sandbox in reversed(fleet)]

    def test_limits(self, fleet):
        api = fleet[0].api
        for limit in 0, 65535:
            assert len(api.get("/v1/sandboxes", limit=limit)["data"]) == 3
        for limit in -1, 65536, "many":
            refusal = api.refused(400, "GET", "/v1/sandboxes", params={"limit": limit})
            assert "limit" in refusal.message

    def test_a_cursor_belongs_to_one_organization_and_collection(self, api, fleet):
        own = fleet[0].api
        cursor = own.get("/v1/sandboxes", limit=1)["next_cursor"]
        forged = cursor[:6] + ("B" if cursor[6] == "A" else "A") + cursor[7:]
        api.refused(400, "GET", "/v1/sandboxes", params={"cursor": cursor})
        own.refused(400, "GET", f"{fleet[0].path}/sessions", params={"cursor": cursor})
        for bad in forged, "pc1_a.b", "nonsense":
            refusal = own.refused(400, "GET", "/v1/sandboxes", params={"cursor": bad})
            assert "cursor" in refusal.message

    @pytest.mark.parametrize(
        ("filters", "expected"),
        [
            ({"state": "paused"}, [1]),
            ({"state": "running,paused"}, [2, 1, 0]),
            ({"state": "stopped"}, []),
            ({"template": "base"}, [2, 1, 0]),
            ({"template": unique()}, []),
            ({"name": "one"}, [0]),
            ({"name": AWKWARD}, [2]),
            ({"name": "%"}, []),
            ({"metadata.team": "red"}, [1, 0]),
            ({"metadata.team": "red", "state": "running"}, [0]),
            ({"metadata.team": "red", "metadata.hot": "true"}, [1]),
            ({"metadata.rank": "1"}, [0]),
            ({"metadata.a.b'\"": AWKWARD}, [2]),
        ],
    )
    def test_filters_hold_across_pages(self, fleet, filters, expected):
        fleet[1].act("pause")
        found = fleet[0].api.list("/v1/sandboxes", limit=1, **filters)
        assert [record["id"] for record in found] == [fleet[index].id for index in expected]

    def test_an_unknown_state_is_refused(self, api):
        refusal = api.refused(400, "GET", "/v1/sandboxes", params={"state": "asleep"})
        assert "asleep" in refusal.message
