from tests.log.read.views.conftest import common, served, told

__all__ = ["common", "served", "told"]
