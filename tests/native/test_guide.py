"""docs/first-sandbox.md does what it says."""

import os
import re
import subprocess

from support import settings

GUIDE = (settings.REPO / "docs/first-sandbox.md").read_text()


def test_the_guides_commands_print_what_it_shows(server, tmp_path):
    # `sh` blocks are run, and `text` blocks are their output. The `console` block starts a server.
    script = "".join(re.findall(r"^```sh\n(.*?)^```", GUIDE, re.M | re.S))
    shown = "".join(re.findall(r"^```text\n(.*?)^```", GUIDE, re.M | re.S))
    (tmp_path / "build/bin").mkdir(parents=True)
    (tmp_path / "build/bin/sandlot").symlink_to(settings.BINARY)
    result = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        cwd=tmp_path,
        env={"PATH": os.environ["PATH"], "SANDLOT_DATA_DIR": str(server.data_dir)},
        capture_output=True,
        text=True,
        timeout=settings.PATIENCE,
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout == shown
