import pytest

from tests.log.admin.conftest import Clock
from vlog.log.folder import create_log
from vlog.log.log import Log


@pytest.fixture
def log(vlog):
    """An empty log whose clock the test sets. It starts in the past, so that a server's entries come later."""
    create_log(vlog.folder)
    clock = Clock()
    clock.ms = 1_700_000_000_000
    with Log(vlog.folder, clock) as opened:
        yield opened


@pytest.fixture
def server(vlog, log):
    """Seq 1 is its token. `where` has the options that reach it."""
    token = log.create_token("auditor", ["read"])
    process = vlog.serve()
    process.token, process.where = token, ["--url", process.url, "--token", token]
    yield process
    assert "Traceback" not in process.err


@pytest.fixture
def both(vlog, server):
    """Runs a command on the folder and over HTTP, which must print the same."""

    def command(*arguments, **options):
        local, remote = vlog(*arguments, **options), vlog(*arguments, *server.where, **options)
        assert local.stdout == remote.stdout
        return remote

    return command
