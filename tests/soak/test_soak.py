"""A short soak, and proof on a real server that its checks can fail."""

import os
import subprocess

import pytest
from support.sandbox import Sandbox
from support.settings import PATIENCE

from soak.content import path_of
from soak.history import Round, Violation
from soak.run import CONFIG, Soak


@pytest.mark.timeout(10 * PATIENCE)
def test_nothing_is_lost_stuck_or_orphaned(make_server):
    soak = Soak(make_server(CONFIG), seed=1)
    call = soak.planner.call
    soak.play(Round([[call("create")]]))
    [id] = soak.ledger.states()
    soak.play(Round([[call("upload", target=id, with_memory=each)] for each in (True, False)]))
    soak.run(faults=12)
    print(soak.summary())
    assert soak.ledger.files_checked > 0


def test_orphans_and_lost_bytes_are_noticed(make_server):
    server = make_server(CONFIG)
    soak = Soak(server, seed=0)
    call = soak.planner.call
    soak.play(Round([[call("create")]]))
    [id] = soak.ledger.states()
    write = call("upload", target=id, with_memory=False)
    soak.play(Round([[write]]))

    (server.data_dir / "snapshots/stray").mkdir()
    with (server.data_dir / "sandboxes" / id / "stray").open("w") as file:
        process = subprocess.Popen(["sleep", "600"], stdout=file)
    objections = "\n".join(soak.audit.objections())
    process.kill()
    process.wait()
    assert "snapshots/: orphaned ['stray']" in objections
    assert f"{id}, running: orphaned ['stray']" in objections
    assert str(process.pid) in objections
    os.remove(file.name)
    os.rmdir(server.data_dir / "snapshots/stray")

    Sandbox(server.api, id).sh(f"echo >>{path_of(write.name)}")
    with pytest.raises(Violation, match=f"suspended, {write.name} has other bytes"):
        soak.play(Round([[call("suspend", target=id)]]))
