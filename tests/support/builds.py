"""Builds of templates, through the native API."""

import hashlib
import io
import re
import tarfile
from dataclasses import dataclass
from urllib.parse import quote

from support.api import WAIT, unique
from support.wait import until


@dataclass
class Link:
    target: str
    hard: bool = False


def archive(files, mtime=1_700_000_000):
    """A gzipped tar. Each path maps to a Link, to its content, or to its content and mode."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1) as tar:
        for path, content in files.items():
            entry = tarfile.TarInfo(path)
            entry.mtime, entry.uid, entry.gid = mtime, 501, 20
            if isinstance(content, Link):
                entry.type = tarfile.LNKTYPE if content.hard else tarfile.SYMTYPE
                entry.linkname = content.target
                tar.addfile(entry)
                continue
            data, entry.mode = content if isinstance(content, tuple) else (content, 0o644)
            data = data.encode() if isinstance(data, str) else data
            entry.size = len(data)
            tar.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def upload(api, content):
    key = "sha256:" + hashlib.sha256(content).hexdigest()
    headers = {"Content-Type": "application/octet-stream"}
    api.call("PUT", f"/v1/template-uploads/{quote(key)}", content=content, headers=headers)
    return key


class Build:
    """Starts one. `context` is what archive() takes, or a tar."""

    def __init__(self, api, dockerfile=None, context=None, name=None, **fields):
        self.api = api
        self.name = name or unique()
        if dockerfile is not None:
            fields["dockerfile"] = dockerfile
        if context is not None:
            fields["context"] = upload(
                api, context if isinstance(context, bytes) else archive(context)
            )
        self.record = api.post(f"/v1/templates/{self.name}/builds", fields)
        self.path = f"/v1/templates/{self.name}/builds/{self.record['id']}"

    def ended(self):
        def has_ended():
            self.record = self.api.call("GET", self.path, headers=WAIT)
            return self.record["completed_at"]

        while not has_ended():
            pass
        return self

    def succeeded(self):
        assert self.ended().record["state"] == "succeeded", self.record["error"]
        return self

    def failed(self):
        assert self.ended().record["state"] == "failed", self.record
        return self

    def cancel(self):
        self.record = self.api.post(f"{self.path}:cancel")
        return self

    def lines(self):
        return [entry["message"] for entry in self.api.list(f"{self.path}/logs", limit=100)]

    def wait_for_line(self, line):
        def seen():
            record = self.api.get(self.path)
            if line in self.lines():
                return True
            assert not record["completed_at"], f"it ended without {line!r}: {record['error']}"
            return False

        until(seen, f"the build to log {line!r}")
        return self

    def cached(self):
        """The titles of the steps that came from the cache."""
        found = (re.fullmatch(r"Step \S+ \(cached\): (.*)", line) for line in self.lines())
        return [match[1] for match in found if match]

    def boots(self):
        return self.lines().count("Starting a VM")
