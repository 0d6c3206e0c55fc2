from tests.log.conftest import folder, log

__all__ = ["folder", "log"]
