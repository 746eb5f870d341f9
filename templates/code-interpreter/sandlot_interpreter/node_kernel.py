"""JavaScript and TypeScript cells, run by repl.js in one Node.js process."""

import json
import subprocess
from typing import Any, ClassVar

from .piped_kernel import Child, PipedKernel
from .places import RESEED_ADDON, SOURCE
from .setting import Setting


def compile_addon() -> None:
    command = ["cc", "-shared", "-fPIC", "-nostdlib", "-o", RESEED_ADDON, SOURCE / "reseed.c"]
    subprocess.run(list(map(str, command)), check=True)


class JavaScriptKernel(PipedKernel):
    language_info: ClassVar[dict[str, Any]] = {"name": "javascript", "file_extension": ".js"}

    def start_child(self) -> Child:
        arguments = [str(SOURCE / "repl.js"), self.language_info["name"], str(RESEED_ADDON)]
        # Those checks would end the process when a timer's callback is interrupted.
        return Child(["node", "--no-force-async-hooks-checks", *arguments], cells_on_stdin=False)

    def encode(self, code: str, setting: Setting) -> str:
        return json.dumps({"code": code, **setting})

    def interrupt(self, child: Child) -> None:
        super().interrupt(child)
        child.send(json.dumps({"interrupt": True}))


class TypeScriptKernel(JavaScriptKernel):
    language_info: ClassVar[dict[str, Any]] = {"name": "typescript", "file_extension": ".ts"}
