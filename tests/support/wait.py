import time

from support.settings import PATIENCE, SLOWNESS


def until(probe, what, patience=PATIENCE):
    """Returns the probe's first true result. For changes that no event announces."""
    deadline = time.monotonic() + patience
    while not (result := probe()):
        assert time.monotonic() < deadline, f"gave up after {patience} s waiting for {what}"
        time.sleep(min(0.05 * SLOWNESS, 1))
    return result
