"""Keeping the spool's syncs and waits off the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

_Result = TypeVar("_Result")
_MOST_WAITING_CONVERSATIONS = 1024  # A thread is started only when none is idle.


class Turns:
    """Runs each conversation's steps in the order of asking, and to their end even if the asker is cancelled."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(_MOST_WAITING_CONVERSATIONS, "vlog recording")
        self._last: dict[object, asyncio.Future[Any]] = {}

    def take(
        self, owner: object, step: Callable[..., _Result], *arguments: object
    ) -> asyncio.Future[_Result]:
        loop, before = asyncio.get_running_loop(), self._last.get(owner)

        async def after(earlier: asyncio.Future[Any]) -> _Result:
            await asyncio.wait([earlier])
            return await loop.run_in_executor(self._threads, step, *arguments)

        def forget(done: asyncio.Future[Any]) -> None:
            if self._last.get(owner) is done:
                del self._last[owner]

        turn = (
            loop.create_task(after(before))
            if before
            else loop.run_in_executor(self._threads, step, *arguments)
        )
        self._last[owner] = turn
        turn.add_done_callback(forget)
        return asyncio.shield(turn)

    async def finish(self) -> None:
        while self._last:
            await asyncio.wait(list(self._last.values()))
        self._threads.shutdown()
