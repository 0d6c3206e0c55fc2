import pytest

from tests.faults.ledger import Ledger
from tests.faults.plan import seeded


@pytest.fixture
def random(request):
    return seeded(request.node.name)


@pytest.fixture
def ledger(vlog, random):
    """A new log, where the `vlog` command finds it."""
    return Ledger(vlog.directory, random)
