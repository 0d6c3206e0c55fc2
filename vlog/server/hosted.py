"""A log that a server has open."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import NamedTuple

from prometheus_client import Histogram

from vlog.api.receipt import Appended
from vlog.errors import EvidenceError, UnavailableError, VlogError, with_notes
from vlog.log.log import Log
from vlog.log.write.appending import Submission
from vlog.ops.cosigning import Cosigner
from vlog.ops.retention import Retention
from vlog.server.limits import Lane, Pools, RateLimiter

_COMMIT_ENTRIES = 10_000
_PROBE_SECONDS = 10.0
_PAUSES_AFTER_FAILURE = (1.0, 1.0, 10.0, 60.0)
"""Seconds until a probe may clear a failure, by how often appends have begun to fail since one succeeded."""
_STUCK_SECONDS = 10.0
_COMMIT_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
logger = logging.getLogger(__name__)


class _Waiting(NamedTuple):
    prepare: Callable[[], Submission]
    weight: int
    submitter: str
    answer: asyncio.Future[Appended]


class HostedLog:
    """Shares commits: what arrives during one goes into the next, and a lone request waits for nothing."""

    def __init__(self, log: Log, pools: Pools, renew_seconds: float) -> None:
        """Takes over the log. It may wait for witnesses, so call it off the event loop."""
        with ExitStack() as resources:
            resources.enter_context(log)
            with suppress(EvidenceError):  # Each request will be told.
                log.inquire()  # Now, so that no append waits for a witness.
            self._resources = resources.pop_all()
        self.log = log
        self._idle_cosigner = [Cosigner(log, renew_seconds)]
        with suppress(VlogError, OSError):  # It is tried again.
            self._follow_policy()
        self.commits, self.parsers = Lane(pools, "commits"), Lane(pools, "parsers")
        self.translators = Lane(pools, "translators")
        self.receipts = Lane(pools, "receipts")  # What an append reads: its token and proofs.
        self.lookups, self.queries = Lane(pools, "lookups"), Lane(pools, "queries")
        self.removals, self.exports = Lane(pools, "removals"), Lane(pools, "exports")
        self.retention = Retention()
        self.rates = RateLimiter()
        self.queued_bytes = self.failed_commits = 0
        self.exporting: Counter[str] = Counter()
        self.appended: Counter[str] = Counter()
        self.last_append: dict[str, float] = {}
        self.commit_seconds = Histogram(
            "vlog_commit_seconds", "Time of a commit", registry=None, buckets=_COMMIT_BUCKETS
        )
        self.waiting: list[_Waiting] = []
        self._committer: asyncio.Task[None] | None = None
        self._probe: asyncio.Task[None] | None = None
        self._failure: Exception | None = None
        self._probe_due = time.monotonic() + _PROBE_SECONDS
        self._misses = 0

    def _follow_policy(self) -> None:
        """The cosigner starts once there is a policy, whichever node adopted it."""
        if self.log.policy() and self.log.has_key() and self._idle_cosigner:
            self._resources.enter_context(self._idle_cosigner.pop())

    def keep_up(self) -> None:
        """Take in what other writers have logged. Call it every few seconds, one call at a time."""
        with suppress(EvidenceError):  # Each request is told.
            self._follow_policy()
            self.log.settle()

    def submit(
        self, prepare: Callable[[], Submission], weight: int, submitter: str
    ) -> asyncio.Future[Appended]:
        """`prepare` is called just before the commit. `weight` is about how many entries it will give."""
        answer = asyncio.get_running_loop().create_future()
        self.waiting.append(_Waiting(prepare, weight, submitter, answer))
        if self._committer is None:
            self._committer = asyncio.create_task(self._commit_waiting())
        return answer

    def _take_group(self) -> list[_Waiting]:
        count = entries = 0
        while count < len(self.waiting) and entries < _COMMIT_ENTRIES:
            entries += self.waiting[count].weight
            count += 1
        group, self.waiting = self.waiting[:count], self.waiting[count:]
        return group

    def _commit(self, group: list[_Waiting]) -> list[Appended | Exception]:
        """Small requests are parsed here, together: between system calls the same work takes thrice as long."""
        prepared: list[Submission | Exception] = []
        for waiting in group:
            try:
                prepared.append(waiting.prepare())
            except Exception as error:
                prepared.append(error)
        sound = [sent for sent in prepared if not isinstance(sent, Exception)]
        outcomes = iter(self.log.submit(sound) if sound else ())
        return [sent if isinstance(sent, Exception) else next(outcomes) for sent in prepared]

    def _note_outcome(self, failure: Exception | None) -> None:
        self.failed_commits += failure is not None
        if (failure or self._failure) and str(failure) != str(self._failure):
            where = {"log": self.log.folder.name}
            if failure is None:
                logger.info("Commits succeed again", extra=where)
            elif isinstance(failure, VlogError | OSError):
                logger.error("Commits fail: %s", with_notes(failure), extra=where)
        if failure and not self._failure:  # A probe fits where an append does not, so it may have misled.
            self._misses += 1
        self._failure = failure
        pause = _PAUSES_AFTER_FAILURE[min(self._misses, len(_PAUSES_AFTER_FAILURE) - 1)]
        self._probe_due = time.monotonic() + (pause if failure else _PROBE_SECONDS)

    async def _commit_waiting(self) -> None:
        while group := self._take_group():
            started = time.monotonic()
            try:
                outcomes = await self.commits.run(self._commit, group)
                if any(isinstance(outcome, Appended) for outcome in outcomes):
                    self.commit_seconds.observe(time.monotonic() - started)
                    self._misses = 0
                    self._note_outcome(None)
            except Exception as error:
                outcomes = [error] * len(group)
                self._note_outcome(error)
            now = time.time()
            for (_, _, submitter, answer), outcome in zip(group, outcomes, strict=True):
                if isinstance(outcome, Exception):
                    if not answer.cancelled():
                        answer.set_exception(outcome)
                    continue
                self.appended[submitter] += len(outcome.placements)
                self.last_append[submitter] = now
                self.rates.charge(submitter, len(outcome.placements) - 1)
                if not answer.cancelled():
                    answer.set_result(outcome)
        self._committer = None

    async def check_health(self) -> None:
        """Raises unless the log can sign. Only a commit shows that, so an idle log gets an empty one now and then."""
        if self.log.commit_age() > _STUCK_SECONDS:
            raise UnavailableError(f"a commit has been under way for over {_STUCK_SECONDS:g} seconds")
        try:
            async with asyncio.timeout(_STUCK_SECONDS):
                await self.lookups.run(self.log.check_keys)
                if time.monotonic() >= self._probe_due and self._committer is None:
                    self._probe_due = float("inf")
                    self._probe = asyncio.create_task(self._commit_nothing())
                    await asyncio.shield(self._probe)
        except TimeoutError:
            raise UnavailableError(f"the log has not answered for {_STUCK_SECONDS:g} seconds") from None
        if self._failure:
            raise self._failure.with_traceback(None)

    async def _commit_nothing(self) -> None:
        try:
            await self.commits.run(self.log.probe)
            self._note_outcome(None)
        except Exception as error:
            self._misses = 0  # A probe can see this cause, and so its end.
            self._note_outcome(error)

    async def close(self) -> None:
        await asyncio.gather(*filter(None, (self._committer, self._probe)))
        await self.commits.run(self._resources.close)
