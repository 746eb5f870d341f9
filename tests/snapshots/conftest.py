import pytest
from support.tenant import Tenant


@pytest.fixture
def api(server):
    """An organization of the test's own, so that lists hold only what the test made."""
    own = Tenant(server).api
    yield own
    own.delete_sandboxes()
    for record in own.list("/v1/snapshots"):
        own.send("DELETE", f"/v1/snapshots/{record['id']}")
