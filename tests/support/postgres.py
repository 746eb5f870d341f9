"""A real PostgreSQL on the test network, which checks passwords and sorts as English does."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

from support import network
from support.api import unique
from support.daemon import Daemon

USER = "sandlot"
SETTINGS = {
    "unix_socket_directories": "",
    "fsync": "off",
    "autovacuum": "off",
    "shared_buffers": "32MB",
    "max_connections": 200,
    # Unlike the default kind, these are files in the data folder, and so go with it.
    "dynamic_shared_memory_type": "mmap",
}


def program(name):
    """Debian keeps these off the PATH."""
    versions = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    assert versions, "PostgreSQL is not installed; ./dev test cluster installs it"
    return versions[-1]


class Postgres(Daemon):
    """Its user owns the databases that `new_database` makes, and is no superuser."""

    stop_signal = signal.SIGQUIT  # Ends every connection at once, as a crash does.

    def __init__(self):
        super().__init__()
        self.address, self.port = network.own_address(), network.new_port()
        self.password = unique("password")
        self.password_file = self.folder / "password"
        self.password_file.write_text(self.password + "\n")
        self._as_user = []
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(self.folder, "postgres")
            self._as_user = ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"]
        self.folder.chmod(0o755)
        self._run(
            *("initdb", "--pgdata=data", "--no-sync", "--username=postgres", "--encoding=UTF8"),
            *("--locale=C.UTF-8", "--locale-provider=icu", "--icu-locale=en-US"),
        )
        (self.folder / "data/pg_hba.conf").write_text("host all all all scram-sha-256\n")
        role = f"CREATE ROLE {USER} LOGIN CREATEDB PASSWORD '{self.password}'"
        self._run("postgres", "--single", "-F", "-D", "data", "postgres", input=role)

    def _run(self, name, *arguments, input=""):
        done = subprocess.run(
            [*self._as_user, program(name), *arguments],
            cwd=self.folder,
            input=input,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, f"{name}: {done.stderr}"
        return done.stdout

    def command(self):
        settings = SETTINGS | {"listen_addresses": self.address, "port": self.port}
        options = [f"--{name}={value}" for name, value in settings.items()]
        return [*self._as_user, program("postgres"), "-D", "data", *options]

    def answers(self):
        probe = [program("pg_isready"), "--quiet", f"--dbname={self.url()}"]
        return network.accepts(self.address, self.port) and subprocess.run(probe).returncode == 0

    def url(self, database="postgres", with_password=False):
        login = f"{USER}:{self.password}" if with_password else USER
        return f"postgresql://{login}@{self.address}:{self.port}/{database}"

    def sql(self, statement, database="postgres"):
        """The rows, each as a list of strings."""
        options = ["--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--field-separator=\t"]
        url = self.url(database, with_password=True)
        rows = self._run("psql", *options, "--set=ON_ERROR_STOP=1", url, input=statement)
        return [row.split("\t") for row in rows.splitlines()]

    def dump(self, database):
        return self._run("pg_dump", self.url(database, with_password=True))

    def new_database(self, copy_of=None):
        name = unique("db").replace("-", "_")
        self.sql(f"CREATE DATABASE {name}")
        if copy_of:
            self.sql(self.dump(copy_of), name)
        return name

    def config(self, database):
        """Sandlot's settings for it."""
        return f'[postgres]\nurl = "{self.url(database)}"\npassword_file = "{self.password_file}"\n'
