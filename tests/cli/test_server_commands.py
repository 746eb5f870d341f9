"""The commands that run VMs themselves, and the configuration that they share."""

import json
import socket

import pytest
from support import host, settings

ANY_PORT = ["--listen", "127.0.0.1:0", "--data-listen", "127.0.0.1:0"]


@pytest.fixture
def idle(make_server):
    """Folders on which no server runs."""
    return make_server()


def test_the_banner_says_which_isolation_is_in_force(server):
    assert settings.VMM in server.log().lower()
    assert settings.ISOLATION in server.log().lower()


def test_a_second_server_on_the_folder_is_refused(server, shared):
    stderr = server.cli("serve", *server.flags, *ANY_PORT, status=1).stderr
    assert str(server.data_dir) in stderr
    assert server.cli_json("env") == server.env
    assert shared.sh("echo unharmed") == "unharmed"


@pytest.mark.skipif(settings.ACCEL != "tcg", reason="only emulation is held to loopback")
@pytest.mark.parametrize("exposed", [1, 3], ids=["listen", "data-listen"])
def test_emulation_does_not_listen_beyond_loopback(idle, exposed):
    listeners = ANY_PORT.copy()
    listeners[exposed] = "0.0.0.0:0"
    assert "--allow-emulated-remote" in idle.cli("serve", *idle.flags, *listeners, status=1).stderr


def test_a_port_in_use_is_named(idle):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        result = idle.cli("serve", *idle.flags, "--listen", address, *ANY_PORT[2:], status=1)
    assert address in result.stderr


def test_client_commands_say_when_no_server_runs(idle):
    for command in "env", "ls":
        assert "serve" in idle.cli(command, status=1).stderr
    idle.start(ready=False).kill()
    assert not idle.cli("env", status=1).stdout


def test_run_brings_its_own_server_and_leaves_nothing(idle):
    result = idle.cli("run", *idle.flags, "--", "python3", "-c", "print(6*7)")
    assert result.stdout == "42\n"
    assert not idle.other_processes()
    assert not list(idle.data_dir.glob("sandboxes/*"))


def test_doctor_reports_the_driver_and_what_is_missing(idle, make_server):
    for report in (
        idle.cli("doctor", *idle.flags).stdout,
        json.dumps(idle.cli_json("doctor", *idle.flags)),
    ):
        assert settings.VMM in report.lower()
        assert settings.ISOLATION in report.lower()
    broken = make_server('[vmm]\nkind = "qemu"\naccel = "tcg"\nqemu_path = "/no/such/qemu"\n')
    flags = ["--config", broken.config_file, "--cache-dir", broken.cache_dir]
    result = broken.cli("doctor", *flags, status=1)
    assert "/no/such/qemu" in result.stdout + result.stderr


def test_prepare_reuses_the_cache(make_server):
    idle = make_server(own_cache=True)

    def large_files():
        files = {path: path.stat() for path in host.files_in(idle.cache_dir)}
        return {path: s.st_ino for path, s in files.items() if s.st_size > settings.MIB}

    before = large_files()
    idle.cli("prepare", *idle.flags)
    assert before
    assert large_files() == before


@pytest.mark.parametrize(
    ("text", "line", "key"),
    [
        ('# A typo.\nlisen = "127.0.0.1:0"\n', 2, "lisen"),
        ('\n\nkeep_running = "yes"\n', 3, "keep_running"),
        ('listen = "nowhere"\n', 1, "listen"),
        ('[vmm]\nconfinement = "none"\n', 2, "confinement"),
        ("[vmm]\n\nspeed = 11\n", 3, "speed"),
        ("[capacity]\nmemory_mib = -5\n", 2, "memory_mib"),
        ('[sessions]\nattach_token_ttl = "soon"\n', 2, "attach_token_ttl"),
        ("\n[sesions]\n", 2, "sesions"),
        ("\nlisten = \n", 2, ""),
    ],
)
def test_a_configuration_error_names_file_line_and_key(make_server, text, line, key):
    idle = make_server(text)
    stderr = idle.cli("serve", *idle.flags, *ANY_PORT, status=1).stderr
    assert f"{idle.config_file}:{line}" in stderr
    assert key in stderr


def test_a_missing_configuration_file_is_an_error(idle):
    idle.config_file.unlink()
    assert str(idle.config_file) in idle.cli("serve", *idle.flags, *ANY_PORT, status=1).stderr


def test_the_default_configuration_file_is_read(idle):
    default = idle.folder / "xdg/sandlot/config.toml"
    default.parent.mkdir(parents=True)
    default.write_text("bogus = 1\n")
    result = idle.cli("doctor", env={"XDG_CONFIG_HOME": str(idle.folder / "xdg")}, status=1)
    assert f"{default}:1" in result.stderr


def test_a_file_saved_on_windows_works_and_flags_override_it(make_server):
    server = make_server('\ufefflisten = "127.0.0.2:0"\r\nkeep_running = true\r\n').start()
    assert "127.0.0.1" in server.url
    sandbox = server.api.create()
    vmm = server.vmm_of(sandbox)
    server.restart()
    assert server.vmm_of(sandbox) == vmm
