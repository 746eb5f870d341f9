import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.api import WAIT, unique, unknown_id
from support.sandbox import Sandbox
from support.snapshots import fork, try_fork
from support.wait import until


def mapped_memory(server, sandbox):
    """The inode of the file that holds its guest's memory."""
    maps = Path(f"/proc/{server.vmm_of(sandbox).pid}/maps").read_text().splitlines()
    (inode,) = {line.split()[4] for line in maps if re.search("/blobs/|memory", line)}
    return inode


def assert_nothing_is_left(server):
    folders = [server.data_dir / "sandboxes", server.data_dir / "snapshots"]
    until(lambda: not any(list(folder.iterdir()) for folder in folders), "the files to go")
    until(lambda: not server.other_processes(), "every VMM to end")


def test_children_share_memory_and_have_their_own_identity(server, create):
    parent = create(name="parent", env={"WORD": "kept"}, metadata={"n": 1}, idle_timeout="999s")
    parent.start(["sleep", "4321"])
    children = fork(parent, 3)
    script = "pgrep -xf 'sleep 4321'; echo $WORD $SANDLOT_SANDBOX_ID; od -An -N8 -tx8 /dev/urandom"
    answers = [each.sh(script).split() for each in [parent, *children]]
    pids, words, ids, randoms = zip(*answers, strict=True)
    assert (len(set(pids)), set(words), len(set(randoms))) == (1, {"kept"}, 4)
    assert list(ids) == [each.id for each in [parent, *children]]

    record = children[0].record()
    assert record["origin"] == {"type": "fork", "sandbox_id": parent.id, "snapshot_id": None}
    assert (record["name"], record["metadata"], record["idle_timeout"]) == (None, {"n": 1}, "999s")
    assert parent.record()["origin"] is None
    # One child shares the template's memory with its parent, and the others share the snapshot's.
    files = [mapped_memory(server, child) for child in children]
    assert sorted(map(files.count, set(files))) == [1, 2]
    assert files.count(mapped_memory(server, parent)) == 1
    assert parent.api.list("/v1/snapshots") == []


def test_a_terminal_goes_on_and_the_child_has_its_process_but_no_session(api, sandbox):
    command = sandbox.command(["cat"], pty={"cols": 80, "rows": 24})
    with command.websocket() as terminal:
        terminal.input(1, b"before\n")
        terminal.until_output(b"before")
        (child,) = fork(sandbox)
        terminal.input(2, b"after\n")
        terminal.until_output(b"after")
    assert api.list(f"{child.path}/sessions") == []
    assert [each["process_id"] for each in api.list(f"{child.path}/processes")] == [command.id]


def test_a_parent_stays_as_it_was(sandbox):
    sandbox.sh("echo kept >/dev/shm/note")
    for action, state in ("pause", "paused"), ("suspend", "suspended"):
        sandbox.act(action)
        (child,) = fork(sandbox)
        assert (sandbox.state(), child.sh("cat /dev/shm/note")) == (state, "kept")
    sandbox.act("wake")
    assert sandbox.sh("cat /dev/shm/note") == "kept"
    sandbox.act("kill")
    refused = sandbox.attempt("fork")
    assert refused["terminal_error_code"] == "conflict"
    assert "no memory to save" in refused["terminal_error"]["message"]


def test_bad_requests_and_repeats(api, tenant, sandbox):
    path = f"{sandbox.path}:fork"
    for count, status in (0, 400), (101, 400), ("2", 422):
        assert api.refused(status, "POST", path, {"count": count}).details["field"] == "count"
    api.refused(404, "POST", f"/v1/sandboxes/{unknown_id('sbx')}:fork")
    tenant.api.refused(404, "POST", path)
    key = unique()
    first, again = (api.operate("POST", path, key=key) for _ in range(2))
    assert first == again
    assert len(api.list("/v1/sandboxes")) == 2
    assert api.refused(409, "POST", path, {"count": 2}, key=key).code == "idempotency_conflict"


def chain(sandbox, depth):
    """Each generation adds to memory and disk, forks, and is deleted. Returns each fork's time."""
    seconds = []
    for generation in range(depth):
        sandbox.sh(f"echo {generation} | tee -a /dev/shm/line >>line")
        began = time.monotonic()
        (child,) = fork(sandbox)
        seconds.append(time.monotonic() - began)
        sandbox.delete()
        sandbox = child
    sandbox.act("suspend", "wake")
    assert sandbox.sh("cat /dev/shm/line line").split() == [str(n) for n in range(depth)] * 2
    return sandbox, seconds


@pytest.mark.parametrize("depth", [10, pytest.param(50, marks=pytest.mark.long)])
def test_a_chain_needs_no_ancestor_and_does_not_grow(server, sandbox, depth):
    last, seconds = chain(sandbox, depth)
    print("seconds for each fork:", *(f"{each:.2f}" for each in seconds))
    assert 1 <= len(list(server.folder_of(last).glob("origin/memory*"))) <= 8


def test_beyond_capacity_and_racing_deletes(make_server):
    server = make_server("capacity.memory_mib = 1536").start()
    api = server.api
    parent = api.create()
    results = try_fork(parent, 100)
    started = [result["sandbox_id"] for result in results if "sandbox_id" in result]
    codes = [result["error"]["code"] for result in results if "error" in result]
    assert (len(started), codes) == (2, ["capacity_unavailable"] * 98)
    assert {record["id"] for record in api.list("/v1/sandboxes")} == {parent.id, *started}
    assert parent.sh("echo runs") == "runs"
    assert "did not start" in server.cli("fork", parent.id, status=1).stderr
    api.delete_sandboxes()

    for before, action in ([], "fork"), ([], "suspend"), (["suspend"], "wake"):
        racer = api.create()
        if before:
            racer.act(*before)
        with ThreadPoolExecutor() as pool:
            accepted = api.post(f"{racer.path}:{action}")
            deleted = pool.submit(racer.delete)
            # A child is deleted as soon as it shows, which is before it runs.
            while not deleted.done():
                for record in api.list("/v1/sandboxes"):
                    if record["id"] != racer.id:
                        api.send("DELETE", Sandbox(api, record["id"]).path, headers=WAIT)
        assert deleted.result()["state"] == api.finish(accepted)["state"] == "succeeded"
        assert not racer.exists()
        api.delete_sandboxes()
    assert_nothing_is_left(server)
    assert len(fork(api.create(), 2)) == 2
