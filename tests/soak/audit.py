"""Looks at a server whose clients have fallen silent."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families
from support import e2b
from support.sandbox import Sandbox
from support.server import recorded_vmm
from support.settings import MIB, PATIENCE

from soak.content import DISK_FOLDER, MEMORY_FOLDER, digest
from soak.history import Violation
from soak.model import LIVE, RESIDENT, RUNNING_QUOTA

MEMORY_MIB = 512
SPARES = 1  # For the one base snapshot.
ALWAYS = {"disk", "base.json", "console.log", "console.pipe"}
OF_VMMS = {"monitor.sock", "link.sock", "api.sock", "vsock.sock", "firecracker"}
WITH_VM = ALWAYS | OF_VMMS | {"vm.json", "origin"}
FILES_BY_STATE = {"running": WITH_VM, "paused": WITH_VM, "suspended": ALWAYS | {"snapshot"}}


def eventually(find_objections):
    """Some tidying follows an operation's end, and a dead VMM takes a moment to be noticed."""
    deadline = time.monotonic() + PATIENCE
    pause = 0.02
    while objections := find_objections():
        if time.monotonic() > deadline:
            raise Violation(f"after {PATIENCE} s of quiet: {'; '.join(objections)}")
        time.sleep(pause := min(2 * pause, 2))


def gauges_of(server):
    key = {"Authorization": f"Bearer {server.api.token}"}
    lines = server.http.get(f"{server.url}/metrics", headers=key).text.splitlines()
    plain = "\n".join(line for line in lines if "{" not in line)
    samples = [s for family in text_string_to_metric_families(plain) for s in family.samples]
    return {sample.name.removeprefix("sandlot_"): sample.value for sample in samples}


def differences(what, found, expected):
    if found == expected:
        return []
    if isinstance(found, set):
        return [f"{what}: orphaned {sorted(found - expected)}, missing {sorted(expected - found)}"]
    return [f"{what} is {found}, and should be {expected}"]


def names_in(folder):
    try:
        return set(os.listdir(folder))
    except FileNotFoundError:
        return set()


class Audit:
    def __init__(self, server):
        self.server = server
        self.records = {}
        self.snapshots = []
        self.quota_path = f"/admin/api/v1/orgs/{self._organization()}/quota"
        server.api.call("PATCH", self.quota_path, {"running_sandboxes": RUNNING_QUOTA})

    def _organization(self):
        [organization] = self.server.api.list("/admin/api/v1/orgs")
        return organization["id"]

    def objections(self):
        """Reads the records, and says what is stuck or orphaned."""
        if unfinished := gauges_of(self.server)["operations_unfinished"]:
            operations = self.server.api.list("/admin/api/v1/operations")
            stuck = [operation for operation in operations if not operation["completed_at"]]
            return [f"{unfinished:.0f} operations have not ended: {stuck}"]
        self.records = {record["id"]: record for record in self.server.api.list("/v1/sandboxes")}
        self.snapshots = self.server.api.list("/v1/snapshots")
        states = {id: record["state"] for id, record in self.records.items()}
        if stuck := [f"{id} is stuck {state}" for id, state in states.items() if state not in LIVE]:
            return stuck
        resident = [id for id, state in states.items() if state in RESIDENT]
        return [
            *self._about_files(states),
            *self._about_processes(resident),
            *self._about_usage(len(states), len(resident)),
            *self._about_e2b(states),
        ]

    def _about_files(self, states):
        data = self.server.data_dir
        snapshots = {snapshot["id"] for snapshot in self.snapshots}
        folders = names_in(data / "sandboxes")
        # A create can fail before it has made one.
        owners = {id for id, state in states.items() if state != "failed" or id in folders}
        yield from differences("sandboxes/", folders, owners)
        yield from differences("snapshots/", names_in(data / "snapshots"), snapshots)
        for folder in "booting", "drafts":
            yield from differences(f"{folder}/", names_in(data / folder), set())
        for id, state in states.items():
            names = names_in(data / "sandboxes" / id)
            allowed = FILES_BY_STATE.get(state, ALWAYS)
            yield from differences(f"the folder of {id}, {state}", names, names & allowed)

    def _about_processes(self, resident):
        data = self.server.data_dir
        pooled = [data / "pooled" / name for name in names_in(data / "pooled")]
        # A VM that has left its pool leaves a link to its new folder.
        yield from (f"{link} leads nowhere" for link in pooled if not link.exists())
        pooled = [folder for folder in pooled if not folder.is_symlink()]
        if len(pooled) > self.server.config_file.read_text().count("ready = 1"):
            yield f"the pool has too many VMs: {pooled}"
        if len(spares := names_in(data / "spares")) > SPARES:
            yield f"there are too many spare VMMs: {spares}"
        folders = [*pooled, *(data / "sandboxes" / id for id in resident)]
        vmms = {folder.name: recorded_vmm(folder / "vm.json") for folder in folders}
        yield from (f"{name} has no VMM" for name, vmm in vmms.items() if not vmm)
        expected = {vmm.pid for vmm in vmms.values() if vmm}
        yield from differences(
            "processes", {p.pid for p in self.server.other_processes()}, expected
        )

    def _about_usage(self, sandboxes, resident):
        usage = {"sandboxes": sandboxes, "running_sandboxes": resident, "vcpu": resident}
        usage["memory_mib"] = resident * MEMORY_MIB
        yield from differences("quota usage", self.server.api.get(self.quota_path)["usage"], usage)
        if resident > RUNNING_QUOTA:
            yield f"{resident} sandboxes run under a quota of {RUNNING_QUOTA}"
        gauges = gauges_of(self.server)
        promised = (gauges["node_memory_bytes"] - gauges["node_free_memory_bytes"]) / MIB
        yield from differences("the memory promised, in MiB", promised, usage["memory_mib"])
        yield from differences("the count of VMs", gauges["node_vms"], resident)

    def _about_e2b(self, states):
        listed = e2b.control(self.server, "GET", "/v2/sandboxes").json()
        shown = {record["sandboxID"]: record["state"] for record in listed}
        expected = {
            e2b.e2b_id(Sandbox(None, id)): "running" if state == "running" else "paused"
            for id, state in states.items()
        }
        yield from differences("E2B's list", shown, expected)

    def files_of(self, id):
        """The digests of the clients' files: in the guest if it runs, and else on its disk."""
        if self.records[id]["state"] != "running":
            return files_on(self.server.data_dir / "sandboxes" / id / "disk")
        script = f"exec md5sum {DISK_FOLDER}/soak-* {MEMORY_FOLDER}/soak-*"
        lines = Sandbox(self.server.api, id).exec(script)["stdout"].splitlines()
        return {Path(path).name: checksum for checksum, path in map(str.split, lines)}


def files_on(disk):
    """What a boot would find, at a hundredth of its cost."""
    tools = os.environ | {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}

    def run(*command, statuses=(0,)):
        result = subprocess.run(command, env=tools, capture_output=True, text=True)
        if result.returncode not in statuses:
            raise Violation(f"{disk} cannot be read: {result.stdout} {result.stderr}")

    with tempfile.TemporaryDirectory(prefix="sandlot-test-") as scratch:
        copy = f"{scratch}/disk"
        run("cp", "--reflink=auto", disk, copy)
        run("e2fsck", "-p", "-E", "journal_only", copy, statuses=(0, 1))
        run("debugfs", "-R", f"rdump /upper{DISK_FOLDER} {scratch}", copy)
        return {path.name: digest(path.read_bytes()) for path in Path(scratch).glob("*/soak-*")}
