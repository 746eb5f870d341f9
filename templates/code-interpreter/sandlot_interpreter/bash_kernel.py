"""Bash cells, sourced by one shell. It is interactive, since only such a shell survives Ctrl-C."""

import os
import re
import secrets
import shlex
from pathlib import Path
from typing import Any, ClassVar

from .piped_kernel import Child, PipedKernel
from .places import SOURCE
from .setting import Setting


class BashKernel(PipedKernel):
    language_info: ClassVar[dict[str, Any]] = {"name": "bash", "file_extension": ".sh"}

    def start_child(self) -> Child:
        options = ["--noediting", "--rcfile", str(SOURCE / "bashrc.sh"), "-i", "-s"]
        return Child(["bash", *options], cells_on_stdin=True)

    def encode(self, code: str, setting: Setting) -> str:
        folder = Path(self.parent.connection_file).parent
        lines = [f"export {each}" for each in _assignments(setting["environment"])]
        if setting["reseed"]:
            lines.append(f"RANDOM={secrets.randbits(31)}")
        words = [*_assignments(setting["cell_environment"]), "source", f"{folder}/cell"]
        (folder / "cell").write_bytes(os.fsencode(code.replace("\r\n", "\n")))
        (folder / "run").write_bytes(os.fsencode("\n".join([*lines, " ".join(words)])))
        return f"__sandlot_begin; builtin source {folder}/run </dev/null 2>&$__sandlot_errors"


def _assignments(environment: dict[str, str]) -> list[str]:
    return [
        f"{name}={shlex.quote(value)}"
        for name, value in environment.items()
        if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name)
    ]
