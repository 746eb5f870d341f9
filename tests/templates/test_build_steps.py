"""What a build's steps do to the files and settings of its template."""

import base64
import textwrap

import pytest
from support.builds import Build, Link, archive

CONTEXT = {
    "app/main.py": "print('main')\n",
    "app/.hidden": "hidden",
    "app/bin/run": ("#!/bin/sh\necho ran\n", 0o755),
    "app/current": Link("main.py"),
    "app/same.py": Link("app/main.py", hard=True),
    "app/größe [1].txt": "unusual name",
    "a.txt": "a",
    "b.txt": "b",
    "to-a": Link("a.txt"),
    "big": bytes(range(256)) * 5000,
    "overlay/lib/standin.conf": "through a link",
    "packed.tar.gz": archive({"inner/file": "unpacked"}),
}

# Every name, with its type, mode, owner, links and content. An entry that is listed but cannot be
# read, as a stray whiteout is, makes it fail.
INVENTORY = (
    "cd / && find work usr/share/perl5/Git* usr/share/git* etc/apt etc/skel usr/lib/moved "
    r"\( -type d -printf '%p %m %u\n' -o -printf '%p %y %m %U:%G %n %s %l\n' \) >/dev/shm/list "
    "&& sort /dev/shm/list && find work etc/apt -type f | sort | xargs cksum"
)

DOCKERFILE = rf"""
FROM base
ARG WHO=nobody
ARG UNSEEN=at-run-time
ENV GREETING="hello $WHO" PATH=/opt/app/bin:$PATH
COPY app /opt/app
COPY *.txt to-a /opt/many/
COPY a.txt /opt/many/renamed
COPY b.txt /opt
COPY --chown=user:sudo --chmod=750 big /opt/new/deep/big
COPY overlay/ /
COPY absent-* /opt/none/
ADD packed.tar.gz /opt/added/
COPY <<EOF /opt/note
for $WHO
EOF

RUN mkdir -p /work/gone /work/kept /work/swapped && cd /work \
 && echo 1 | tee gone/file kept/file kept/brief swapped/old linked edited >/dev/null \
 && ln linked kept/linked && mkfifo pipe && ln -s /nowhere dangling \
 && cp /usr/bin/id setuid && chmod 4755 setuid \
 && python3 -c 'import os; os.setxattr("edited", "user.mark", b"set")' \
 && rm /etc/skel/.bashrc && mv /usr/share/git-core /usr/lib/moved \
 && rm -r /etc/apt/apt.conf.d && mkdir /etc/apt/apt.conf.d && echo > /etc/apt/apt.conf.d/only \
 && (sleep 600 >/dev/null 2>&1 &)
RUN cd /work && ! pgrep -x sleep && rm -r gone kept/brief swapped && mkdir swapped \
 && echo 2 | tee swapped/new edited >/dev/null && echo 2 >>linked && mv kept renamed \
 && rm -r /usr/lib/moved/templates/hooks && ln /usr/lib/moved/templates/description /work/lower
RUN ({INVENTORY}) >/inventory

WORKDIR /removed
RUN rm -r /removed
RUN test "$PWD" = /removed

USER user
WORKDIR /srv
WORKDIR site
RUN echo "$(id -un) $PWD $GREETING $UNSEEN" >seen
"""


@pytest.fixture(scope="module")
def built(server):
    build = Build(server.api, DOCKERFILE, CONTEXT, build_args={"WHO": "tester"}).succeeded()
    sandbox = server.api.create(template=build.name)
    yield sandbox
    sandbox.delete()


def test_env_user_and_workdir_hold_at_run_time_and_arguments_do_not(built):
    assert built.sh("cat seen") == "user /srv/site hello tester at-run-time"
    assert built.sh('echo "$(id -un) $PWD $GREETING [$UNSEEN]"') == "user /srv/site hello tester []"
    assert built.sh(["run"]) == "ran"
    assert built.sh("stat -c %U .") == "user"


def test_a_copied_folder_keeps_its_shape_and_belongs_to_root(built):
    listing = built.sh("cd /opt/app && stat -c '%n %F %a %u:%g %h' .hidden bin/run current main.py")
    assert listing.splitlines() == [
        ".hidden regular file 644 0:0 1",
        "bin/run regular file 755 0:0 1",
        "current symbolic link 777 0:0 1",
        "main.py regular file 644 0:0 2",
    ]
    assert built.sh("cat /opt/app/gr*") == "unusual name"
    assert built.sh("ls /opt/app | grep txt") == "größe [1].txt"
    assert built.sh("stat -c %Y /opt/app/main.py") == "1700000000"


