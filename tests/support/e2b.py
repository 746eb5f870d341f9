"""Bridges between E2B's SDK and the rest of the test support."""

import os
import uuid

from support.sandbox import Sandbox


def variables(server):
    """Every E2B_* setting that `sandlot env` prints."""
    return {name: value for name, value in server.env.items() if name.startswith("E2B_")}


def point_at(server, monkeypatch):
    """Leaves the SDK no setting but this server's, and no proxy."""
    for name in list(os.environ):
        if name.startswith("E2B_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for name, value in variables(server).items():
        monkeypatch.setenv(name, value)


def e2b_id(sandbox):
    """Of a sandbox that was made through the native API."""
    return sandbox.id.removeprefix("sbx_").replace("-", "")


def native(server, sandbox):
    """The SDK's sandbox, through the native API."""
    return Sandbox(server.api, f"sbx_{uuid.UUID(sandbox.sandbox_id)}")


def control(server, method, path, body=None, *, key=None, headers=None, **options):
    """A request to E2B's control plane, without the SDK."""
    headers = {"X-API-KEY": key or server.env["E2B_API_KEY"]} | (headers or {})
    return server.http.request(method, server.url + path, json=body, headers=headers, **options)
