"""The benchmark runs and reports in full. No test here judges a time."""

import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from support import settings
from support.settings import PATIENCE

# snapshot_size boots a VM of 4 GiB, so it is among the long tests.
QUICK = "create pooled exec burst fork wake snapshot_pause stream memory loaded idle open_streams"
ENVD = os.environ.get("SANDLOT_TEST_ENVD")


@pytest.fixture
def idle(make_server):
    return make_server()


def bench(idle, cases, *options, status=0):
    chosen = [word for case in cases.split() for word in ("--only", case)]
    arguments = ["bench", *idle.flags, *chosen, "--rounds", 1, "--scale", 5, *options]
    result = idle.cli(*arguments, status=status, patience=10 * PATIENCE)
    assert not idle.other_processes()
    return result


def chart(path):
    command = [sys.executable, settings.REPO / "bench/chart.py", path]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def assert_consistent(report):
    assert report["ratios"].keys() == report["cases"].keys()
    for key, case in report["cases"].items():
        measured, baseline = case["measured"], case["baseline"]
        for spread in measured, baseline:
            assert 0 < spread["p50"] <= spread["p95"] <= spread["p99"], key
        assert report["ratios"][key] == pytest.approx(measured["p50"] / baseline["p50"])
        assert case["added"] == pytest.approx(measured["p50"] - baseline["p50"], abs=1e-6)


def test_a_scaled_run_reports_each_case_and_can_be_drawn(idle, tmp_path):
    printed = bench(idle, QUICK, "--json").stdout
    report = json.loads(printed)
    assert (report["vmm"], report["isolation"]) == (settings.VMM, settings.ISOLATION)
    assert report["hardware"]["cpus"] > 0
    assert report["scale_percent"] == 5
    assert report["ratios"].keys() == {*QUICK.split(), "pool_to_snapshot", "fork_pause"} - {"idle"}
    assert_consistent(report)
    assert "2 running and 50 suspended" in report["cases"]["loaded"]["title"]
    assert report["figures"]["idle_memory"]["value"] > 0
    assert {"idle_cpu", "idle_wakeups", "open_stream_memory"} <= report["figures"].keys()

    (tmp_path / "report.json").write_text(printed)
    words = list(ElementTree.fromstring(chart(tmp_path / "report.json").stdout).itertext())
    assert {*QUICK.split()} - {"idle", "open_streams"} <= {*words}
    assert any("scaled to 5%" in each for each in words)


def test_the_table_says_that_it_is_scaled_and_create_still_weighs_memory(idle):
    heading, table, *_ = bench(idle, "create").stdout.split("\n\n")
    assert f"isolation {settings.ISOLATION}" in heading
    assert "Scaled to 5%" in heading
    assert [line.split()[0] for line in table.splitlines()] == ["KEY", "create", "memory"]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [(["--scale", "101"], "from 1 to 100"), (["--envd", "/no/such/envd"], "is not a file")],
)
def test_a_bad_option_is_refused_before_anything_is_measured(idle, options, complaint):
    stderr = idle.cli("bench", *idle.flags, *options, status=1).stderr
    assert complaint in stderr
    assert "measuring" not in stderr


def test_a_program_that_is_not_envd_is_named(idle):
    stderr = bench(idle, "envd", "--envd", "/bin/false", status=1).stderr
    assert "/bin/false did not come up as envd" in stderr


def test_the_chart_refuses_other_json(tmp_path):
    (tmp_path / "other.json").write_text("{}")
    result = chart(tmp_path / "other.json")
    assert (result.returncode, result.stdout) == (1, "")
    assert "sandlot bench --json" in result.stderr


@pytest.mark.long
def test_snapshots_of_two_sizes_are_compared(idle):
    report = json.loads(bench(idle, "snapshot_size", "--json").stdout)
    assert list(report["ratios"]) == ["snapshot_size"]
    assert_consistent(report)


@pytest.mark.long
@pytest.mark.skipif(not ENVD, reason="SANDLOT_TEST_ENVD does not name a binary of E2B's envd")
def test_envd_answers_the_same_calls(idle):
    report = json.loads(bench(idle, "envd", "--envd", ENVD, "--json").stdout)
    calls = "command writes stream upload download memory memory_after"
    assert report["ratios"].keys() == {f"envd_{call}" for call in calls.split()}
    assert "port proxy" in report["cases"]["envd_command"]["note"]
    assert_consistent(report)
