"""A client of the native API that checks every answer against the OpenAPI document."""

import uuid
from dataclasses import dataclass

from support import contract
from support.sandbox import Sandbox
from support.settings import PATIENCE
from support.streams import EventStream

WAIT = {"Prefer": f"wait={min(int(PATIENCE), 300)}"}


def unique(prefix="test"):
    return f"{prefix}-{uuid.uuid4().hex[:12]}"


def unknown_id(prefix):
    return f"{prefix}_01900000-0000-7000-8000-000000000000"


@dataclass
class Refusal:
    code: str
    message: str
    details: dict


class Api:
    """Calls `server` with one bearer token. It follows the server to new ports after a restart."""

    def __init__(self, server, token, data_plane=False):
        self.server = server
        self.token = token
        self.data_plane = data_plane

    def _send(self, method, path, body=None, *, key=True, headers=None, **options):
        """`key` is the Idempotency-Key: True for a new one where it is required, None for none."""
        operation = contract.find_operation(method, path.partition("?")[0])
        if operation and operation.on_data_plane != self.data_plane:
            operation = None
        if key is True:
            key = unique() if not operation or operation.needs_idempotency_key else None
        sent = {"Authorization": self.token and f"Bearer {self.token}", "Idempotency-Key": key}
        sent = {name: value for name, value in (sent | (headers or {})).items() if value}
        origin = self.server.data_url if self.data_plane else self.server.url
        request = self.server.http.build_request(
            method, origin + path, json=body, headers=sent, **options
        )
        response = self.server.http.send(request, stream=True)
        if not response.headers.get("content-type", "").startswith("text/event-stream"):
            response.read()
        if not operation:
            return response, contract.check_unrouted(response, self.data_plane)
        return response, contract.check_response(operation, response)

    def send(self, method, path, body=None, **options):
        """Returns the response, whatever its status."""
        response, _ = self._send(method, path, body, **options)
        response.close()
        return response

    def call(self, method, path, body=None, **options):
        """Returns the JSON of a response that must be a success."""
        response = self.send(method, path, body, **options)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json()

    def get(self, path, **params):
        return self.call("GET", path, params=params)

    def post(self, path, body=None, **options):
        return self.call("POST", path, body, **options)

    def refused(self, status, method, path, body=None, **options):
        response = self.send(method, path, body, **options)
        assert response.status_code == status, f"{method} {path}: {response.text:.1000}"
        error = response.json()["error"] if self.data_plane else response.json()
        details = {detail["key"]: detail["value"] for detail in error.get("details", [])}
        return Refusal(error["code"], error["message"], details)

    def stream(self, method, path, body=None, headers=None, **options):
        headers = {"Accept": "text/event-stream"} | (headers or {})
        response, schema = self._send(method, path, body, headers=headers, **options)
        assert not response.is_closed, f"{method} {path}: {response.status_code} {response.text}"
        return EventStream(response, schema)

    def pages(self, path, **params):
        while True:
            page = self.get(path, **params)
            yield page["data"]
            if page["next_cursor"] is None:
                return
            params["cursor"] = page["next_cursor"]

    def list(self, path, **params):
        return [item for page in self.pages(path, **params) for item in page]

    def finish(self, accepted):
        """Waits for an accepted operation to end, and returns it."""
        operation = accepted.get("operation")
        while not (operation and operation["completed_at"]):
            operation = self.call("GET", f"/v1/operations/{accepted['operation_id']}", headers=WAIT)
        return operation

    def attempt(self, method, path, body=None, **options):
        """Runs an operation to its end, which may be a failure."""
        return self.finish(self.call(method, path, body, headers=WAIT, **options))

    def operate(self, method, path, body=None, **options):
        operation = self.attempt(method, path, body, **options)
        assert operation["state"] == "succeeded", f"{method} {path}: {operation['terminal_error']}"
        return operation

    def create(self, **fields):
        operation = self.operate("POST", "/v1/sandboxes", {"template": "base"} | fields)
        self.server.seen_sandbox_ids.add(operation["target_id"])
        return Sandbox(self, operation["target_id"])

    def delete_sandboxes(self):
        for record in self.list("/v1/sandboxes"):
            Sandbox(self, record["id"]).delete()

    def on_data_plane(self, token):
        return Api(self.server, token, data_plane=True)
