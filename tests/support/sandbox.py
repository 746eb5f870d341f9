"""One sandbox and its commands, through the native API."""

from support.streams import WebSocket
from support.wait import until


def argv(command):
    """A string is a shell script."""
    return ["sh", "-c", command] if isinstance(command, str) else command


class Sandbox:
    def __init__(self, api, sandbox_id):
        self.api = api
        self.id = sandbox_id
        self.path = f"/v1/sandboxes/{sandbox_id}"

    def record(self):
        return self.api.get(self.path)

    def state(self):
        return self.record()["state"]

    def ready_condition(self):
        return next(c for c in self.record()["conditions"] if c["condition_type"] == "ready")

    def wait_for_state(self, state):
        until(lambda: self.state() == state, f"{self.id} to be {state}")

    def attempt(self, action):
        return self.api.attempt("POST", f"{self.path}:{action}")

    def act(self, *actions):
        """Runs each action to success, and returns the last operation."""
        return [self.api.operate("POST", f"{self.path}:{action}") for action in actions][-1]

    def delete(self):
        return self.api.operate("DELETE", self.path)

    def exists(self):
        return self.api.send("GET", self.path).status_code != 404

    def console(self):
        response = self.api.send("GET", f"{self.path}/console")
        assert response.status_code == 200, response.text
        return response.text

    def exec(self, command, key=None, **fields):
        return self.api.post(f"{self.path}:exec", {"command": argv(command)} | fields, key=key)

    def sh(self, command, **fields):
        """The stripped output of a command that must succeed."""
        result = self.exec(command, **fields)
        assert result["exit_code"] == 0, f"{command}: {result}"
        return result["stdout"].strip()

    def is_running(self, command_line):
        """Whether a process in the guest has exactly this command line."""
        return self.exec(["pgrep", "-xf", command_line])["exit_code"] == 0

    def command(self, command, key=True, **fields):
        body = {"command": argv(command)} | fields
        return Command(self, self.api.post(f"{self.path}/commands", body, key=key))

    def start(self, command, **fields):
        """Starts a command and leaves it running, with no reader."""
        started = self.command(command, **fields)
        with started.events() as stream:
            stream.until("process_started")
        return started


class Command:
    """A process session. `handle` is the answer that created it."""

    def __init__(self, sandbox, handle):
        self.api = sandbox.api
        self.handle = handle
        self.id = handle.get("process_id") or handle["id"]
        self.token = handle["attach"]["token"]
        self.events_path = handle["attach"]["events_url"]
        self.path = f"{sandbox.path}/processes/{self.id}"
        self.session_path = f"{sandbox.path}/sessions/{self.id}"
        self.data_plane = self.api.on_data_plane(self.token)

    def events(self, after=None):
        headers = {} if after is None else {"Last-Event-ID": str(after)}
        return self.data_plane.stream("GET", self.events_path, headers=headers)

    def run(self, after=None):
        return self.events(after).rest()

    def attach_refused(self, status, **options):
        return self.data_plane.refused(status, "GET", self.events_path, **options)

    def websocket(self, **options):
        """With no options, the token goes in the Authorization header."""
        url = self.api.server.data_url.replace("http", "ws", 1) + self.handle["attach"]["url"]
        options = options or {"additional_headers": {"Authorization": f"Bearer {self.token}"}}
        return WebSocket(url, **options)

    def process(self):
        return self.api.get(self.path)

    def wait_for_exit(self):
        until(lambda: self.process().get("state") == "exited", f"{self.id} to exit")

    def kill(self):
        self.api.post(f"{self.path}:kill")

    def signal(self, number):
        self.api.post(f"{self.path}:signal", {"signal": int(number)})
