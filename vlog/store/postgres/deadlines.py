"""A connection that never waits for ever. libpq has a timeout only for connecting.

TCP's keepalives miss a stuck backend, and a proxy that has lost its far side. But a scan of a large log is
silent too. So every ten seconds the server is asked, over another connection, whether it is still at work.
"""

import selectors
import time
from collections.abc import Generator
from contextlib import closing, suppress
from typing import Any, Self, TypeVar

import psycopg

Result = TypeVar("Result")
LONGEST_SECONDS = 3600.0
SILENT_SECONDS = 10.0
_BRIEF_SECONDS = 5.0
# After a restart or a failover, the pid may be that of a younger backend.
_BACKEND = (
    "FROM pg_stat_activity WHERE pid = $1 AND backend_start <= $2::timestamptz AND usename = session_user"
)
_AT_WORK = f"SELECT {_BACKEND} AND coalesce(wait_event_type, '') NOT IN ('Client', 'Lock')"


class DeadlineError(psycopg.OperationalError):
    """The connection is closed. What the server did with the statement is unknown."""


class TimedConnection(psycopg.Connection[tuple[Any, ...]]):
    limit = _BRIEF_SECONDS
    """The seconds that a statement may take, even if the server is at work on it."""
    _options: dict[str, Any]
    _backend: tuple[Any, ...] | None = None

    @classmethod
    def _open_brief(cls, options: dict[str, Any]) -> Self:
        connection = cls.connect(autocommit=True, cursor_factory=psycopg.RawCursor, **options)
        connection._options = options
        return connection

    @classmethod
    def open(cls, options: dict[str, Any]) -> Self:
        connection = cls._open_brief(options)
        connection._backend = connection.execute("SELECT pg_backend_pid(), to_json(now())").fetchone()
        return connection

    def wait(self, gen: Generator[Any, Any, Result], *arguments: Any, **options: Any) -> Result:
        """psycopg runs every exchange through here, and resumes `gen` ten times a second."""
        try:
            return super().wait(self._timed(gen), *arguments, **options)
        except DeadlineError:
            self.close()
            raise

    def _timed(self, exchange: Generator[Any, Any, Result]) -> Generator[Any, Any, Result]:
        started = asked = time.monotonic()
        try:
            wanted = next(exchange)
            while True:
                wanted = exchange.send((yield wanted))
                now = time.monotonic()
                if (late := now - started > self.limit) or now - asked > SILENT_SECONDS:
                    if not self._spare_or_end_backend(late, wanted):
                        raise DeadlineError(f"no answer in {now - started:.0f} seconds")
                    asked = time.monotonic()
        except StopIteration as end:
            result: Result = end.value
            return result

    def _spare_or_end_backend(self, late: bool, wanted: int) -> bool:
        """Returns whether to wait on. A backend that is left behind would keep its locks and its snapshot."""
        if self._backend:
            with suppress(psycopg.Error), closing(self._open_brief(self._options)) as other:
                other.execute("SET ROLE NONE")  # Only the login role sees its own backends.
                if not late and (other.execute(_AT_WORK, self._backend).rowcount or self._is_moving(wanted)):
                    return True
                other.execute(f"SELECT pg_terminate_backend(pid) {_BACKEND}", self._backend)
        return False

    def _is_moving(self, wanted: int) -> bool:
        """Whether bytes are on their way, so that the backend has reason to wait for its client."""
        with selectors.DefaultSelector() as waiting:
            waiting.register(self.fileno(), wanted)
            return bool(waiting.select(SILENT_SECONDS / 10))
