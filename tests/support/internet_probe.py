"""Sets a sandbox's network policy, and tries from inside it what gets through."""

import shlex

from support.internet import ECHO_PORT, GUEST_CA
from support.settings import PATIENCE

DENIED = "-"


def policy(default_action, allow=(), deny=()):
    egress = {"default_action": default_action, "allow": list(allow), "deny": list(deny)}
    return {"version": "v1", "egress": egress}


def only(*selectors):
    return policy("deny", selectors)


class Probe:
    """Each probe returns, for each target, the stand-in's address that answered, or DENIED."""

    def __init__(self, sandbox):
        self.sandbox = sandbox

    def set(self, new_policy):
        self._change({"mode": "set", "policy": new_policy})

    def inherit(self):
        self._change({"mode": "inherit_template_default"})

    def _change(self, change):
        self.sandbox.api.operate("PATCH", self.sandbox.path, {"network_policy": change})

    def get(self, *urls, options=()):
        # One curl tries them all, since programs are slow to start under emulation.
        limit = ["--max-time", str(PATIENCE / 3)]
        curl = ["curl", "--silent", "--globoff", "--write-out", r"\n", *limit, *options, *urls]
        # So is reading the system's whole store of authorities.
        result = self.sandbox.exec(curl, env={"CURL_CA_BUNDLE": GUEST_CA})
        return [line or DENIED for line in result["stdout"].splitlines()]

    def resolve(self, *names):
        script = f'for name in {shlex.join(names)}; do echo $(getent ahostsv4 "$name"); done'
        lines = self.sandbox.exec(script)["stdout"].splitlines()
        return [line.partition(" ")[0] or DENIED for line in lines]

    def echo_udp(self, *addresses):
        """A datagram that is denied gets no answer, so this waits a moment for each of those."""
        script = f"""for address; do
            exec 3<>"/dev/udp/$address/{ECHO_PORT}"; printf %s "$address" >&3
            echo "$(timeout 2 dd bs=100 count=1 status=none <&3)"
        done"""
        lines = self.sandbox.exec(["bash", "-c", script, "-", *addresses])["stdout"].splitlines()
        return [line or DENIED for line in lines]

    def log(self, **wanted):
        entries = self.sandbox.api.list(f"{self.sandbox.path}/network-log", limit=1000)
        return [entry for entry in entries if wanted.items() <= entry.items()]

    def readiness(self):
        conditions = self.sandbox.record()["conditions"]
        return next(each for each in conditions if each["condition_type"] == "network_ready")
