from tests.log.read.exports.conftest import both, log, server

__all__ = ["both", "log", "server"]
