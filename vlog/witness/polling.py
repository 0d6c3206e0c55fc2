"""A witness that goes to its logs, so that checking them needs no help from them."""

import logging
import threading
from contextlib import closing, suppress
from functools import partial
from itertools import repeat

from vlog.errors import VlogError
from vlog.net.endpoint import Endpoint
from vlog.system.retrying import retry
from vlog.tlog.witnessing import AddCheckpoint, origin_hash
from vlog.witness.alarm import Alarm
from vlog.witness.follower import Follower
from vlog.witness.witness import KnownLog, Witness

logger = logging.getLogger(__name__)


class Poller:
    """Polls for the length of a `with` block. Each log has its own thread, so a slow one delays no other."""

    def __init__(self, witness: Witness, interval_ms: int, max_stale_ms: int, webhook: str | None) -> None:
        self._witness = witness
        self._interval = interval_ms / 1000
        self._max_stale_ms = max_stale_ms
        self._alarm = Alarm(witness.folder, webhook)
        self._stop = threading.Event()
        self._polls: dict[str, threading.Thread] = {}
        self._thread = threading.Thread(target=self._run, name="poller", daemon=True)

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        """Polls that are under way are dropped: each changes state in one transaction or not at all."""
        self._stop.set()
        self._thread.join()

    def _run(self) -> None:
        complain = partial(logger.error, "The logs are not being polled: %s")
        with suppress(VlogError):  # Only on stopping.
            while not self._stop.is_set():
                retry(self._start_polls, VlogError, repeat(self._interval), complain, self._stop.wait)
                self._stop.wait(self._interval)

    def _start_polls(self) -> None:
        for known in self._witness.logs():
            last = self._polls.get(known.origin)
            if known.url and known.keys and not (last and last.is_alive()):
                poll = threading.Thread(target=self._poll, args=(known, known.url), daemon=True)
                self._polls[known.origin] = poll
                poll.start()

    def _poll(self, known: KnownLog, url: str) -> None:
        try:
            problem = self._follow(known, url)
            self._alarm.clear(url)
            level = logging.WARNING
        except VlogError as error:
            if self._stop.is_set():
                return
            evidence = self._alarm.sound(url, error)["evidence"]
            problem = f"{error}. Evidence: {evidence}" if evidence else str(error)
            level = logging.ERROR
        if problem != known.problem and not self._stop.is_set():
            self._witness.note_problem(known.origin, problem)
            logger.log(level if problem else logging.INFO, "%s: %s", known.origin, problem or "fine again")

    def _follow(self, known: KnownLog, url: str) -> str | None:
        witness, held = self._witness, known.checkpoint
        folder = witness.folder / "followed" / origin_hash(known.origin)
        with (
            closing(Endpoint(url, timeout=30)) as log,
            closing(Follower(folder, self._max_stale_ms, witness.clock)) as follower,
        ):
            checkpoint, _, stale = follower.follow(log, known.keys, {"this witness": held} if held else {})
            size = held.size if held else 0
            if stale is None:  # If the log has pushed a later one meanwhile, the next poll compares with it.
                proof = follower.prove_consistency(size, checkpoint)
                witness.add_checkpoint(AddCheckpoint(size, proof, checkpoint))
        return stale
