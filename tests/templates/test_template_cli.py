"""`sandlot template`."""

import os
import signal
import subprocess

import pytest
from support.files import tar_of
from support.registry import LOGIN, PULL_CONFIG, Image, Registry, busybox_layer, layout_files
from support.server import Log, Server
from support.settings import PATIENCE

DOCKERFILE = """\
ARG IMAGE
from $IMAGE as tools
arg WORD=unset
run echo "made $WORD" \\
    # A comment in the middle.
    | tee /made
RUN <<EOF
#!/bin/awk -f
BEGIN { print "script" >> "/made" }
EOF

FROM $IMAGE
WORKDIR /app
COPY --chown=app . .
COPY --from=tools /made ./
ENV GREETING="hello there"
COPY <<EOF note
$GREETING
EOF
USER app
CMD ["sh"]
"""


@pytest.fixture(scope="module")
def server():
    with Server(PULL_CONFIG) as own:
        yield own.start()


@pytest.fixture(scope="module")
def image():
    return Image(busybox_layer(), Env=["PATH=/bin"])


@pytest.fixture(scope="module")
def storage(tmp_path_factory):
    return tmp_path_factory.mktemp("registry")


@pytest.fixture(scope="module")
def image_name(storage, image):
    with Registry(storage) as registry:
        yield registry.push("busybox", image)


@pytest.fixture(scope="module")
def plain(server, image_name):
    """What the build of the template `plain` printed."""
    return server.cli("template", "build", "plain", "--from", image_name).stdout


def write(place, files):
    for name, content in files.items():
        path = place / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return place


def test_a_dockerfile_and_its_context_become_a_template(server, image_name):
    files = {
        "Dockerfile": "\ufeff" + DOCKERFILE.replace("\n", "\r\n"),
        ".dockerignore": "**/*.log\r\nsecrets\r\n!secrets/public\r\n*ocker*\r\n",
        "src/main é.py": "print()",
        "src/debug.log": "",
        "secrets/key": "",
        "secrets/public": "",
    }
    context = write(server.folder / "web", files)
    (context / "link").symlink_to("/etc/passwd")
    os.mkfifo(context / "pipe")
    arguments = ["--build-arg", f"IMAGE={image_name}", "--build-arg", "WORD=by hand"]
    command = ["template", "build", "web:v1", "web", *arguments]
    first = server.cli(*command, patience=3 * PATIENCE)
    assert "] made by hand\n" in first.stderr
    assert "CMD (line 21) has no effect" in first.stderr
    assert "uploading" in first.stderr

    script = "find . ! -type d | sort; cat made note; readlink link; stat -c %U src; whoami"
    assert server.cli("run", "-t", "web:v1", "--", "sh", "-c", script).stdout.splitlines() == [
        *("./link", "./made", "./note", "./secrets/public", "./src/main é.py"),
        *("made by hand", "script", "hello there", "/etc/passwd", "app", "app"),
    ]
    assert "GREETING=hello there" in server.cli("template", "inspect", "web").stdout

    second = server.cli(*command)
    assert second.stdout == first.stdout
    assert "uploading" not in second.stderr


def test_a_password_comes_from_standard_input(server, storage, plain):
    with Registry.with_password(storage) as private:
        command = ["template", "build", "plain", "--from", f"{private.host}/busybox"]
        assert "needs a login" in server.cli(*command, status=1).stderr
        command += ["--username", LOGIN[0]]
        assert server.cli(*command, input=LOGIN[1] + "\r\n").stdout == plain


def test_a_layout_is_a_folder_or_a_tar(server, image, plain):
    layout = write(server.folder / "layout", layout_files(only=image))
    subprocess.run(["tar", "-czf", "layout.tgz", "-C", layout, "."], cwd=server.folder, check=True)
    for path in ("layout", "layout.tgz"):
        assert server.cli("template", "build", "plain", "--from-archive", path).stdout == plain


def test_tags_are_listed_moved_and_removed(server, image_name, plain):
    def tags():
        rows = [line.split() for line in server.cli("template", "ls").stdout.splitlines()]
        return {tag for row in rows if row[0] == "plain" for tag in row[1].split(",")}

    server.cli("template", "tag", "plain", "stable")
    server.cli("template", "tag", plain.strip(), "v1.0")
    assert tags() == {"latest", "stable", "v1.0"}
    assert "absent" in server.cli("template", "rm", "absent", "plain:stable", status=1).stderr
    assert tags() == {"latest", "v1.0"}

    server.cli("template", "rm", "plain")
    assert "plain" not in [record["name"] for record in server.cli_json("template", "ls")]
    assert server.cli_json("template", "gc", "--all")["bytes_freed"] > 0
    assert server.cli("template", "gc").stdout.startswith("Removed 0 releases")


def test_a_built_in_template_needs_no_dockerfile(server):
    assert server.cli_json("template", "build", "base")["state"] == "succeeded"


def test_logs_are_live_and_ctrl_c_cancels(server, image_name):
    write(server.folder, {"slow/Dockerfile": f"FROM {image_name}\nRUN echo began; sleep 600"})
    command = ["template", "build", "slow", "slow", "--data-dir", server.data_dir]
    process = server.spawn(*command, stderr=subprocess.PIPE)
    try:
        Log(process.stderr).wait_for(r"\] began$")
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 128 + signal.SIGINT
    finally:
        process.kill()
    assert [build["state"] for build in server.api.list("/v1/templates/slow/builds")] == [
        "canceled"
    ]


@pytest.mark.parametrize(
    ("arguments", "dockerfile", "status", "complaint"),
    [
        ("a -f -", "FROM scratch\nONBUILD RUN x", 1, "line 2: the instruction 'ONBUILD'"),
        ("a", "", 1, "there is no Dockerfile"),
        ("a config.toml", "", 1, "is not a folder"),
        ("a two --username me", "", 1, "say with --registry"),
        ("a --from-archive two", "", 1, "no index.json"),
        ("a --from-archive empty.tar", "", 1, "the build failed"),
        ("a . --from b.test/c", "", 2, "are for a Dockerfile"),
        ("a --from b.test/c --username me:hunter2", "", 2, "on standard input"),
    ],
)
def test_mistakes_are_explained(server, arguments, dockerfile, status, complaint):
    two = "FROM a.test/a\nCOPY --from=b.test/b / /"
    write(server.folder, {"two/Dockerfile": two, "empty.tar": tar_of()})
    result = server.cli("template", "build", *arguments.split(), input=dockerfile, status=status)
    assert complaint in result.stderr
    assert "hunter2" not in result.stderr
