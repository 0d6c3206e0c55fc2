from contextlib import closing

import pytest

from tests.client.parties import Log, Relay


@pytest.fixture
def log(vlog):
    with closing(Log(vlog)) as running:
        yield running
    assert "Traceback" not in running.process.err


@pytest.fixture
def relay(log):
    with closing(Relay(log)) as running:
        yield running
