"""The server's threads. Each kind of work has its own, and no log may take them all."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")
_THREADS = {
    "commits": 16,
    "parsers": 3,
    "receipts": 8,
    "lookups": 12,
    "queries": 8,
    "removals": 3,
    "exports": 4,
}
_SHARES = {"commits": 2, "parsers": 1, "receipts": 3, "lookups": 3, "queries": 3, "removals": 2, "exports": 2}


class Pools(dict[str, ThreadPoolExecutor]):
    def __init__(self) -> None:
        super().__init__({kind: ThreadPoolExecutor(threads, kind) for kind, threads in _THREADS.items()})


class Lane:
    """One log's share of a pool. Its other work waits in the event loop, where it holds up nobody."""

    def __init__(self, pools: Pools, kind: str) -> None:
        self._pool = pools[kind]
        self._share = asyncio.Semaphore(_SHARES[kind])

    async def run(self, work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        async with self._share:
            return await asyncio.get_running_loop().run_in_executor(self._pool, work, *arguments)
