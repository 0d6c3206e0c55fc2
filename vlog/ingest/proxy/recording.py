"""Entries that are spooled before their outcome is known, so that each is recorded once whatever happens."""

import logging
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any

from vlog.client.losses import Losses
from vlog.client.shipper import Shipper
from vlog.client.spool import Spool, stamped
from vlog.errors import UnavailableError

Shipping = tuple[Spool, Shipper]
logger = logging.getLogger(__name__)


def interaction(type: str, outcome: str, **details: Any) -> dict[str, Any]:
    details = {"type": type, **details}
    return {"kind": "interaction", "tool_name": type, "outcome": outcome, "details": details}


class Recorder:
    """A spool that cannot be opened or written is loud, but stops nothing unless the proxy is `strict`."""

    def __init__(
        self,
        connect: Callable[[], AbstractContextManager[Shipping]],
        losses: Losses,
        agent: str | None,
        strict: bool,
        details: dict[str, Any],
    ) -> None:
        """`details` go into every entry."""
        self._details = details
        self.agent = agent
        self.strict = strict
        self._connect = connect
        self._shipping: Shipping | None = None
        self._resources = ExitStack()
        self._turn = threading.Lock()
        self._losses = losses
        try:
            self._open()
        except (UnavailableError, OSError) as error:
            if strict:
                raise
            logger.error("%s. Calls go on, and are NOT recorded until the spool can be opened", error)

    def _open(self) -> Shipping:
        self._shipping = self._shipping or self._resources.enter_context(self._connect())
        return self._shipping

    @property
    def has_spool(self) -> bool:
        return self._shipping is not None

    def _placed(self, entry: dict[str, Any]) -> dict[str, Any]:
        return {**entry, "details": {**self._details, **entry["details"]}}

    def hold(self, entry: dict[str, Any], key: str, held: bool) -> bool:
        with self._turn:
            try:
                spool, _ = self._open()
                spool.hold(spool.encode(self._placed(entry)), key)
            except (UnavailableError, OSError) as error:
                logger.error("%s", error)
                if not held:
                    self._losses.began(key)
                return False
            self._losses.settled(key)
            return True

    def put(self, entry: dict[str, Any], key: str | None = None, held: bool = False) -> None:
        """If this fails, an entry that is `held` is still recorded as it last stood."""
        with self._turn:
            try:
                spool, shipper = self._open()
                spool.put(spool.encode(self._placed(entry)), key)
                shipper.wake()
            except (UnavailableError, OSError) as error:
                if not held:
                    self._losses.add()
                logger.error("%s was NOT recorded: %s", "An outcome" if held else "An entry", error)
            if key and not held:
                self._losses.settled(key)

    def flush(self, seconds: float) -> None:
        if self._shipping:
            self._shipping[1].flush(seconds)

    def close(self) -> None:
        self._resources.close()


class OpenEntry:
    """`entry` is always what would be recorded if the proxy died now."""

    def __init__(self, recorder: Recorder, entry: dict[str, Any], last: bool = False) -> None:
        self.entry = stamped(entry)
        self.details: dict[str, Any] = self.entry.pop("details", {})
        self._recorder = recorder
        self._key = ("last-" if last else "") + secrets.token_hex(16)
        self._started = time.monotonic_ns()
        self._held = self._finished = False

    def save(self, **fields: Any) -> bool:
        self.entry.update(fields)
        if self._finished:
            return True
        saved = self._recorder.hold({**self.entry, "details": self.details}, self._key, self._held)
        self._held |= saved
        return saved

    def finish(self, **fields: Any) -> None:
        if not self._finished:
            self._finished = True
            duration_us = (time.monotonic_ns() - self._started) // 1000
            self._recorder.put(
                {**self.entry, "details": self.details, "duration_us": duration_us, **fields},
                self._key,
                self._held,
            )
