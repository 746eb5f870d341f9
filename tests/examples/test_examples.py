"""The programs of examples/, run as their README says."""

import subprocess
import sys

import pytest
from support import e2b
from support.settings import PATIENCE, REPO
from support.web import Way


@pytest.fixture
def start(server, tmp_path):
    started = []

    def start_example(path):
        pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        command = [sys.executable, "-u", REPO / "examples" / path]
        started.append(
            subprocess.Popen(command, cwd=tmp_path, env=e2b.variables(server), text=True, **pipes)
        )
        return started[-1]

    yield start_example
    for process in started:
        process.kill()
        process.wait()


def output_of(process):
    stdout, _ = process.communicate("\n")
    assert process.returncode == 0
    return stdout.splitlines()


def sandbox_ids(api):
    return {record["id"] for record in api.list("/v1/sandboxes")}


@pytest.mark.timeout(16 * PATIENCE)
def test_data_analysis(start, tmp_path):
    lines = output_of(start("data-analysis/analyse.py"))
    totals = [line.split() for line in lines[:3]]
    assert totals == [["coffee", "5355.00"], ["tea", "2550.00"], ["lemonade", "1900.00"]]
    assert "Revenue by month" in lines[3]
    assert (tmp_path / "revenue.png").read_bytes().startswith(b"\x89PNG")


def test_try_three_fixes(start, server, api):
    before = sandbox_ids(api)
    lines = output_of(start("try-three-fixes/agent.py"))
    assert [line.split(":")[0] for line in lines[:4]] == ["Before", "fails", "passes", "fails"]
    (kept,) = sandbox_ids(api) - before
    reference = lines[-1].split()[-1]
    assert (
        "ordered[~middle]" in server.cli("exec", reference, "--", "cat", "project/stats.py").stdout
    )
    assert server.cli("rm", reference).stdout == f"{kept}\n"


def test_web_preview(start, server, api):
    before = sandbox_ids(api)
    example = start("web-preview/preview.py")
    preview = Way(server, example.stdout.readline().strip().removeprefix("Open http://"))
    for visit in 1, 2:
        assert f"This is visit {visit}," in preview.get().text
    output_of(example)
    assert sandbox_ids(api) <= before
