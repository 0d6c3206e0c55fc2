"""Entries that are spooled before their outcome is known, so that each is recorded once whatever happens."""

import logging
import secrets
import time
from collections.abc import Callable
from typing import Any

from vlog.client.spool import Spool, stamped
from vlog.errors import UnavailableError

logger = logging.getLogger(__name__)


class Recorder:
    """A spool that cannot be written is loud, but stops nothing unless the proxy is `strict`."""

    def __init__(self, spool: Spool, wake: Callable[[], None], agent: str | None, strict: bool) -> None:
        self.agent = agent
        self.strict = strict
        self._spool = spool
        self._wake = wake

    def _write(self, write: Callable[[], None]) -> bool:
        try:
            write()
        except (UnavailableError, OSError) as error:
            logger.error("%s", error)
            return False
        return True

    def hold(self, entry: dict[str, Any], key: str) -> bool:
        return self._write(lambda: self._spool.hold(self._spool.encode(entry), key))

    def put(self, entry: dict[str, Any], key: str | None = None) -> None:
        self._write(lambda: self._spool.put(self._spool.encode(entry), key))
        self._wake()


class OpenEntry:
    """`entry` is always what would be recorded if the proxy died now."""

    def __init__(self, recorder: Recorder, entry: dict[str, Any], last: bool = False) -> None:
        self.entry = stamped(entry)
        self.details: dict[str, Any] = self.entry.pop("details", {})
        self._recorder = recorder
        self._key = ("last-" if last else "") + secrets.token_hex(16)
        self._started = time.monotonic_ns()
        self._finished = False

    def save(self, **fields: Any) -> bool:
        self.entry.update(fields)
        return self._finished or self._recorder.hold(
            {**self.entry, "details": self.details or None}, self._key
        )

    def finish(self, **fields: Any) -> None:
        if not self._finished:
            self._finished = True
            duration_us = (time.monotonic_ns() - self._started) // 1000
            self._recorder.put(
                {**self.entry, "details": self.details or None, "duration_us": duration_us, **fields},
                self._key,
            )
