"""Runs a guide as its reader would."""

import os
import re
import subprocess
import sys
from pathlib import Path

from support import settings


def blocks(markdown, language):
    return re.findall(rf"^```{language}\n(.*?)^```", markdown, re.M | re.S)


def client_environment(server, folder):
    """One in which `sandlot` finds this server, and `python3` has E2B's SDKs."""
    programs = folder / "programs"
    programs.mkdir()
    (programs / "sandlot").symlink_to(settings.BINARY)
    return {
        "PATH": f"{programs}:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "HOME": str(folder),
        "SANDLOT_DATA_DIR": str(server.data_dir),
        "SANDLOT_CACHE_DIR": str(server.cache_dir),
    }


def follow(page, server, folder, replacements=None, patience=3 * settings.PATIENCE):
    """`sh` blocks are run, and `text` blocks are their output. `console` blocks are left out."""
    guide = (settings.REPO / "docs" / page).read_text()
    for old, new in (replacements or {}).items():
        guide = guide.replace(old, new)
    result = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", "".join(blocks(guide, "sh"))],
        cwd=folder,
        env=client_environment(server, folder),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=patience,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout == "".join(blocks(guide, "text")) != "", result.stderr
