"""The real frameworks, set up by the manual's lines, against a real server."""

import pytest

from tests.frameworks import story
from tests.frameworks.playing import PROGRAMS, play, workstation

pytestmark = [pytest.mark.heavy, pytest.mark.sqlite, pytest.mark.timeout(300)]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with workstation(tmp_path_factory.mktemp("frameworks")) as station:
        yield station, station.serve()


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_log_holds_what_happened(served, name):
    station, variables = served
    token = station.vlog("token", "create", name, "--scope", "append")
    assert play(station, name, variables | {"VLOG_TOKEN": token}) == story.happened(name)
    story.check(name, station.entries("--submitter", name))
    assert "Not recorded" not in (station.folder / "serve.log").read_text()
