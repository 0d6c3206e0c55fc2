import pytest

from tests.server.tenants.tenants import Tenants


@pytest.fixture
def tenants(vlog):
    found = Tenants(vlog)
    yield found
    found.close()
