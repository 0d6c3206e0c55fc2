"""The logs that a server has open, and the threads that work on them."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypeVar, TypeVarTuple

from aiohttp import web

from vlog.entry.receipt import Appended
from vlog.errors import EvidenceError, InputError, NotFoundError, UnavailableError, VlogError
from vlog.files import holds_files
from vlog.log.appending import Submission
from vlog.log.cosigning import Cosigner
from vlog.log.folder import log_folder
from vlog.log.log import Log
from vlog.log.retention import Retention

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")
_COMMIT_ENTRIES = 10_000
_RETENTION_SECONDS = 2
logger = logging.getLogger(__name__)


class Workers:
    """A pool of threads. Each kind of work has its own, so that slow queries cannot hold up commits."""

    def __init__(self, name: str, threads: int) -> None:
        self.pool: Executor = ThreadPoolExecutor(threads, name)

    def run(self, work: Callable[[*Arguments], Result], *arguments: *Arguments) -> asyncio.Future[Result]:
        return asyncio.get_running_loop().run_in_executor(self.pool, work, *arguments)


class HostedLog:
    """Shares commits: what arrives during one goes into the next, and a lone request waits for nothing."""

    def __init__(self, log: Log, commits: Workers, resources: ExitStack) -> None:
        self.log = log
        self.retention = Retention()
        self._resources = resources
        self._commits = commits
        self._waiting: list[tuple[Submission, asyncio.Future[Appended]]] = []
        self._committer: asyncio.Task[None] | None = None

    def submit(self, submission: Submission) -> asyncio.Future[Appended]:
        answer = asyncio.get_running_loop().create_future()
        self._waiting.append((submission, answer))
        if self._committer is None:
            self._committer = asyncio.create_task(self._commit_waiting())
        return answer

    def _take_group(self) -> list[tuple[Submission, asyncio.Future[Appended]]]:
        count = entries = 0
        while count < len(self._waiting) and entries < _COMMIT_ENTRIES:
            entries += len(self._waiting[count][0].drafts)
            count += 1
        group, self._waiting = self._waiting[:count], self._waiting[count:]
        return group

    async def _commit_waiting(self) -> None:
        while group := self._take_group():
            outcomes: list[Appended | Exception]
            try:
                outcomes = [
                    *await self._commits.run(self.log.submit, [submission for submission, _ in group])
                ]
            except Exception as error:
                outcomes = [error] * len(group)
            for (_, answer), outcome in zip(group, outcomes, strict=True):
                if answer.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    answer.set_exception(outcome)
                else:
                    answer.set_result(outcome)
        self._committer = None

    async def close(self) -> None:
        if self._committer:
            await self._committer
        await self._commits.run(self._resources.close)


class Host:
    def __init__(self, directory: Path, default: Log, renew_seconds: float) -> None:
        self.commits = Workers("commit", 4)
        self.parsers = Workers("parse", 1)
        self.receipts = Workers("receipt", 4)  # What an append reads: its log, token and proofs.
        self.lookups = Workers("lookup", 4)
        self.queries = Workers("query", 4)
        self.removals = Workers("removal", 2)
        self.exports = Workers("export", 2)
        self.exporting = 0
        self.queued_bytes = 0
        self._closing = False
        self._directory = directory
        self._renew_seconds = renew_seconds
        self._default_log = default.folder.name
        self._logs = {self._default_log: self._host(default)}
        self._opening = asyncio.Lock()

    async def log(self, name: str | None) -> HostedLog:
        name = name or self._default_log
        if name not in self._logs:
            async with self._opening:
                if name not in self._logs:
                    self._logs[name] = await self.receipts.run(self._open, name)
        return self._logs[name]

    def _open(self, name: str) -> HostedLog:
        try:
            folder = log_folder(self._directory, name)
        except InputError:
            folder = None
        if folder is None or not holds_files(folder):
            raise NotFoundError("this server has no such log")
        try:
            return self._host(Log(folder))
        except VlogError as error:  # Its message names paths, which are not for anyone who asks.
            logger.error("%s", error)
            raise UnavailableError("the log cannot be opened; the server's output says why") from None

    def _host(self, log: Log) -> HostedLog:
        with ExitStack() as resources:
            resources.enter_context(log)
            with suppress(EvidenceError):  # Each request will be told.
                log.sequencer.inquire()  # Now, so that no append waits for a witness.
                if log.policy():
                    resources.enter_context(Cosigner(log, self._renew_seconds))
            return HostedLog(log, self.commits, resources.pop_all())

    async def _apply_retention(self) -> None:
        while True:
            for hosted in list(self._logs.values()):
                try:
                    await self.removals.run(hosted.retention.tend, hosted.log, lambda: not self._closing)
                except (VlogError, OSError) as error:
                    logger.error("Retention of %s failed: %s", hosted.log.folder.name, error)
            await asyncio.sleep(_RETENTION_SECONDS)

    async def running(self, _: web.Application) -> AsyncIterator[None]:
        janitor = asyncio.create_task(self._apply_retention())
        yield
        self._closing = True
        janitor.cancel()
        for workers in (self.parsers, self.receipts, self.lookups, self.queries, self.removals, self.exports):
            await self.commits.run(workers.pool.shutdown)
        for hosted in self._logs.values():
            await hosted.close()
        self.commits.pool.shutdown()


HOST = web.AppKey("host", Host)
