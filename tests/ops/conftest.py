from tests.log.conftest import folder, log
from tests.witness.conftest import new_site, site

__all__ = ["folder", "log", "new_site", "site"]
