"""Moving a spool's entries to the log: in order, and exactly once thanks to their retry keys."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress

from vlog.api.protocols import AnyLog
from vlog.client.addresses import Address, address_known_only_by, lineage_of
from vlog.client.checkpoints import CheckpointWatch
from vlog.client.losses import Losses
from vlog.client.spool import LONG_LINE_BYTES, Queued, Spool, without_long_texts
from vlog.errors import InputError, LimitError, TokenError, UnavailableError, VlogError
from vlog.system.retrying import backoff, retry
from vlog.system.state_file import StateError

_IDLE_SECONDS = 1.0
_GATHER_SECONDS = 0.05
_BACKLOG = 100  # After a batch this large, the next does not wait to gather more.
_MAX_BACKOFF_SECONDS = 5.0
_LEAST_ROOM, _MOST_ROOM = 64 << 10, 4 << 20
_TRIES_WHOLE = 5
logger = logging.getLogger(__name__)


class Shipper:
    """A thread, from creation to `close`. An entry leaves the spool only once the log has answered for it.

    `connect` opens the log at `place`. Entries for any other log stay in the spool, and hold up no others.
    """

    def __init__(
        self,
        spool: Spool,
        losses: Losses,
        place: str,
        connect: Callable[[], AbstractContextManager[AnyLog]],
        watch: CheckpointWatch,
        on_error: Callable[[VlogError], object] | None = None,
    ) -> None:
        self._spool = spool
        self._losses = losses
        self._place = place
        self._connect = connect
        self._watch = watch
        self._on_error = on_error
        self._log: AnyLog | None = None
        self._resources = ExitStack()
        self._failure: VlogError | None = None
        self._refusal: VlogError | None = None
        self._strays: dict[str, InputError] = {}
        self._told: set[str] = set()
        self._room = _MOST_ROOM
        self._untidy = self._spool_fails = False
        self._work, self._hurry, self._stop = threading.Event(), threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="vlog shipper", daemon=True)
        spool.recover()
        self._thread.start()

    def wake(self) -> None:
        self._work.set()

    def flush(self, timeout: float) -> None:
        """Wait for what is queued or lost now. Raises what is in the way, or a refusal since the last flush."""
        deadline = time.monotonic() + timeout
        self._drain(deadline)
        self._spool.recover()
        self._losses.close_accounts()
        stray = self._drain(deadline)
        refusal, self._refusal = self._refusal, None
        if error := refusal or stray:
            raise error

    def _drain(self, deadline: float) -> InputError | None:
        """Returns why something stays, if it is for another log."""
        last, accounts = self._spool.last_number(), set(self._losses.accounts("counted"))
        self._failure, stale = None, self._strays
        self._hurry.set()
        self._work.set()
        while True:
            failure, strays = self._failure, {} if self._strays is stale else self._strays
            accounts.intersection_update(self._losses.accounts("counted"))
            waiting = self._spool.waiting_for(last) | {account.address for account in accounts}
            if waiting <= strays.keys():
                return next((strays[key] for key in waiting), None)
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

    def _attempt(self) -> None:
        try:
            self._work.clear()
            busy = self._ship_all()
            self._failure, self._spool_fails = None, False
            if not (busy or self._work.wait(_IDLE_SECONDS)) and self._untidy:
                self._untidy = False
                self._spool.tidy()
        except Exception as error:  # Whatever it is, the thread must outlive it.
            self._failure = failure = error if isinstance(error, VlogError) else UnavailableError(repr(error))
            self._spool_fails |= isinstance(error, StateError)
            if isinstance(error, TokenError):  # A token file may have a new one by the next try.
                self._log = None
                self._resources.close()
            if not (self._spool_fails or self._stop.is_set()):
                with suppress(StateError):
                    self._spool.set_problem(failure)
            raise failure from None

    def _pause(self, seconds: float) -> bool:
        """Returns whether to stop."""
        self._hurry.wait(0 if self._stop.is_set() else seconds)
        self._hurry.clear()
        return self._stop.is_set()

    def _run(self) -> None:
        def complain(failure: Exception) -> None:
            if isinstance(failure, VlogError) and not self._stop.is_set():
                self._report(failure, f"Entries wait in {self._spool.folder}")

        with self._resources, suppress(VlogError):
            while not self._stop.is_set():
                retry(self._attempt, VlogError, backoff(0.2, _MAX_BACKOFF_SECONDS), complain, self._pause)
                self._pause(_GATHER_SECONDS)

    def _ship_all(self) -> bool:
        """Returns whether more may be waiting."""
        if self._spool_fails:  # The queue may never drain, so the count cannot wait for that.
            self._ship_accounts()
        with self._spool.shipping_turn() as mine:
            if not mine:
                return True
            self._spool.recover()
            last = self._spool.last_number()
            batch = self._ship_batch() if last else []
            waiting = self._spool.waiting_for(last)
            if waiting <= self._strays.keys():
                self._ship_accounts()
            self._spool.set_problem(next((self._strays[key] for key in waiting & self._strays.keys()), None))
            return bool(batch)

    def _identify(self) -> tuple[AnyLog, str]:
        """The log and its origin, and in `_strays` the addresses of other logs. Asked before each sending,
        since another log may have come to the same place."""
        log = self._log = self._log or self._resources.enter_context(self._connect())
        lineage = lineage_of(log.key_history(), self._watch.keys)
        counted = {account.address for account in self._losses.accounts()}
        addresses = {
            key: address_known_only_by(key, self._place, lineage) for key in counted
        } | self._spool.addresses()
        strays = {
            key: self._stray(address, lineage[0])
            for key, address in addresses.items()
            if not address.leads_to(self._place, lineage)
        }
        for key in (self._spool.waiting_for(self._spool.last_number()) & strays.keys()) - self._told:
            self._told.add(key)
            self._report(strays[key], "They wait")
        self._strays = strays
        return log, lineage[0]

    def _stray(self, address: Address, origin: str) -> InputError:
        return InputError(
            f"{self._spool.folder} holds entries for {address}, and this log is {origin[:255]} at {self._place}. "
            "Ship them to their own log; `vlog spool ship --redirect` sends them to another on purpose"
        )

    def _ship_batch(self) -> list[Queued]:
        known = self._spool.addresses().keys()  # One that is added meanwhile has not been judged.
        log, origin = self._identify()
        if batch := self._spool.batch(known - self._strays.keys(), self._room):
            # Smaller after each failure, or a link too slow for a full batch would never carry any.
            self._room = max(_LEAST_ROOM, self._room // 2)
            self._ship(log, origin, batch)
            self._room = min(_MOST_ROOM, self._room * 3)
            self._untidy = True
            if len(batch) >= _BACKLOG:
                self._hurry.set()
        return batch

    def _ship_accounts(self) -> None:
        if all(account.address in self._strays for account in self._losses.accounts("counted")):
            self._losses.close_accounts()
        if accounts := self._losses.accounts("counted"):
            log, _ = self._identify()
            for account in accounts:
                if account.address not in self._strays:
                    self._send(log, [account.line()])
                    self._losses.reported(account)

    def _send(self, log: AnyLog, lines: Sequence[bytes]) -> None:
        before = self._watch.newest()
        self._watch.check(log, log.append(b"\n".join(lines)), len(lines), before)

    def _send_whole_if_possible(self, log: AnyLog, lines: Sequence[bytes]) -> None:
        """Long texts are given up for a server that refuses them, or a link that never carries them."""
        if max(map(len, lines)) <= LONG_LINE_BYTES:
            self._send(log, lines)
            return
        # Counted beforehand and in the spool, since a hook's shipper leaves before a slow request ends.
        unanswered = self._spool.note("unanswered") or 0
        self._spool.set_note("unanswered", unanswered + 1)
        try:
            self._send(log, lines if unanswered < _TRIES_WHOLE else list(map(without_long_texts, lines)))
        except VlogError as error:
            if "could not be reached" not in str(error):
                self._spool.set_note("unanswered", unanswered)
            if not (isinstance(error, LimitError) and len(lines) == 1):
                raise
            self._send(log, [without_long_texts(lines[0])])
        self._spool.set_note("unanswered", None)

    def _ship(self, log: AnyLog, origin: str, batch: Sequence[Queued]) -> None:
        try:
            self._send_whole_if_possible(log, [queued.line for queued in batch])
        except InputError as error:
            if not (isinstance(error, LimitError) or error.entry):
                raise  # It is the address that is wrong, say. Setting every entry aside would lose them.
            if len(batch) > 1:
                self._ship(log, origin, batch[: len(batch) // 2])
                self._ship(log, origin, batch[len(batch) // 2 :])
                return
            self._refusal = InputError(f"the log refused an entry: {error}")
            self._spool.set_aside(batch[0].number, str(error), self._losses.add)
            self._report(self._refusal, f"`vlog spool refused --spool {self._spool.folder}` shows it")
            return
        self._spool.bind({queued.address for queued in batch}, origin)
        self._spool.shipped(batch)
