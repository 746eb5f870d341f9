"""The routes that a server logs as its own, and who the manual says may use each.

The rights are written here a second time on purpose. A route that no rule names counts as one that
needs a key with a user, so a new route that is open by mistake fails the tests.
"""

import re
from dataclasses import dataclass

PUBLIC = {
    "GET /healthz",
    "GET /readyz",
    "GET /llms.txt",
    "GET /openapi-m1.json",
    "GET /openapi.json",
    "POST /auth/v1/sessions",
    "POST /auth/v1/login-codes:redeem",
}
SIGNED = {"PUT /templates/{name}/files/{hash}"}
FOR_EVERY_KEY = {"GET /auth/v1/me", "GET /openapi-full.json", "POST /mcp"}
FOR_ADMINISTRATORS = re.compile(
    r"GET /admin/api/v1/(orgs/\{id\}(/quota)?|audit-events)"
    r"|\w+ /admin/api/v1/(orgs/\{id\}/(users|api-keys|master-key)|users/).*"
)


@dataclass(frozen=True)
class Route:
    table: str
    method: str
    pattern: str

    def __str__(self):
        return f"{self.method} {self.pattern}"

    @property
    def is_unsupported(self):
        return self.table == "native" and self.method == "*"

    @property
    def needs_key(self):
        is_open = self.is_unsupported or str(self) in PUBLIC | SIGNED
        return self.table in ("native", "e2b") and not is_open

    @property
    def needs_administrator(self):
        return self.needs_key and self.pattern.startswith(("/admin/", "/metrics"))

    @property
    def needs_operator(self):
        return self.needs_administrator and not FOR_ADMINISTRATORS.fullmatch(str(self))

    @property
    def changes_something(self):
        reads_files = self.pattern.endswith(("files:stat", "files:list", "files:read"))
        return self.method != "GET" and not reads_files and str(self) not in FOR_EVERY_KEY


def routes_of(server):
    """It must have been started with `--log-level debug`."""
    logged = re.findall(r"route of (\w+): (\S+) (\S+)", server.log())
    routes = [Route(*parts) for parts in logged]
    assert {route.table for route in routes} == {"native", "e2b", "data", "envd"}
    return routes
