import pytest

from tests.tenants.tenants import Tenants


@pytest.fixture
def tenants(vlog):
    found = Tenants(vlog)
    yield found
    found.close()
