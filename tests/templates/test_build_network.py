"""Steps under the egress policy, and what E2B's flow gives an image, in a namespace."""

import pytest
from e2b import Sandbox, Template
from support import e2b
from support.api import unique
from support.builds import Build
from support.internet import ONE, PRIVATE, TWO, Internet
from support.internet_probe import only
from support.internet_web import GREETING, PACKAGE


@pytest.fixture(scope="module")
def internet():
    with Internet() as stand_ins:
        yield stand_ins


@pytest.fixture(scope="module")
def server(internet):
    with internet.server() as inside:
        yield inside.start()


def reached(api, name=None):
    hosts = f"one.example.test {TWO} {PRIVATE[0]}"
    step = f"RUN for host in {hosts}; do echo got $(curl -s http://$host); done; false"
    lines = Build(api, f"FROM base\n{step}", name=name).failed().lines()
    return [line.removeprefix("got").strip() for line in lines if line.startswith("got")]


def test_a_step_reaches_public_addresses_only(api):
    assert reached(api) == [ONE, TWO, ""]


def test_a_step_obeys_its_templates_policy(api, internet):
    name = unique()
    policy = only({"domain": "one.example.test"})
    api.post("/v1/templates", {"name": name, "network_policy": policy})
    internet.connections.clear()
    one, two, private = reached(api, name)
    assert one == ONE and two != TWO and private != PRIVATE[0]
    assert {address for address, _ in internet.connections} == {ONE}


def test_e2bs_flow_gives_an_image_user_sudo_and_pip(server, monkeypatch, tmp_path):
    # As Debian's own images are: no account, a closed /usr/local, a profile that sets PATH.
    plain = Build(
        server.api,
        "FROM base\nRUN userdel -r user; rm -r /etc/sudoers.d/user /etc/pip.conf /code"
        " && chmod -R go-w /usr/local && cp /usr/share/base-files/profile /etc/profile",
    ).succeeded()
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools/hello").write_text("#!/bin/sh\necho hello\n")
    index = "--index-url http://packages.example.test/simple/ --trusted-host packages.example.test"
    template = (
        Template(file_context_path=tmp_path)
        .from_template(plain.name)
        .copy("tools/*", "tools", mode=0o755)
        .set_envs({"PATH": "$HOME/tools:$PATH", "LITERAL": "$(id) ${UNSET}x"})
        .run_cmd(f"pip install -q --disable-pip-version-check {index} {PACKAGE}")
        .run_cmd("echo $(id -un) $(sudo id -un) $(hello) $(stat -c %U tools/hello) >/code/seen")
        .set_user("fresh")
        .set_workdir("/srv/fresh")
    )
    e2b.point_at(server, monkeypatch)
    name = unique()
    Template.build(template, name, cpu_count=1, memory_mb=512)

    with Sandbox.create(name) as sandbox:

        def run(command):
            return sandbox.commands.run(command).stdout.strip()

        assert run("cat /code/seen") == "user root hello user"
        assert (
            run('echo "$(id -un) $PWD $(stat -c %U .) $LITERAL"')
            == "fresh /srv/fresh fresh $(id) x"
        )
        assert run(f"cat /usr/local/lib/python3*/dist-packages/{PACKAGE}.py").count(GREETING) == 1
