import pytest

from tests.witness.conftest import new_site, site  # noqa: F401 (fixtures)
from vlog.log.folder import create_log
from vlog.log.log import Log


@pytest.fixture
def folder(vlog):
    """An empty log, where the `vlog` command finds it."""
    create_log(vlog.folder)
    return vlog.folder


@pytest.fixture
def log(folder):
    with Log(folder) as opened:
        yield opened
