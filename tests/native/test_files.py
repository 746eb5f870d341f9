"""The file verbs and change tracking."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from support.api import unique
from support.files import AWKWARD_NAMES, Files, encoded, member, noise, tar_of
from support.settings import MIB


def test_stat_describes_each_kind_of_entry(shared, files, folder):
    shared.sh(
        "printf 12345 >f; chmod 640 f; touch -d @1000000000 f; ln f twin; ln -s f l; mkfifo p",
        cwd=folder,
    )
    uid, gid = map(int, shared.sh("id -u; id -g").split())
    assert files.stat(f"{folder}/./x/../f") == {
        **{"path": f"{folder}/f", "name": "f", "file_type": "file", "size_bytes": 5, "mode": 0o640},
        **{"owner_uid": uid, "owner_gid": gid, "symlink_target": None, "link_count": 2},
        "modified_at": (modified := files.stat(f"{folder}/twin")["modified_at"]),
    }
    assert datetime.fromisoformat(modified).timestamp() == 1_000_000_000
    link = files.stat(f"{folder}/l")
    assert (link["file_type"], link["symlink_target"]) == ("symlink", "f")
    assert files.stat(f"{folder}/p")["file_type"] == "other"
    assert files.stat(folder.removeprefix("/home/user/"))["file_type"] == "directory"
    assert files.call("stat", path="~", user="root")["entry"]["path"] == "/root"
    assert "FIFO" in files.call("read", 400, path=f"{folder}/p", length=1).message


def test_list_goes_as_deep_as_asked(shared, files, folder):
    shared.sh("mkdir -p a/b/c; touch z; ln -s a link", cwd=folder)

    def listed(**fields):
        answer = files.call("list", path=folder, **fields)
        assert not answer["truncated"]
        return [entry["path"].removeprefix(f"{folder}/") for entry in answer["entries"]]

    assert listed() == ["a", "link", "z"]
    assert listed(depth=2) == ["a", "a/b", "link", "z"]
    files.call("list", 400, path=f"{folder}/z")


def test_a_long_list_says_that_it_stops_early_even_after_a_busy_time(sandbox):
    files = Files(sandbox)
    # All of the agent's threads start, and their stacks count as its memory.
    files.put("many", tar_of(*(member(str(n)) for n in range(100))), "archive")
    sandbox.sh(["perl", "-e", 'open F, ">0"; link 0, $_ for 1..10000'], cwd="/dev/shm")
    listed = files.call("list", path="/dev/shm")
    assert (len(listed["entries"]), listed["truncated"]) == (10000, True)


def test_write_and_read_with_awkward_names(shared, files, folder):
    for name in AWKWARD_NAMES:
        path, data = f"{folder}/{name}", noise(300)
        assert files.write(path, data) == {"bytes_written": 300}
        assert files.call("read", path=path, length=1000) == data == files.read(path)
        assert files.call("read", path=path, offset=100, length=50) == data[100:150]
        assert files.call("read", path=path, offset=400, length=50) == b""
    names = shared.exec(["find", folder, "-type", "f", "-printf", "%f/"])["stdout"]
    assert set(names.split("/")[:-1]) == set(AWKWARD_NAMES)
    assert {e["name"] for e in files.call("list", path=folder)["entries"]} == set(AWKWARD_NAMES)


def test_write_appends_empties_and_makes_parents_when_asked(files, folder):
    path = f"{folder}/a/b/log"
    assert files.write(path, b"one", status=404).details == {"resource": "path"}
    files.write(path, b"one", parents=True)
    files.write(path, b"two", append=True)
    assert files.read(path) == b"onetwo"
    assert files.write(path, b"") == {"bytes_written": 0}
    assert files.read(path) == b""
    assert b"MemTotal" in files.call("read", path="/proc/meminfo", length=MIB)


def test_the_size_limits_are_reached_and_not_passed(files, folder):
    path, data = f"{folder}/f", noise(16 * MIB)
    files.write(path, data)
    assert files.write(path, data + b"!", status=413).code == "invalid_request"
    assert files.call("read", path=path, length=16 * MIB) == data
    assert files.call("read", 400, path=path, length=16 * MIB + 1).details["field"] == "length"
    entries = [{"path": f"{folder}/{n}", "data_base64": encoded(data[:MIB])} for n in range(3)]
    files.call("write_batch", 413, entries=[*entries, {"path": path, "data_base64": "AA=="}])
    assert files.names_in(folder) == ["f"]
    assert files.call("write_batch", entries=entries) == {"files_written": 3}


def test_mkdir_rename_and_remove(files, folder):
    files.call("mkdir", 404, path=f"{folder}/a/b", parents=False)
    for _ in range(2):
        assert files.call("mkdir", path=f"{folder}/a/b") == {"ok": True}
    files.write(f"{folder}/a/b/f", b"kept")
    files.call("mkdir", 400, path=f"{folder}/a/b/f")
    files.call("rename", old_path=f"{folder}/a", new_path=f"{folder}/c")
    assert files.read(f"{folder}/c/b/f") == b"kept"
    files.call("rename", 404, old_path=f"{folder}/a", new_path=f"{folder}/d")
    files.call("remove", 409, path=f"{folder}/c")
    for _ in range(2):
        assert files.call("remove", path=f"{folder}/c", recursive=True) == {"ok": True}
    assert files.names_in(folder) == []


def test_a_users_own_permissions_apply(shared, files, folder):
    shared.sh("mkdir -m 700 closed; echo secret >closed/f", cwd=folder, user="root")
    path = f"{folder}/closed/f"
    for verb in "stat", "mkdir", "remove":
        files.call(verb, 403, path=path)
    files.call("list", 403, path=f"{folder}/closed")
    files.call("read", 403, path=path, length=1)
    files.call("rename", 403, old_path=path, new_path=f"{folder}/mine")
    files.write(path, b"", status=403)
    files.write("/etc/passwd", b"", status=403)
    for route in "files", "archive":
        files.get(path, route, 403)
    files.put(path, b"", status=403)
    assert files.call("read", path=path, length=9, user="root") == b"secret\n"
    files.write(f"{folder}/roots", b"", user="root")
    assert files.stat(f"{folder}/roots")["owner_uid"] == 0
    assert files.call("stat", 400, path="/", user="nobody-here").details["field"] == "user"


@pytest.mark.parametrize(
    ("verb", "body", "status", "field"),
    [
        ("stat", {}, 422, "path"),
        ("stat", {"path": ""}, 400, "path"),
        ("stat", {"path": "a\0b"}, 400, "path"),
        ("stat", {"path": "a/" * 2048}, 400, "path"),
        ("list", {"path": "/", "depth": 0}, 400, "depth"),
        ("read", {"path": "f"}, 422, "length"),
        ("read", {"path": "f", "length": 1, "offset": -1}, 400, "offset"),
        ("write", {"path": "f", "data_base64": "not base64!"}, 400, "data_base64"),
        ("write", {"path": "f", "data_base64": "", "append": "yes"}, 422, "append"),
        ("write_batch", {"entries": [{"path": "f"}]}, 422, "entries.data_base64"),
        ("rename", {"old_path": "f"}, 422, "new_path"),
        ("changes_enable", {"roots": "/tmp"}, 422, "roots"),
        ("modified", {}, 400, None),
        ("modified", {"window_seconds": 1, "cursor": "1"}, 400, None),
        ("modified", {"since": "yesterday"}, 400, "since"),
        ("modified", {"cursor": "x"}, 400, "cursor"),
    ],
)
def test_a_bad_body_names_its_field(files, verb, body, status, field):
    assert files.call(verb, status, **body).details.get("field") == field


@pytest.fixture(scope="session")
def early_append(shared):
    """A function that repeats an append, and the time of the first one."""
    files, name = Files(shared), unique()

    def append(data=b"x", **options):
        files.write(name, data, append=True, key=name, **options)
        return files.read(name)

    append()
    return append, time.monotonic()


@pytest.mark.first
def test_a_result_is_replayed_at_first(early_append):
    assert early_append[0]() == b"x"


@pytest.mark.last
def test_after_a_minute_a_repeat_runs_again_and_the_key_is_still_taken(early_append):
    append, began = early_append
    time.sleep(max(0, began + 61 - time.monotonic()))
    assert append(b"other", status=409) == b"x"
    assert append() == b"xx"


def test_repeats_of_an_append_or_a_rename_take_effect_once(files, folder):
    path, data, key = f"{folder}/log", noise(MIB), unique()
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: files.write(path, data, append=True, key=key), range(12)))
    assert answers == [{"bytes_written": MIB}] * 12
    assert files.read(path) == data
    other = files.write(path, b"other", append=True, key=key, status=409)
    assert other.code == "idempotency_conflict"
    for _ in range(2):
        files.call("rename", key=key, old_path=path, new_path=f"{folder}/moved")
        files.write(path, b"new")
    assert files.read(f"{folder}/moved") == data


def test_a_repeated_batch_goes_on_from_its_failure(files, folder):
    log, key = f"{folder}/log", unique()
    paths = log, f"{folder}/missing/f", log
    entries = [{"path": path, "data_base64": encoded(b"x"), "append": True} for path in paths]
    assert "missing/f" in files.call("write_batch", 404, key, entries=entries).message
    files.call("mkdir", path=f"{folder}/missing")
    for _ in range(2):
        assert files.call("write_batch", key=key, entries=entries) == {"files_written": 3}
    assert files.read(log) == b"xx"


def test_a_repeated_mkdir_or_remove_runs_again(files, folder):
    key = unique()
    for _ in range(2):
        files.call("mkdir", key=key, path=f"{folder}/a")
        assert files.names_in(folder) == ["a"]
        files.call("remove", key=key, path=f"{folder}/a")
        assert files.names_in(folder) == []
    assert files.call("mkdir", 409, key, path=f"{folder}/b").code == "idempotency_conflict"


def test_a_key_without_a_user_reads_and_wakes_nothing(tenant):
    sandbox = tenant.api.create(idle_timeout="1h")
    Files(sandbox).write("f", b"data")
    reader = Files(sandbox, tenant.issue_key())
    assert reader.stat("f")["size_bytes"] == 4
    assert reader.call("read", path="f", length=9) == b"data" == reader.read("f")
    assert reader.call("list", path="~")["entries"]
    assert b"data" in reader.read("~", route="archive")
    sandbox.act("suspend")
    assert reader.get("f", status=409).details["reason"] == "sandbox_not_running"
    assert Files(sandbox).read("f") == b"data"


def test_change_tracking(shared, files, folder):
    def changed(**query):
        answer = files.call("modified", **query)
        assert not answer["overflowed"]
        found = {f["path"].removeprefix(f"{folder}/"): f["kinds"] for f in answer["files"]}
        return found, answer["cursor"]

    shared.sh("touch old gone; mkdir node_modules", cwd=folder)
    state = files.call("changes_enable", roots=[folder], exclude_globs=["*.log"])
    assert state["monitoring_enabled"]
    shared.sh("echo >new; echo >>old; rm gone; echo >a.log; echo >node_modules/x", cwd=folder)
    found, cursor = changed(window_seconds=600)
    assert found == {"new": ["created", "modified"], "old": ["modified"], "gone": ["removed"]}
    assert changed(since=state["observed_since"])[0] == found
    assert changed(since=datetime(2999, 1, 1, tzinfo=UTC).isoformat())[0] == {}
    shared.sh("chmod 600 old; mv new newer", cwd=folder)
    later, cursor = changed(cursor=cursor)
    assert later == {"old": ["chmod"], "new": ["renamed"], "newer": ["created"]}
    assert changed(cursor=cursor)[0] == {}

    files.call("changes_enable", include_globs=["*.py"], use_default_excludes=False)
    for name in "node_modules/a.py", "a.txt":
        files.write(f"{folder}/{name}", b"")
    assert set(changed(window_seconds=600)[0]) == {"node_modules/a.py"}
    files.call("changes_enable", 404, roots=[f"{folder}/missing"])
    assert files.call("changes_disable") == {"monitoring_enabled": False, "observed_since": None}
    answer = files.call("modified", window_seconds=600)
    assert (answer["monitoring_enabled"], answer["files"]) == (False, [])
