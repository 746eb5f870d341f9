"""Builds that fail, are cancelled, or lose their server."""

import pytest
from support.api import unique
from support.builds import Build, Link, upload

ENDLESS = "FROM base\nRUN echo begun; sleep 600"


def assert_nothing_left(server, *builds):
    assert server.other_processes() == set()
    assert list((server.visible_data_dir / "booting").iterdir()) == []
    for build in builds:
        response = server.api.send("GET", f"/v1/templates/{build.name}")
        assert response.status_code == 404 or response.json()["variants"] == []


def test_a_failing_step_is_named_with_its_output_and_the_release_stays(api, create):
    good = Build(api, "FROM base\nENV VERSION=1").succeeded()
    noisy = r"RUN yes $(printf %04000d 0) | head -3000; printf '\033[31mno \377 luck\n' >&2; exit 3"
    bad = Build(api, f"FROM base\nENV VERSION=2\n{noisy}\nRUN true", name=good.name).failed()

    assert bad.record["failed_step"] == "2"
    reason, *output = bad.record["error"].splitlines()
    assert reason.startswith("step 2, RUN yes") and reason.endswith("it exited with status 3")
    assert "no \ufffd luck" in output and len(output) == 20
    lines = bad.lines()
    assert 2000 < len(lines) < 2200
    assert "further output is left out" in lines[-2] and lines[-1] == reason
    assert create(template=good.name).sh("echo $VERSION") == "1"


@pytest.mark.parametrize(
    ("step", "context", "message"),
    [
        ("COPY absent /", {"a": "a"}, "is not among the build's files"),
        ("COPY ../../etc/passwd /", {"a": "a"}, "is not among the build's files"),
        ("COPY out/passwd /", {"out": Link("/etc")}, "is not among the build's files"),
        ("COPY . /", {"../a": "a"}, "leads out of it"),
        ("COPY . /", {"out": Link("/tmp"), "out/a": "a"}, "lies behind a link"),
        ("COPY . /", {"a": Link("/etc/passwd", hard=True)}, "no file of the archive"),
        ("COPY . /", b"not a tar, though long enough" * 50, "not a tar"),
        ("COPY --chown=stranger a /", {"a": "a"}, "no user named"),
    ],
    ids=["absent", "above", "behind-link", "dots", "through-link", "hard-link", "no-tar", "owner"],
)
def test_a_bad_copy_says_why(api, step, context, message):
    build = Build(api, f"FROM base\n{step}", context).failed()
    assert build.record["failed_step"] == "1"
    assert message in build.record["error"]


def test_too_many_steps_are_refused(api):
    body = {"dockerfile": "FROM base\n" + "RUN true\n" * 1001}
    assert "1000" in api.refused(400, "POST", f"/v1/templates/{unique()}/builds", body).message


def test_cancelled_and_crashed_builds_leave_nothing(make_server):
    server = make_server("[builds]\nconcurrent = 1\n").start()
    api = server.api
    running = Build(api, ENDLESS).wait_for_line("begun")
    queued = Build(api, ENDLESS).wait_for_line("Waiting for other builds to end")
    starting = Build(
        api, template="base", start_command="echo up; sleep 600", ready_command="false"
    )
    assert len(server.other_processes()) == 1
    assert queued.cancel().record["state"] == "canceled"
    assert queued.boots() == 0
    assert running.cancel().record["state"] == "canceled"
    assert starting.wait_for_line("up").cancel().record["state"] == "canceled"
    assert_nothing_left(server, running, queued, starting)

    crashed = Build(api, ENDLESS).wait_for_line("begun")
    server.crash_and_restart()
    crashed.failed()
    assert_nothing_left(server, crashed)
    assert "begun" in running.lines()

    interrupted = Build(api, ENDLESS).wait_for_line("Starting a VM")
    server.stop()
    assert server.other_processes() == set()
    server.start()
    assert "the server stopped" in interrupted.failed().record["error"]


def test_builds_are_held_to_their_time_their_uploads_and_the_nodes_memory(make_server):
    server = make_server(
        '[builds]\ntimeout = "1s"\nuploads_mib = 1\n[capacity]\nmemory_mib = 1024\n'
    ).start()
    slow = Build(server.api, ENDLESS).failed()
    assert "more than its limit of 1 s" in slow.record["error"]
    assert_nothing_left(server, slow)
    upload(server.api, bytes(700_000))
    too_much = server.api.refused(429, "PUT", "/v1/template-uploads/more", content=bytes(400_000))
    assert "may take 1 MiB" in too_much.message
    server.api.refused(404, "GET", "/v1/template-uploads/more")
    server.api.create()
    assert (
        "512 of the host's 1024 MiB are left" in Build(server.api, ENDLESS).failed().record["error"]
    )
