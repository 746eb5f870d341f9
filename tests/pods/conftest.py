import os

import pytest
from lab_cluster import LabCluster


@pytest.fixture(scope="session")
def lab():
    if "SANDLOT_TEST_NETWORK" not in os.environ or os.geteuid() != 0:
        pytest.skip("pods run only under `./dev test pods`, as root")
    with LabCluster() as cluster:
        yield cluster.start()
