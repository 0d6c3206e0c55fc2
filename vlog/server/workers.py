"""The server's threads. Each kind of work has its own, and no log may take them all."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")
_THREADS_AND_SHARES = {
    "commits": (16, 2),
    "parsers": (3, 1),
    "translators": (2, 1),  # Of large OTLP requests.
    "receipts": (8, 3),
    "lookups": (12, 3),
    "queries": (8, 3),
    "removals": (3, 2),
    "exports": (4, 2),
}


class Pools(dict[str, ThreadPoolExecutor]):
    def __init__(self) -> None:
        super().__init__(
            {kind: ThreadPoolExecutor(threads, kind) for kind, (threads, _) in _THREADS_AND_SHARES.items()}
        )


class Lane:
    """One log's share of a pool. Its other work waits in the event loop, where it holds up nobody."""

    def __init__(self, pools: Pools, kind: str) -> None:
        self._pool = pools[kind]
        self._share = asyncio.Semaphore(_THREADS_AND_SHARES[kind][1])

    async def run(self, work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        async with self._share:
            return await asyncio.get_running_loop().run_in_executor(self._pool, work, *arguments)
