import pytest

from tests.support.processes import Vlog


class Remote(Vlog):
    """The command with VLOG_URL and VLOG_TOKEN set, and no data folder to fall back on."""

    def __init__(self, local):
        super().__init__(local.cwd, "absent", local.started)
        self.env = {"VLOG_TOKEN": local.token(), "VLOG_URL": local.serve().url}

    def start(self, *arguments, stdin=b"", env=None):
        return super().start(*arguments, stdin=stdin, env={**self.env, **(env or {})})


@pytest.fixture(params=["dir", "url"])
def log(request, vlog):
    """The command on a new log, by folder and by server. Either way seq 1 is the making of the token gw."""
    vlog("init")
    if request.param == "url":
        return Remote(vlog)
    vlog.token()
    return vlog
