"""What a container engine needs of a guest, and Docker itself."""

import subprocess

import pytest
from support.builds import Build
from support.internet import ONE, Internet
from support.settings import PATIENCE, REPO


def test_modules_load_by_name_and_when_the_kernel_asks(sandbox):
    def loaded():
        return set(sandbox.sh("cut -d' ' -f1 /proc/modules").split())

    assert not loaded() & {"dummy", "bridge", "br_netfilter"}
    sandbox.sh("ip link add d0 type dummy && modprobe br_netfilter", user="root")
    assert loaded() >= {"dummy", "bridge", "br_netfilter"}


def test_an_overlay_can_be_laid_in_the_engines_folders(sandbox):
    for folder in ["/var/lib/docker", "/var/lib/containerd"]:
        mount = "mount -t overlay -o lowerdir=low,upperdir=up,workdir=work none top"
        script = f"mkdir low up work top && {mount} && echo kept >top/file && cat up/file"
        assert sandbox.sh(script, user="root", cwd=folder) == "kept"


def fetch_docker(folder):
    """Fills the folder with the packages that base lacks, from the host's mirror."""
    script = """
        label=docker; source "$1"; enter_work_folder "$2"; use_private_apt
        closure() { apt-get -s install '?essential' apt "${base_packages[@]}" "$@" |
          awk '$1 == "Inst" { print $2 }' | sort; }
        cd ..; apt-get -qq download $(comm -13 <(closure) <(closure docker.io busybox-static))
        tar --create --remove-files --file docker.tar ./*.deb
    """
    subprocess.run(["bash", "-c", script, "-", REPO / "templates/debian.sh", folder], check=True)


DOCKERFILE = """
FROM base
USER root
RUN mkdir /tmp/debs && cd /tmp/debs && curl -fsS http://packages.example.test/docker.tar | tar -x \\
    && DEBIAN_FRONTEND=noninteractive dpkg --install *.deb && rm -r /tmp/debs
"""
# dockerd would start containerd itself, but waits only 15 seconds: too few under emulation.
START = "containerd & until test -S /run/containerd/containerd.sock; do sleep 1; done; exec dockerd"


@pytest.mark.long
@pytest.mark.timeout(30 * PATIENCE)
def test_docker_runs_a_container_that_reaches_the_network():
    with Internet() as internet, internet.server() as server:
        fetch_docker(internet.folder / "www")
        api = server.start().api
        build = Build(
            api,
            DOCKERFILE,
            start_command=START,
            ready_command="test -S /run/docker.sock && docker info",
            resources={"memory_mib": 1024},
        ).succeeded()
        sandbox = api.create(template=build.name)
        assert sandbox.sh("docker info --format '{{.Driver}}'") == "overlay2"
        sandbox.sh("tar -c -C /usr/bin busybox | docker import - tiny")
        run = "docker run --rm tiny /busybox wget -qO- http://one.example.test/"
        assert sandbox.sh(run) == ONE
