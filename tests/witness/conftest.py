import pytest

from tests.witness.parties import Site


@pytest.fixture
def new_site():
    sites = []
    yield lambda: sites.append(Site()) or sites[-1]
    for site in sites:
        site.close()


@pytest.fixture
def site(new_site):
    return new_site()
