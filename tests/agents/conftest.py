import pytest

from tests.agents.workstation import Workstation


@pytest.fixture
def machine(tmp_path):
    with Workstation(tmp_path / "machine") as workstation:
        workstation.sending = workstation.serve()
        yield workstation
