"""A real `sandlot serve` on a data folder of its own."""

import contextlib
import json
import os
import pwd
import re
import shutil
import signal
import subprocess
import tempfile
import threading
from pathlib import Path

import httpx
import psutil

from support import host, settings
from support.api import Api
from support.settings import PATIENCE
from support.wait import until

# For tests that say nothing of these.
DEFAULT_TABLES = {
    "pools": '[[pools]]\ntemplate = "base"\nready = 0\n',
    # Whatever a guest sends then goes to a closed port of the loopback, and no further.
    "egress": '[egress]\nresolvers = ["127.0.0.1:1"]\nupstream_proxy = "http://127.0.0.1:1"\n',
}


class Log:
    """A process's stderr, as it arrives."""

    def __init__(self, pipe):
        self.lines = []
        self._ended = False
        self._changed = threading.Condition()
        threading.Thread(target=self._read, args=(pipe,), daemon=True).start()

    def _read(self, pipe):
        with pipe:
            for line in pipe:
                with self._changed:
                    self.lines.append(line.decode(errors="replace").rstrip())
                    self._changed.notify_all()
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def wait_for(self, pattern, patience=PATIENCE):
        def seen():
            return any(re.search(pattern, line) for line in self.lines)

        with self._changed:
            self._changed.wait_for(lambda: seen() or self._ended, patience)
            assert seen(), f"the server did not log {pattern!r}:\n" + "\n".join(self.lines[-40:])


