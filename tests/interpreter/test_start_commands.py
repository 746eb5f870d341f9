"""Start and ready commands, which run before a template's base snapshot is taken."""

import shutil
from pathlib import Path

import pytest
from support.builds import Build
from support.settings import PATIENCE
from support.wait import until


def test_a_server_is_up_in_a_new_sandbox_of_any_shape(api, create):
    # More output than the agent keeps, and from a process whose shell has ended.
    chatter = "while :; do head -c 100000 /dev/zero; date +%s%N >/tmp/beat; sleep 0.2; done"
    build = Build(
        api,
        "FROM base\nENV GREETING=hello PATH=/opt/own:$PATH",
        start_command=f'echo "$GREETING from $(whoami)"; echo $PATH >/tmp/path; ({chatter}) >&2 &',
        ready_command="test -s /tmp/beat",
    ).succeeded()
    assert "hello from user" in build.lines()
    for resources in [{}, {"resources": {"memory_mib": 640}}]:
        sandbox = create(template=build.name, **resources)
        assert sandbox.sh("cat /tmp/path").startswith("/opt/own:")
        beat = sandbox.sh("cat /tmp/beat")
        until(lambda s=sandbox, b=beat: s.sh("cat /tmp/beat") not in ("", b), "another beat")


def test_a_failing_start_command_shows_its_output_at_once(api):
    build = Build(
        api, template="base", start_command="echo no config >&2; exit 7", ready_command="sleep 1000"
    ).failed()
    message = build.record["error"]
    assert "exited with status 7" in message
    assert message.endswith("It last printed:\nno config")


@pytest.mark.long
@pytest.mark.timeout(30 * PATIENCE)
def test_a_ready_command_that_never_succeeds_shows_both_outputs(api):
    build = Build(
        api, template="base", start_command="echo up; sleep 1000", ready_command="echo down; false"
    ).failed()
    message = build.record["error"]
    assert "did not succeed within 600 seconds" in message
    assert "\ndown\n" in message
    assert message.endswith("\nup")


def test_an_image_with_no_shell_starts_and_loads_modules(api, create):
    busybox = (Path(shutil.which("busybox")).read_bytes(), 0o755)
    build = Build(
        api,
        "FROM scratch\nCOPY . /",
        {"busybox": busybox, "www/page": "served"},
        start_command="exec /busybox httpd -f -p 8000 -h /www",
        ready_command="/busybox wget -qO- http://127.0.0.1:8000/page",
    ).succeeded()
    sandbox = create(template=build.name)
    assert sandbox.sh(["/busybox", "wget", "-qO-", "http://127.0.0.1:8000/page"]) == "served"
    sandbox.sh(["/busybox", "ip", "link", "add", "br0", "type", "bridge"])
    sandbox.sh(["modprobe", "dummy"])
    loaded = sandbox.sh(["/busybox", "cut", "-d", " ", "-f1", "/proc/modules"]).split()
    assert {"bridge", "dummy"} <= set(loaded)
