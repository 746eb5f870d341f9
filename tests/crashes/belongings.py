"""One of each thing that users keep on a server, and the proof that another server has them."""

from notes import read_note, write_note
from support.api import Api, unique
from support.builds import Build
from support.sandbox import Sandbox
from support.snapshots import snapshot
from support.tenant import Tenant

HOST = "api.example.test"


def trusting(internet):
    """The configuration of a server that puts secrets into requests to the stand-ins."""
    return f'[egress]\nextra_ca_file = "{internet.ca_file}"\n'


def policy_with_a_secret(api, value):
    api.call("PUT", "/v1/secrets/token", {"value": value})
    body = {"provider": "local", "request_id": unique(), "secret_name": "token"}
    reference = api.post("/v1/credential-references", body)["credential_reference_id"]
    binding = {"header_name": "Authorization", "credential_reference_id": reference}
    rule = {
        "rule_id": "api",
        "destination": {"exact_host": HOST},
        "credential_header_bindings": [binding],
    }
    return {"version": "v1", "tls_interception": "on", "network_credential_rules": [rule]}


class Belongings:
    def __init__(self, server, with_template):
        tenant = Tenant(server, role="organization_admin")
        api = tenant.api
        self.keys = server.api.token, api.token
        self.secret = unique("secret")

        suspended = api.create()
        change = {"mode": "set", "policy": policy_with_a_secret(api, self.secret)}
        api.operate("PATCH", suspended.path, {"network_policy": change})
        self.snapshots_note = write_note(suspended)
        self.snapshot = snapshot(suspended, label="kept")
        self.suspended_note = write_note(suspended)
        suspended.act("suspend")
        self.suspended_id = suspended.id

        self.template = None
        if with_template:
            self.template = Build(api, "FROM base\nRUN echo built >/built").succeeded().name

    def api_on(self, server):
        return Api(server, self.keys[1])

    def check_on(self, server, internet):
        assert server.api.token == self.keys[0]
        api = self.api_on(server)

        woken = Sandbox(api, self.suspended_id)
        assert woken.state() == "suspended"
        woken.act("wake")
        assert read_note(woken) == self.suspended_note
        mark = unique()
        woken.sh(f"curl -sS https://{HOST}/{mark}")
        sent = [each.headers["Authorization"] for each in internet.requests if mark in each.path]
        assert sent == [self.secret]
        # This save builds on the layers of the other server's.
        woken.act("suspend", "wake")
        assert read_note(woken) == self.suspended_note

        assert api.get(f"/v1/snapshots/{self.snapshot['id']}").items() >= self.snapshot.items()
        assert read_note(api.create(template="kept")) == self.snapshots_note
        if self.template:
            assert api.create(template=self.template).sh("cat /built") == "built"
