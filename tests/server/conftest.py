from contextlib import closing

import pytest

from tests.server.api import Server
from tests.support.processes import Vlog


@pytest.fixture
def server(vlog):
    with closing(Server(vlog)) as running:
        yield running
    assert "Traceback" not in running.process.err


@pytest.fixture(scope="module")
def common(tmp_path_factory):
    """One server for the tests of a module that leave it as they found it."""
    vlog = Vlog(tmp_path_factory.mktemp("common"))
    try:
        with closing(Server(vlog)) as running:
            yield running
    finally:
        vlog.kill_all()
