from tests.log.admin.conftest import log

__all__ = ["log"]
