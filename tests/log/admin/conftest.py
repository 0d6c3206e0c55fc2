import pytest

from vlog.log.folder import create_log
from vlog.log.log import Log


class Clock:
    ms = 1_800_000_000_000

    def __call__(self):
        return self.ms

    def step(self, days):
        self.ms += round(days * 86_400_000)


@pytest.fixture
def log(vlog):
    """An empty log whose clock the test steps."""
    create_log(vlog.folder)
    with Log(vlog.folder, Clock()) as opened:
        yield opened


@pytest.fixture(params=["folder", "http"])
def run(request, vlog):
    """The command, on the folder or on its server. Seq 1 is a token, and the server runs either way."""
    vlog("init")
    token = vlog.token("officer")
    server = vlog.serve()
    where = ["--url", server.url, "--token", token] if request.param == "http" else []

    def command(*arguments, **options):
        return vlog(*arguments, *where, **options)

    command.by = "officer" if where else "local"
    yield command
    assert "Traceback" not in server.err
