"""An organization with one real object of each kind, and a valid request for each route."""

import re
from dataclasses import dataclass

from support.api import unique, unknown_id
from support.builds import Build
from support.e2b import e2b_id
from support.tenant import Tenant

SURFACES = ["native", "ecw"]
UPLOAD_HASH = "a" * 64
PASSWORD = "a password of the test"


@dataclass
class Request:
    method: str
    path: str
    body: dict | None = None
    is_e2b: bool = False

    def __str__(self):
        return f"{self.method} {self.path}"


def send(server, request, key):
    headers = {"Idempotency-Key": unique()}
    if key:
        headers |= {"X-API-KEY": key} if request.is_e2b else {"Authorization": f"Bearer {key}"}
    url = server.url + request.path
    return server.http.request(request.method, url, json=request.body, headers=headers)


class Organization(Tenant):
    """`key` is its administrator's, for both APIs."""

    def __init__(self, server):
        super().__init__(server, role="organization_admin")
        self.key = self.issue_key(SURFACES, user_id=self.user_id).token
        self.mark = unique("private")
        self.sandbox = self.api.create(
            name=self.mark,
            env={"MARK": self.mark},
            network_policy={"egress": {"default_action": "deny"}},
        )

    def add_user(self, role="member"):
        user = {"email": f"{unique()}@example.com", "role": role}
        return self.server.api.post(f"{self.path}/users", user)["id"]

    def e2b(self, method, path, body=None):
        response = send(self.server, Request(method, path, body, is_e2b=True), self.key)
        assert response.is_success, response.text
        return response.json()

    def port_session(self, port=80):
        body = {"port": port, "protocol": "http"}
        return self.api.post(f"{self.sandbox.path}/port-sessions", body)


