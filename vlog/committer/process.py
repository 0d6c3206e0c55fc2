"""The committer's own side: it reads the front's calls, and has threads answer them."""

import logging
import os
import signal
import socket
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple, NoReturn

from vlog.committer.kept import KeptLog
from vlog.committer.messages import HEARTBEAT_SECONDS, UNASKED, frame, gatherings, sendable
from vlog.errors import VlogError
from vlog.log.log import Log
from vlog.system.layout import log_folder
from vlog.system.processes import become_child, tune_for_serving

_CLOSERS = 16
_CALL_THREADS = 96  # More than the front has threads to call from, so that no call waits for another log's.
logger = logging.getLogger(__name__)


class Keeping(NamedTuple):
    directory: Path
    database: str | None
    renew_seconds: float


class Keeper:
    def __init__(self, control: socket.socket, keeping: Keeping) -> None:
        self._control, self._keeping = control, keeping
        self._sending, self._stopping = threading.Lock(), threading.Event()
        self._logs: dict[str, KeptLog] = {}
        self._opening: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def commit_from(self, channel: socket.socket) -> None:
        """Whatever has gathered on a channel is of one log, and makes one commit."""
        for messages in gatherings(channel):
            _, name, sent_at, _ = messages[-1]
            log = self._logs[name]
            outcomes = iter(log.append([append for *_, appends in messages for append in appends], sent_at))
            last_event = log.last_event()
            answers = [
                frame(number, (last_event, list(islice(outcomes, len(appends)))))
                for number, _, _, appends in messages
            ]
            channel.sendall(b"".join(answers))
            messages.clear()  # Or an idle channel would keep its last entries.

    def _answer(self, number: int, name: str | None, work: Callable[..., object], *arguments: object) -> None:
        try:
            answer = frame(number, work(*arguments))
        except Exception as error:
            answer = frame(number, sendable(error, name))
        with self._sending, suppress(ConnectionError):  # The front has gone, and this process is about to.
            self._control.sendall(answer)

    def _beat(self) -> None:
        while True:
            self._answer(UNASKED, None, time.sleep, HEARTBEAT_SECONDS)

    def _keep_first(self, begin: Callable[[], Log]) -> str:
        name = (log := begin()).folder.name
        self._logs[name] = KeptLog(log, self._keeping.renew_seconds, self._stopping)
        return name

    def answer_calls(self, begin: Callable[[], Log]) -> None:
        self._answer(UNASKED, None, self._keep_first, begin)
        _start_vital(self._beat)
        threads = ThreadPoolExecutor(_CALL_THREADS, "calls")
        for messages in gatherings(self._control):
            for number, name, method, arguments in messages:
                owner = self if name is None else self._logs[name]
                threads.submit(self._answer, number, name, method, owner, *arguments)

    def open(self, name: str) -> None:
        """Call it before any method of that log."""
        with self._opening[name]:
            if name not in self._logs:
                log = Log(log_folder(self._keeping.directory, name), database=self._keeping.database)
                self._logs[name] = KeptLog(log, self._keeping.renew_seconds, self._stopping)

    def stop_chores(self) -> None:
        self._stopping.set()

    def close(self) -> None:
        with ThreadPoolExecutor(_CLOSERS) as closers:
            list(closers.map(KeptLog.close, list(self._logs.values())))


def _to_the_end(work: Callable[..., None], *arguments: object) -> NoReturn:
    """The process lasts only as long as this work, and waits for no thread: a stuck one may hold a write lock."""
    try:
        with suppress(ConnectionError):
            work(*arguments)
    except BaseException:
        logger.exception("A fault in vlog")
        os._exit(VlogError.exit_status)
    os._exit(0)


def _start_vital(work: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=_to_the_end, args=(work, *arguments), daemon=True).start()


def run_committer(
    front: int, connections: Sequence[socket.socket], keeping: Keeping, begin: Callable[[], Log]
) -> NoReturn:
    """`front` is a pid. The first connection is for calls, and the others are channels for appends."""
    become_child("vlog-committer")
    # Only the front knows when the last request is answered, so it carries out every stop.
    signal.signal(signal.SIGTERM, lambda *_: os.kill(front, signal.SIGTERM))
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    tune_for_serving()
    keeper = Keeper(connections[0], keeping)
    for channel in connections[1:]:
        _start_vital(keeper.commit_from, channel)
    _to_the_end(keeper.answer_calls, begin)
