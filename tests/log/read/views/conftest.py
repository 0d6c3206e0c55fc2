import pytest

from tests.log.admin.conftest import log  # noqa: F401 (a fixture)
from tests.log.read.views.story import STORY
from tests.server.api import Server
from tests.support.processes import Vlog


class Served(Server):
    """A log that is read both from its folder and through its server."""

    def __init__(self, vlog):
        super().__init__(vlog)
        self.remote = ("--url", self.process.url, "--token", self.token)

    def both(self, *arguments, status=0):
        here, there = (self.vlog(*arguments, *where, status=status) for where in ((), self.remote))
        assert (here.out, here.err) == (there.out, there.err)
        return here

    def get(self, path, **parameters):
        return self.http.get(path, params=parameters).raise_for_status().json()


def _serve(folder):
    vlog = Vlog(folder)
    try:
        server = Served(vlog)
        yield server
        server.close()
        assert "Traceback" not in server.process.err
    finally:
        vlog.kill_all()


@pytest.fixture
def served(tmp_path):
    yield from _serve(tmp_path)


@pytest.fixture(scope="module")
def common(tmp_path_factory):
    """Shared by a file's tests, which keep to runs and flows of their own."""
    yield from _serve(tmp_path_factory.mktemp("common"))


@pytest.fixture(scope="session")
def told(tmp_path_factory):
    """Holds the story, and is only read."""
    for server in _serve(tmp_path_factory.mktemp("told")):
        server.append(STORY)
        yield server