class Owner(Organization):
    def __init__(self, server):
        super().__init__(server)
        api, sandbox = self.api, self.sandbox
        self.name = unique("name")  # Of a template, a secret, a snapshot and an upload.
        self.member_id = self.add_user()
        spare = {"name": self.mark, "allowed_surfaces": SURFACES}
        self.key_id = api.post(f"{self.path}/api-keys", spare)["api_key"]["id"]
        sandbox.sh("mkdir folder; echo $MARK | tee file spare moved folder/file")
        api.post(f"{sandbox.path}/files:changes_enable", {"roots": ["/home/user"]})
        api.post(f"{sandbox.path}/ports/80/open", {"visibility": "private"})
        self.process = sandbox.start(["sleep", "3600"])
        taken = api.operate("POST", f"{sandbox.path}/snapshots", {"label": self.name})
        self.operation_id, self.snapshot_id = taken["id"], taken["result"]["snapshot_id"]
        api.call("PUT", f"/v1/secrets/{self.name}", {"value": "v", "metadata": {"m": self.mark}})
        reference = {"provider": "local", "request_id": "r", "secret_name": self.name}
        made = api.post("/v1/credential-references", reference)
        self.reference_id = made["credential_reference_id"]
        api.call("PUT", f"/v1/template-uploads/{self.name}", content=self.mark)
        api.post("/v1/templates", {"name": self.name, "description": self.mark})
        build = Build(api, name=self.name, template="base", tags=["latest", "spare", "other"])
        self.build_id = build.succeeded().record["id"]
        self.release_id = api.get(f"/v1/templates/{self.name}")["variants"][0]["id"]

    def make_again(self, collection):
        """For the second of two APIs that delete the same object."""
        if collection == "sandboxes":
            self.sandbox = self.api.create()
        elif collection == "secrets":
            self.api.call("PUT", f"/v1/secrets/{self.name}", {"value": "v"})
        else:
            self.api.post(f"/v1/{collection}", {"name": self.name})

    def identifiers(self):
        """What no answer to an outsider may hold, unless the request did."""
        ids = [self.id, self.user_id, self.member_id, self.key_id, self.operation_id]
        ids += [self.sandbox.id, self.process.id, self.snapshot_id, self.build_id, self.release_id]
        return [self.mark, *(each.partition("_")[2] for each in ids)]

    def belongings(self):
        """All that a refused request must leave as it was."""
        paths = [
            self.path,
            f"{self.path}/quota",
            f"{self.path}/users",
            f"{self.sandbox.path}/ports",
        ]
        paths += ["/v1/snapshots", "/v1/secrets", f"/v1/templates/{self.name}"]
        paths += [f"/v1/templates/{self.name}/builds", f"/v1/template-uploads/{self.name}"]
        found = {path: self.api.get(path) for path in paths}
        found["sandboxes"] = [
            (each["id"], each["state"], each["metadata"], each["network_policy"])
            for each in self.api.list("/v1/sandboxes")
        ]
        keys = self.api.list(f"{self.path}/api-keys")
        found["key"] = next(key for key in keys if key["id"] == self.key_id)
        found["operations"] = self.server.api.list("/admin/api/v1/operations", org_id=self.id)
        found["process"] = self.api.get(self.process.path)
        found["files"] = self.sandbox.sh("grep -r . file spare moved folder; ls")
        return found

    def value_of(self, collection, route):
        """For the parameter that follows this segment of a path."""
        is_e2b = route.table == "e2b"
        values = {
            "sandboxes": e2b_id(self.sandbox) if is_e2b else self.sandbox.id,
            "builds": self.build_id.removeprefix("bld_") if is_e2b else self.build_id,
            "operations": self.operation_id,
            "processes": self.process.id,
            "sessions": self.process.id,
            "snapshots": self.snapshot_id,
            "ports": "80",
            "tags": "spare",
            "files": UPLOAD_HASH,
            "credential-references": self.reference_id,
            "template-releases": self.release_id,
            "orgs": self.id,
            "users": self.member_id,
            "api-keys": self.key_id,
            # These belong to no organization.
            "nodes": unknown_id("node"),
            "warm-pools": unknown_id("pool"),
        }
        named = ["templates", "system-templates", "aliases", "secrets", "template-uploads"]
        values |= dict.fromkeys(named, self.name)
        assert collection in values, f"the access test has no object for {route}; add one"
        return values[collection]

    def body_of(self, route):
        """By the end of the route. The last that fits wins."""
        command = {"command": ["true"]}
        bodies = {
            "": {},
            "/sandboxes": {"template": self.name, "templateID": self.name},
            "/v1/sandboxes/{id}": {"metadata": {"changed": True}},
            ":set_timeout": {"timeout": "1h"},
            "/timeout": {"timeout": 3600},
            ":exec": command,
            "/commands": command,
            "/process-sessions": command,
            "/file-watch-sessions": {"path": "/tmp"},
            "/port-sessions": {"port": 80, "protocol": "http"},
            "/protocol-sessions": {"port": 80, "protocol": "cdp"},
            ":signal": {"signal": 18},
            "files:stat": {"path": "file"},
            "files:list": {"path": "folder"},
            "files:read": {"path": "file", "length": 100},
            "files:write": {"path": "file", "data_base64": "eA=="},
            "files:write_batch": {"entries": [{"path": "file", "data_base64": "eA=="}]},
            "files:mkdir": {"path": "made"},
            "files:remove": {"path": "spare"},
            "files:rename": {"old_path": "moved", "new_path": "elsewhere"},
            "files:changes_enable": {"roots": ["/home/user"]},
            "files:modified": {"window_seconds": 60},
            ":rollback": {"snapshot_name": self.snapshot_id},
            "/secrets": {"name": self.name, "value": "changed"},
            "/secrets/{name}": {"value": "changed"},
            "/credential-references": {
                "provider": "local",
                "request_id": "another",
                "secret_name": self.name,
            },
            "/templates": {"name": self.name},
            "/v1/templates/{name}": {"description": "changed"},
            "/tags/{tag}": {"target": "latest"},
            "/templates/tags": {"target": self.name, "name": self.name, "tags": ["other"]},
            "/builds": {"template": self.name},
            "/builds/{build_id}": {"fromTemplate": self.name},
            "/users": {"email": "new@example.com", "role": "organization_admin"},
            "/role": {"role": "organization_admin"},
            "/password": {"password": PASSWORD},
            "/api-keys": {"name": "new", "allowed_surfaces": SURFACES},
            "/mcp": {"jsonrpc": "2.0", "id": 1, "method": "tools/list"},
        }
        return [body for end, body in bodies.items() if route.pattern.endswith(end)][-1]

    def aim(self, route, sandbox_id=None):
        """`sandbox_id` takes the place of its own sandbox, but not of what is beneath that."""

        def fill(match):
            is_swapped = sandbox_id and match[1] == "sandboxes"
            return f"{match[1]}/{sandbox_id if is_swapped else self.value_of(match[1], route)}"

        path = re.sub(r"([\w-]+)/\{\w+\}", fill, route.pattern)
        path = re.sub(r"\{\w+\.\.\.\}", "anything", path)
        if route.pattern.endswith(("/files", "/archive")):
            path += "?path=" + ("file" if path.endswith("/files") else "folder")
        method = "GET" if route.method == "*" else route.method
        body = None if method == "GET" else self.body_of(route)
        return Request(method, path, body, is_e2b=route.table == "e2b")
