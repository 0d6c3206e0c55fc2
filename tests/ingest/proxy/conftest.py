import pytest


@pytest.fixture
def vlog(vlog):
    vlog("init")
    return vlog
