"""Where things are in the guest."""

from pathlib import Path

SOURCE = Path(__file__).parent
# Only root may enter it, which is all that guards the kernels' sockets.
RUNTIME = Path("/run/sandlot-interpreter")
RESEED_ADDON = RUNTIME / "reseed.node"
# The agent rewrites it before a new sandbox or a fork takes any request.
SANDBOX_ENVIRONMENT = Path("/run/sandlot/environment")
