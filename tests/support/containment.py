"""What must hold, whatever one sandbox does."""

import contextlib

from support import host
from support.api import unique
from support.files import Files
from support.memory import growing_at_most


def assert_works(sandbox):
    word = unique()
    Files(sandbox).write("/tmp/word", word.encode())
    assert sandbox.sh(["cat", "/tmp/word"]) == word


@contextlib.contextmanager
def contained(sandbox, neighbour, mib=24):
    """Leave the misbehaviour going at the end: the neighbour must work, and a delete succeed."""
    server = sandbox.api.server
    vmm = server.vmm_of(sandbox)
    with growing_at_most(server, mib):
        yield
        assert_works(neighbour)
        sandbox.delete()
    assert not sandbox.exists()
    assert not host.is_alive(vmm)
    assert not server.folder_of(sandbox).exists()
