"""What `./dev package` makes, away from the checkout."""

import os
import subprocess
from pathlib import Path

import pytest
from support import settings
from support.settings import PATIENCE, REPO

pytestmark = pytest.mark.timeout(30 * PATIENCE)


def output(*command, **options):
    return subprocess.check_output(command, text=True, **options)


@pytest.fixture(scope="module")
def dist():
    if given := os.environ.get("SANDLOT_TEST_DIST"):
        return Path(given)
    if "SANDLOT_BIN" in os.environ:
        pytest.skip("SANDLOT_BIN is set, so name the folder with its packages in SANDLOT_TEST_DIST")
    output(REPO / "dev", "package")
    return REPO / "dist"


@pytest.fixture
def deb(dist):
    (package,) = dist.glob("sandlot_*.deb")
    return package


def test_the_deb_has_all_that_a_system_needs(deb, tmp_path):
    depends = {each.split()[0] for each in output("dpkg-deb", "-f", deb, "Depends").split(",")}
    assert {"libc6", "libssl3", "libsqlite3-0", "qemu-system-x86", "mmdebstrap"} <= depends
    assert not [name for name in depends if name.endswith("-dev")]
    for line in output("dpkg-deb", "--contents", deb).splitlines():
        mode, owner = line.split()[:2]
        assert (mode[1:], owner) in {("rwxr-xr-x", "root/root"), ("rw-r--r--", "root/root")}, line

    output("dpkg-deb", "--extract", deb, tmp_path)
    unit = (tmp_path / "usr/lib/systemd/system/sandlot.service").read_text().splitlines()
    assert {"Delegate=yes", "KillMode=process", "User=sandlot"} <= set(unit)
    printed = {
        "man/man1/sandlot.1": ["manual"],
        "bash-completion/completions/sandlot": ["completion", "bash"],
        "zsh/vendor-completions/_sandlot": ["completion", "zsh"],
        "fish/vendor_completions.d/sandlot.fish": ["completion", "fish"],
    }
    for path, arguments in printed.items():
        installed = (tmp_path / "usr/share" / path).read_text()
        assert installed == output(tmp_path / "usr/bin/sandlot", *arguments)


def test_the_tarball_runs_a_command_with_the_checkout_out_of_sight(dist, make_server):
    (tarball,) = dist.glob("sandlot-*.tar.gz")
    idle = make_server(user=None)
    output("tar", "-xf", tarball, "-C", idle.folder, "--strip-components=1")
    idle.binary = idle.folder / "bin/sandlot"
    hide = f'mount -t tmpfs none "{REPO}" && exec "$@"'
    as_user = [] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"]
    if not settings.CACHE_DIR.is_relative_to(REPO):
        idle.launcher = ["unshare", *as_user, "--mount", "sh", "-c", hide, "sh"]
    ran = idle.cli("run", *idle.flags, "--", "uname", "-a", patience=3 * PATIENCE)
    assert ran.stdout.startswith("Linux sandbox ")


@pytest.mark.long
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make and enter a clean Debian root")
def test_the_deb_works_for_an_ordinary_user_of_a_clean_debian(deb, tmp_path):
    """The user's first run builds the kernel. The template `base` is lent, to save minutes."""
    script = Path(__file__).with_name("clean_root.sh")
    apart = ["unshare", "--pid", "--mount-proc", "--kill-child"]
    lines = output(*apart, script, deb, tmp_path, settings.CACHE_DIR).splitlines()
    assert lines[0].startswith("sandlot ")
    assert "kvm" in lines[0].split()
    assert lines[1] == "alice"
    assert lines[2].startswith("Linux sandbox ")
    assert lines[3:] == ["purged"]
