from contextlib import ExitStack, closing

import pytest

from tests.support.cluster import INITDB, Cluster
from tests.support.programs import require


@pytest.fixture
def new_cluster():
    """For tests that stop a database."""
    require(INITDB, "PostgreSQL")
    with ExitStack() as clusters:
        yield lambda *primary, **settings: clusters.enter_context(closing(Cluster(*primary, **settings)))