class Server:
    """Use it in a `with` block, whose end leaves no process and no file behind.

    `config` is TOML. `own_cache` gives it a copy of the shared cache, which the test may destroy.
    """

    open_servers: list["Server"] = []  # noqa: RUF012
    shares_host_network = True

    def __init__(self, config="", user=settings.USER, own_cache=False, data_name="data"):
        self.user = user
        self.folder = Path(tempfile.mkdtemp(prefix="sandlot-test-"))
        self.data_dir = self.folder / data_name
        self.name = f"the server on {self.data_dir}"
        self.config_file = self.folder / "config.toml"
        settled = config + ("" if self.shares_host_network else "egress")
        defaults = [table for name, table in DEFAULT_TABLES.items() if name not in settled]
        self.config_file.write_text("\n".join([config, *defaults]))
        self.launcher = []  # Goes before each command, for example to enter a namespace.
        self.root = Path("/")  # Where this process finds the server's root folder.
        self.binary = settings.BINARY
        self.cache_dir = settings.CACHE_DIR
        self.process = None
        self.logs = []
        self.seen_sandbox_ids = set()
        self._descendants = set()
        self.http = httpx.Client(
            trust_env=False, timeout=PATIENCE + 10, limits=httpx.Limits(max_connections=None)
        )
        if user:
            self._hand_over()
        cache_is_foreign = user and self.cache_dir.owner() != user
        if own_cache or cache_is_foreign:
            self.cache_dir = self.folder / "cache"
            host.copy_tree(settings.CACHE_DIR, self.cache_dir, user if cache_is_foreign else None)
        Server.open_servers.append(self)

    def _hand_over(self):
        shutil.chown(self.folder, self.user)
        if subprocess.run([*self._as_user(), "test", "-x", self.binary]).returncode != 0:
            self.binary = Path(shutil.copy(self.binary, self.folder))

    def _as_user(self):
        if not self.user:
            return []
        group = pwd.getpwnam(self.user).pw_gid
        return ["setpriv", f"--reuid={self.user}", f"--regid={group}", "--init-groups"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    # Running the program

    @property
    def flags(self):
        """What `serve`, `doctor`, `prepare`, `bench` and `run` share."""
        return [
            *("--data-dir", self.data_dir, "--cache-dir", self.cache_dir),
            *("--config", self.config_file, "--vmm", settings.VMM, "--accel", settings.ACCEL),
        ]

    def spawn(self, *arguments, env=None, **options):
        """Starts the program where it can find no server, key or setting of the developer's."""
        ours = ("SANDLOT_", "SPACE_", "E2B_", "XDG_")
        clean = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        return subprocess.Popen(
            [*self.launcher, *self._as_user(), self.binary, *map(str, arguments)],
            env=clean | {"HOME": str(self.folder)} | (env or {}),
            cwd=self.folder,
            **options,
        )

    def cli(self, *arguments, status=0, input="", env=None, patience=PATIENCE):
        """Runs the program to its end, with this server's data folder as the default one."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        env = {"SANDLOT_DATA_DIR": str(self.data_dir)} | (env or {})
        with self.spawn(*arguments, env=env, text=isinstance(input, str), **pipes) as process:
            try:
                stdout, stderr = process.communicate(input, timeout=patience)
            finally:
                process.kill()
        assert status in (None, process.returncode), (
            f"{arguments} exited with {process.returncode}, not {status}: {stderr}"
        )
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    def cli_json(self, *arguments):
        return json.loads(self.cli(*arguments, "--json").stdout)

    def launch(self, *flags):
        self.process = self.spawn(
            "serve", *self.flags, *flags, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE
        )
        self.logs.append(Log(self.process.stderr))

    def wait_until_ready(self):
        self.logs[-1].wait_for(r"\bready$", 2 * PATIENCE)

    def start(self, *flags, ready=True):
        listeners = {"--listen": "127.0.0.1:0", "--data-listen": "127.0.0.1:0"}
        defaults = [f"{flag}={value}" for flag, value in listeners.items() if flag not in flags]
        self.launch(*defaults, *flags)
        self.logs[-1].wait_for("listening on")
        self.env = self.cli_json("env", "--data-dir", self.data_dir)
        self.url = self.env["SANDLOT_URL"]
        self.data_url = self.env["SPACE_DATA_PLANE_URL"]
        self.api = Api(self, self.env["SANDLOT_API_KEY"])
        if ready:
            self.wait_until_ready()
        return self

    def revive(self):
        """Starts it again if it has ended unasked, and then says so."""
        if self.process and (status := self.process.poll()) is not None:
            self.start()
            return f"{self.name} exited with {status}"
        return None

    def _end(self, signal_number):
        self._remember_descendants()
        process, self.process = self.process, None
        process.send_signal(signal_number)
        try:
            return process.wait(PATIENCE)
        finally:
            process.kill()

    def stop(self, signal_number=signal.SIGTERM):
        status = self._end(signal_number)
        assert status == 0, f"the server exited with {status}:\n{self.log()[-6000:]}"

    def kill(self):
        assert self._end(signal.SIGKILL) == -signal.SIGKILL

    def restart(self):
        self.stop()
        self.start()

    def crash_and_restart(self):
        self.kill()
        self.start()

    def log(self):
        return "\n".join(line for log in self.logs for line in log.lines)

    # What it has on the host

    @property
    def visible_data_dir(self):
        return self.root / self.data_dir.relative_to("/")

    def is_sanitized(self):
        """Sanitizers take memory of their own, so such a server's size means nothing."""
        maps = Path(f"/proc/{self.process.pid}/maps").read_text()
        return "libasan" in maps or "libtsan" in maps

    def folder_of(self, sandbox):
        return self.visible_data_dir / "sandboxes" / sandbox.id

    def vmm_of(self, sandbox):
        vmm = recorded_vmm(self.folder_of(sandbox) / "vm.json")
        assert vmm, f"{sandbox.id} has no VMM"
        self._descendants.add(vmm)
        return vmm

    def _remember_descendants(self):
        records = self.visible_data_dir.glob("sandboxes/*/vm.json")
        self._descendants.update(filter(None, map(recorded_vmm, records)))
        if self.process and self.process.poll() is None:
            self._descendants.update(psutil.Process(self.process.pid).children(recursive=True))

    def spares(self):
        """The VMMs that it has started ahead of need."""
        return set(filter(None, map(recorded_vmm, self.visible_data_dir.glob("spares/*/vm.json"))))

    def _own_spares(self):
        def all_recorded():
            folders = self.visible_data_dir.glob("spares/*")
            return all(names_a_process(folder / "vm.json") for folder in folders)

        if not self.process or self.process.poll() is not None:
            return set()
        until(all_recorded, "each spare VMM to be on record")
        return self.spares()

    def other_processes(self):
        """The living processes that it started, under this start or an earlier one. The spare VMMs
        of a server that runs count as part of it."""
        self._remember_descendants()
        found = self._descendants | set(host.processes_using(self.data_dir))
        server_pid = self.process and self.process.pid
        found -= self._own_spares()
        return {
            process for process in found if process.pid != server_pid and host.is_alive(process)
        }

    def _wind_down(self):
        # Only the server knows all that a sandbox has on the host, such as its cgroup.
        with contextlib.suppress(httpx.TransportError, AttributeError):
            self.api.delete_sandboxes()
        self.stop()

    def close(self):
        try:
            if self.process:
                self._wind_down()
        finally:
            if self.process:
                self._end(signal.SIGKILL)
            for process in self.other_processes():
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            until(lambda: not self.other_processes(), "the server's processes to end")
            self.http.close()
            Server.open_servers.remove(self)
            shutil.rmtree(self.folder)


def names_a_process(record):
    with contextlib.suppress(OSError, ValueError):
        return json.loads(record.read_text())["pid"] != 0
    return False


def recorded_vmm(record):
    """The process that a vm.json names, unless it has ended and another has its pid."""
    with contextlib.suppress(OSError, ValueError, KeyError, psutil.Error):
        process = psutil.Process(json.loads(record.read_text())["pid"])
        if host.is_alive(process) and process.create_time() <= record.stat().st_mtime + 2:
            return process
    return None
