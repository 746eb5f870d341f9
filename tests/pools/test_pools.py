"""Warm pools."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from support.server import recorded_vmm
from support.wait import until

POOLS = "/admin/api/v1/warm-pools"
POLICIES = "/admin/api/v1/warm-pool-policies"


def pool_of(server):
    (pool,) = server.api.list(POOLS)
    return pool


def wait_for_ready(server, count):
    until(lambda: pool_of(server)["ready_slots"] == count, f"{count} pooled VMs")


def fill(server, count):
    server.api.call("PUT", POOLS, {"template_name": "base", "target_ready_slots": count})
    wait_for_ready(server, count)


def pooled_vmms(server):
    folders = [path for path in server.data_dir.glob("pooled/*") if not path.is_symlink()]
    return [vmm for folder in folders if (vmm := recorded_vmm(folder / "vm.json"))]


def test_twenty_at_once_against_a_pool_of_five(make_server):
    server = make_server("[capacity]\nmemory_mib = 16384\n").start()
    fill(server, 5)

    def create_and_mark(number):
        sandbox = server.api.create(env={"NUMBER": str(number)})
        return sandbox, sandbox.sh("echo $NUMBER >>/tmp/mark; head -c16 /dev/urandom | base64")

    with ThreadPoolExecutor(20) as threads:
        sandboxes, randoms = zip(*threads.map(create_and_mark, range(20)), strict=True)
    assert len(set(randoms)) == len({server.vmm_of(each).pid for each in sandboxes}) == 20
    for number, sandbox in enumerate(sandboxes):
        assert sandbox.sh("cat /tmp/mark; echo $SANDLOT_SANDBOX_ID") == f"{number}\n{sandbox.id}"
    origins = [sandbox.record()["started_from"] for sandbox in sandboxes]
    assert set(origins) == {"pool", "snapshot"}
    assert origins.count("pool") == pool_of(server)["claimed_slots"] >= 5
    wait_for_ready(server, 5)


def test_serve_keeps_a_pool_by_default_and_leaves_no_vm(make_server):
    server = make_server("# No word of pools.\n").start()
    wait_for_ready(server, 2)
    assert pool_of(server)["source"] == "configuration"
    left = pooled_vmms(server)
    server.crash_and_restart()
    assert not any(vmm in server.other_processes() for vmm in left)

    wait_for_ready(server, 2)
    lost = pooled_vmms(server)[0]
    lost.kill()
    until(lambda: len(set(pooled_vmms(server)) - {lost}) == 2, "the lost VM to be replaced")
    server.stop()
    assert not server.other_processes()
    assert not list(server.data_dir.glob("pooled/*"))


def test_a_pool_yields_its_room_and_takes_it_back(make_server):
    server = make_server("[capacity]\nmemory_mib = 1024\n").start()
    fill(server, 2)
    refused = server.api.attempt(
        "POST", "/v1/sandboxes", {"template": "base", "resources": {"memory_mib": 2048}}
    )
    assert refused["terminal_error_code"] == "capacity_unavailable"
    assert pool_of(server)["ready_slots"] == 2

    sleeper = server.api.create()
    sleeper.act("suspend")
    wait_for_ready(server, 2)
    sleeper.act("wake")
    assert pool_of(server)["ready_slots"] == 1
    until(lambda: "room" in (pool_of(server)["problem"] or ""), "the pool to say why it is short")
    sleeper.delete()
    wait_for_ready(server, 2)


def test_a_policy_follows_demand_and_is_stored(make_server):
    server = make_server().start()
    made = server.cli_json("admin", "pool", "set", "seed", "--min", 1, "--max", 3)
    assert [pool["id"] for pool in server.api.list(POLICIES)] == [made["id"]]
    wait_for_ready(server, 1)
    for _ in range(4):
        server.api.create().delete()
    wait_for_ready(server, 3)

    policy = {"template_name": "base", "min_ready_slots": 1, "max_ready_slots": 2}
    assert server.api.call("PUT", POLICIES, policy)["ready_slots"] == 2
    server.restart()
    wait_for_ready(server, 1)
    assert "1 (1-2)" in server.cli("admin", "pool", "ls").stdout
    assert not server.api.call("DELETE", f"{POOLS}/{made['id']}")["enabled"]
    assert "disabled" in server.cli("admin", "pool", "disable", made["id"]).stdout
    until(lambda: not pooled_vmms(server), "the pool's VMs to end")


def test_e2b_draws_from_the_pool_too(make_server):
    server = make_server('[[pools]]\ntemplate = "base"\nready = 1\n').start()
    wait_for_ready(server, 1)
    created = server.http.post(
        f"{server.url}/sandboxes",
        json={"templateID": "base"},
        headers={"X-API-KEY": server.env["E2B_API_KEY"]},
    )
    assert created.status_code == 201
    assert [record["started_from"] for record in server.api.list("/v1/sandboxes")] == ["pool"]


@pytest.mark.parametrize(
    ("status", "path", "body", "named"),
    [
        (404, POOLS, {"template_name": "absent", "target_ready_slots": 1}, "absent"),
        (400, POOLS, {"template_name": "base", "target_ready_slots": -1}, "target_ready_slots"),
        (
            400,
            POLICIES,
            {"template_name": "base", "min_ready_slots": 2, "max_ready_slots": 1},
            "max_ready_slots",
        ),
    ],
)
def test_a_bad_pool_is_refused(api, status, path, body, named):
    assert named in api.refused(status, "PUT", path, body).message


def test_only_an_operator_sees_the_pools(tenant):
    tenant.api.refused(403, "GET", POOLS)


def test_a_sandbox_from_the_pool_is_like_any_other(make_server):
    server = make_server().start()
    fill(server, 2)
    suspended, adopted = server.api.create(), server.api.create()
    fill(server, 0)
    for sandbox in (suspended, adopted):
        assert sandbox.record()["started_from"] == "pool"
        sandbox.start(["sleep", "600"])
    suspended.act("pause", "resume", "suspend")
    server.crash_and_restart()
    adopted.act("suspend")
    for sandbox in (suspended, adopted):
        sandbox.act("wake")
        assert sandbox.is_running("sleep 600")
        sandbox.delete()
    server.restart()
    assert not server.other_processes()
    assert not list(server.data_dir.glob("pooled/*"))
