"""What the environment says about this run."""

import os
from pathlib import Path

REPO = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("SANDLOT_BIN") or REPO / "build/bin/sandlot").resolve()
CACHE_DIR = Path(
    os.environ.get("SANDLOT_CACHE_DIR")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sandlot"
)
VMM = os.environ.get("SANDLOT_TEST_VMM") or "qemu"
ACCEL = os.environ.get("SANDLOT_TEST_ACCEL") or "tcg"
ISOLATION = "emulated" if ACCEL == "tcg" else "kvm"
# Only root can run the server as somebody else.
USER = (os.environ.get("SANDLOT_TEST_USER") or None) if os.geteuid() == 0 else None
# Whether tools/in-test-network.sh runs this, and whether the shared server is then a fleet.
IN_TEST_NETWORK = "SANDLOT_TEST_NETWORK" in os.environ
CLUSTER = os.environ.get("SANDLOT_TEST_CLUSTER") == "1"
SLOWNESS = float(os.environ.get("SANDLOT_TEST_SLOWNESS") or 1)

# Seconds to wait for something that should happen. No passing test waits this long.
PATIENCE = 60 * SLOWNESS
MIB = 1024 * 1024
