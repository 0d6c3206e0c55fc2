"""Moving a spool's entries to the log: in order, and exactly once thanks to their retry keys."""

import logging
import random
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack

from vlog.client.heads import Destination, Heads
from vlog.client.spool import Spool
from vlog.errors import InputError, LimitError, UnavailableError, VlogError

_IDLE_SECONDS = 1.0
_GATHER_SECONDS = 0.05
_BACKLOG = 100  # After a batch this large, the next does not wait to gather more.
_MAX_BACKOFF_SECONDS = 5.0
logger = logging.getLogger(__name__)


class Shipper:
    """A thread, from creation to `close`. An entry leaves the spool only once the log has answered for it."""

    def __init__(
        self,
        spool: Spool,
        connect: Callable[[], AbstractContextManager[Destination]],
        heads: Heads,
        on_error: Callable[[VlogError], object] | None = None,
    ) -> None:
        self._spool = spool
        self._connect = connect
        self._heads = heads
        self._on_error = on_error
        self._log: Destination | None = None
        self._resources = ExitStack()
        self._failure: VlogError | None = None
        self._refusal: VlogError | None = None
        self._untidy = False
        self._work, self._hurry, self._stop = threading.Event(), threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="vlog shipper", daemon=True)
        spool.recover()
        self._thread.start()

    def wake(self) -> None:
        self._work.set()

    def flush(self, timeout: float) -> None:
        """Wait for what is queued now. Raises what is in the way, or a refusal since the last flush."""
        deadline = time.monotonic() + timeout
        self._drain(deadline)
        self._spool.recover()  # Dropped entries are accounted for only once there is room.
        self._drain(deadline)
        refusal, self._refusal = self._refusal, None
        if refusal:
            raise refusal

    def _drain(self, deadline: float) -> None:
        last = self._spool.last_number()
        self._failure = None
        self._hurry.set()
        self._work.set()
        while self._spool.holds_up_to(last):
            failure = self._failure
            if time.monotonic() > deadline or not isinstance(failure, UnavailableError | None):
                raise failure or UnavailableError("entries are still in the spool")
            time.sleep(0.005)

    def close(self) -> None:
        """A request that is under way is abandoned; its entries are sent again next time."""
        for event in (self._stop, self._hurry, self._work):
            event.set()
        self._thread.join(2)

    def _report(self, error: VlogError, consequence: str) -> None:
        logger.error("%s. %s", error, consequence)
        if self._on_error:
            try:
                self._on_error(error)
            except Exception:
                logger.exception("on_error failed")

    def _run(self) -> None:
        failures, complaint = 0, ""
        with self._resources:
            while not self._stop.is_set():
                self._work.clear()
                try:
                    busy = self._ship_all()
                    failures, complaint, self._failure = 0, "", None
                    pause = _GATHER_SECONDS
                    if not (busy or self._work.wait(_IDLE_SECONDS)) and self._untidy:
                        self._untidy = False
                        self._spool.tidy()
                except Exception as error:  # Whatever it is, the thread must outlive it.
                    if self._stop.is_set():
                        return
                    self._failure = error if isinstance(error, VlogError) else UnavailableError(repr(error))
                    if complaint != (complaint := str(error)):
                        self._report(self._failure, f"Entries wait in {self._spool.folder}")
                    failures += 1
                    pause = min(_MAX_BACKOFF_SECONDS, 0.1 * 2 ** min(failures, 10)) * random.uniform(0.5, 1)
                self._hurry.wait(pause)
                self._hurry.clear()

    def _ship_all(self) -> bool:
        """Returns whether more may be waiting."""
        with self._spool.shipping_turn() as mine:
            if not mine:
                return True
            self._spool.recover()
            if batch := self._spool.batch():
                self._ship(batch)
                self._untidy = True
                if len(batch) >= _BACKLOG:
                    self._hurry.set()
            return bool(batch)

    def _ship(self, batch: Sequence[tuple[int, bytes]]) -> None:
        log = self._log = self._log or self._resources.enter_context(self._connect())
        before = self._heads.newest()
        try:
            appended = log.append(b"\n".join(line for _, line in batch))
        except InputError as error:
            if not (isinstance(error, LimitError) or error.entry):
                raise  # It is the address that is wrong, say. Setting every entry aside would lose them.
            if len(batch) > 1:
                self._ship(batch[: len(batch) // 2])
                self._ship(batch[len(batch) // 2 :])
                return
            self._refusal = InputError(f"the log refused an entry: {error}")
            self._spool.set_aside(batch[0][0], str(error))
            self._report(self._refusal, f"`vlog spool refused --spool {self._spool.folder}` shows it")
            return
        self._heads.check(log, appended, len(batch), before)
        self._spool.shipped(batch)