def test_destinations_follow_dockers_rules(built):
    assert built.sh("cd /opt/many && grep . *").split() == [
        "a.txt:a",
        "b.txt:b",
        "renamed:a",
        "to-a:a",
    ]
    assert built.sh("cat /opt/b.txt") == "b"
    assert built.sh("readlink /lib; cat /usr/lib/standin.conf") == "usr/lib\nthrough a link"
    assert built.sh("cat /opt/added/inner/file") == "unpacked"
    assert built.sh("cat /opt/note") == "for tester"


def test_a_copy_takes_an_owner_and_a_mode(built):
    assert built.sh("cd /opt && stat -c '%U:%G %a' . new new/deep/big").splitlines() == [
        "root:root 755",
        "user:sudo 755",
        "user:sudo 750",
    ]
    same = "print(open('/opt/new/deep/big', 'rb').read() == bytes(range(256)) * 5000)"
    assert built.sh(["python3", "-c", same]) == "True"


def test_a_sandbox_has_the_very_files_that_the_last_step_saw(built):
    seen = built.sh("cat /inventory")
    assert built.sh(INVENTORY, user="root") == seen
    assert "work/renamed/linked f 644 0:0 2 4 " in seen
    assert "work/setuid f 4755" in seen
    assert built.sh("ls -A /etc/apt/apt.conf.d /work/swapped | grep -v :").split() == [
        "only",
        "new",
    ]
    assert built.sh("ls -d /usr/share/git-core /etc/skel/.bashrc /work/gone 2>/dev/null; :") == ""
    mark = "import os; print(os.getxattr('/work/edited', 'user.mark').decode())"
    assert built.sh(["python3", "-c", mark]) == "set"


def test_stages_end_in_an_image_with_no_shell(api, create):
    dockerfile = textwrap.dedent("""
        FROM base AS tools
        RUN mkdir -p /out/sub && echo made >/out/sub/file && chown 7:8 /out/sub/file
        FROM base AS unused
        RUN false
        FROM scratch
        COPY --from=tools /out /data
        COPY --from=tools /bin/ca[t] /usr/bin/stat /bin/
        COPY --from=tools /lib64/ld-linux-x86-64.so.2 /lib64/
        COPY --from=tools /lib/x86_64-linux-gnu/libc.so.6 /lib/
        COPY --from=tools /lib/*/libselinux.so.1 /lib/*/libpcre2-8.so.0 /lib/
        COPY --chown=5:6 a.txt /data/
        RUN ["cat", "/data/a.txt"]
        USER 5:6
    """)
    build = Build(api, dockerfile, {"a.txt": "from the context"}).succeeded()
    assert "from the context" in build.lines()
    assert build.boots() == 2

    sandbox = create(template=build.name)
    assert sandbox.sh(["cat", "/data/sub/file"]) == "made"
    assert sandbox.sh(["stat", "-c%u:%g", "/data/sub/file", "/data/a.txt"]).split() == [
        "7:8",
        "5:6",
    ]
    assert "Uid:\t5\t" in sandbox.sh(["cat", "/proc/self/status"])
    assert sandbox.exec(["stat", "/bin/sh"])["exit_code"] == 1

    again = Build(api, dockerfile, {"a.txt": "from the context"}, name=build.name).succeeded()
    assert (again.boots(), again.record["content_hash"]) == (0, build.record["content_hash"])


def build_on(api, parent, path, content):
    step = {"type": "copy", "inline_bytes_base64": base64.b64encode(content).decode(), "dest": path}
    return Build(api, recipe={"origin": {"type": "from_template", "base": parent}, "steps": [step]})


@pytest.mark.long
def test_a_template_made_from_another_keeps_its_settings_and_start_command(api, create):
    start = {
        "start_command": "cat /version >/tmp/started; sleep 600",
        "ready_command": "test -s /tmp/started",
    }
    parent = Build(api, "FROM base\nENV KEPT=yes\nRUN echo 1 >/version", **start).succeeded()
    child = build_on(api, parent.name, "/version", b"2").succeeded()
    assert create(template=child.name).sh("id -un; echo $KEPT; cat /tmp/started").split() == [
        "user",
        "yes",
        "2",
    ]


@pytest.mark.long
@pytest.mark.timeout(1800)
def test_a_long_line_of_templates_outgrows_no_vm(api, create):
    dockerfile = textwrap.dedent("""
        FROM scratch
        COPY --from=base /usr/bin/ls /bin/
        COPY --from=base /lib/*/libc.so.6 /lib/*/libselinux.so.1 /lib/*/libpcre2-8.so.0 /lib/
        COPY --from=base /lib64/ld-linux-x86-64.so.2 /lib64/
    """)
    name = Build(api, dockerfile).succeeded().name
    logs = []
    for generation in range(9):
        build = build_on(api, name, f"/line/{generation}", b"x").succeeded()
        name = build.name
        logs += build.lines()
    assert logs.count("Joining the template's 8 layers into one") == 1
    assert create(template=name).sh(["ls", "/line"]).split() == list("012345678")
