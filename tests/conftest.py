import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.processes import Vlog

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared():
    """The folder of outside test data, which lies beside the checkout and is never copied into it."""
    if not SHARED.is_dir():
        pytest.skip("../shared/data, the outside test data, is absent")
    return SHARED


@pytest.fixture
def vlog(tmp_path):
    command = Vlog(tmp_path)
    yield command
    command.kill_all()


@pytest.fixture(autouse=True)
def own_spools(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


def pytest_configure():
    for name in [name for name in os.environ if name.startswith("VLOG_")]:
        del os.environ[name]
