from tests.log.read.views.conftest import served

__all__ = ["served"]
