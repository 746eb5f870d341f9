"""Templates and recipes, through the native API."""

import base64

from support.api import unique
from support.builds import Build


def recipe(*steps, base="base"):
    return {"origin": {"type": "from_template", "base": base}, "steps": list(steps)}


def run(command, **fields):
    return {"type": "run", "command": command} | fields


def env(**variables):
    return {"type": "env", "vars": variables}


def copy(content, dest):
    return {"type": "copy", "inline_bytes_base64": base64.b64encode(content).decode(), "dest": dest}


class Template:
    """A name, which need not be a template's yet."""

    def __init__(self, api, name=None):
        self.api = api
        self.name = name or unique("template")
        self.path = f"/v1/templates/{self.name}"

    def start(self, *steps, **fields):
        return Build(self.api, name=self.name, **{"recipe": recipe(*steps)} | fields)

    def build(self, *steps, **fields):
        return self.start(*steps, **fields).succeeded().record

    def tags(self):
        """Each tag's digest."""
        variants = self.api.get(self.path)["variants"]
        return {tag: variant["content_hash"] for variant in variants for tag in variant["tags"]}

    def delete(self):
        assert self.api.send("DELETE", self.path).status_code == 204
