"""A cap on a server's memory."""

import contextlib
import resource
from pathlib import Path

from support import host
from support.settings import MIB

# Address space that is promised and mostly untouched: threads' stacks, and strings' spare room.
UNTOUCHED = 512 * MIB


def _bytes_of(server, field):
    return int(host.status_of(server.process)[field].split()[0]) * 1024


@contextlib.contextmanager
def growing_at_most(server, mib):
    """Fails if the server's peak rose by more. Far beyond that, the kernel refuses it memory.

    Start no VM inside, since its VMM would inherit the cap.
    """
    if server.is_sanitized():
        yield
        return
    pid = server.process.pid
    Path(f"/proc/{pid}/clear_refs").write_text("5")  # The peak starts again from here.
    before = _bytes_of(server, "VmRSS")
    usual = resource.prlimit(pid, resource.RLIMIT_DATA)
    cap = _bytes_of(server, "VmData") + mib * MIB + UNTOUCHED
    resource.prlimit(pid, resource.RLIMIT_DATA, (cap, usual[1]))
    try:
        yield
        growth = (_bytes_of(server, "VmHWM") - before) / MIB
    finally:
        resource.prlimit(pid, resource.RLIMIT_DATA, usual)
    print(f"the server grew by {growth:.1f} MiB, and may by {mib}")
    assert growth <= mib
