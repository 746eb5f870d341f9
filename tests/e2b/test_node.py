"""Runs the tests in node/, of the npm SDK and E2B's command line, against the shared server."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support.e2b import variables
from support.settings import PATIENCE, REPO

FOLDER = Path(__file__).parent / "node"
# tools/node.sh links it, once it has found a Node.js that is new enough.
NODE = REPO / "build/node/node"


@pytest.mark.timeout(15 * PATIENCE)
@pytest.mark.parametrize("name", sorted(path.name for path in FOLDER.glob("*.test.js")))
def test_node(server, tmp_path, name):
    if not (shutil.which(NODE) and (FOLDER / "node_modules").is_dir()):
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("Node.js 22 or the npm packages are missing; `./dev test e2e` installs them")
    if name.startswith("interpreter"):
        # Making its image and its snapshot takes longer than the SDK waits.
        server.api.create(template="code-interpreter-v1").delete()
    # No setting, proxy or login of the developer's, and no check for updates.
    env = variables(server) | {"HOME": tmp_path, "PATH": os.defpath, "NO_UPDATE_NOTIFIER": "1"}
    result = subprocess.run(
        [NODE, "--test", "--test-reporter=spec", "--test-force-exit", name],
        cwd=FOLDER,
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=3 * PATIENCE,
    )
    print(result.stdout)
    assert result.returncode == 0
