import pytest
from disk_faults import TracedServer, compile_library
from support.internet import Internet


@pytest.fixture(scope="session")
def fault_library(tmp_path_factory):
    return compile_library(tmp_path_factory.mktemp("disk-faults"))


@pytest.fixture(scope="module")
def traced(fault_library):
    with TracedServer(fault_library) as server:
        yield server.start()


@pytest.fixture(scope="module")
def internet():
    with Internet() as stand_ins:
        yield stand_ins
