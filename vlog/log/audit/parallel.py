"""The audit's fast path: other processes check whole subtrees of entries that have lost nothing.

They only ever vouch. A block that is unusual in any way goes to the auditor, entry by entry.
"""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Generator
from concurrent.futures import Future, ProcessPoolExecutor
from functools import cache
from pathlib import Path

from vlog.entry.disclosure import SEED_SIZE, close_commitment, open_commitment
from vlog.entry.fields import LOG_EVENT, link_hash
from vlog.errors import VlogError
from vlog.log.checked.rows import STORED_HEIGHT
from vlog.log.write.duplicates import stored_tag
from vlog.store.interface import Store
from vlog.store.location import open_store
from vlog.store.snapshot import Snapshot
from vlog.tlog.merkle import leaf_hash, node_hash
from vlog.verify.auditor import Block

BLOCK_LEVEL = 2 * STORED_HEIGHT
BLOCK_SIZE = 1 << BLOCK_LEVEL
_BLOCKS_A_TASK = 32
_WORTH_PROCESSES = 50_000


def check_block(snapshot: Snapshot, number: int) -> Block | None:
    first = number * BLOCK_SIZE + 1
    last = first + BLOCK_SIZE - 1
    stored = snapshot.leaves(first, last)
    rows = list(snapshot.rows(first, last))
    if not len(rows) == len(stored) == BLOCK_SIZE:
        return None
    last_hash, last_time = rows[0].entry.prev_hash, 0
    for (entry, seed, tag), leaf in zip(rows, stored, strict=True):
        seq, time = entry[:2]
        if (
            len(seed) != SEED_SIZE
            or entry.kind == LOG_EVENT
            or entry.prev_hash != last_hash
            or time < last_time
            or entry.hash != link_hash(entry, seq, last_hash)
            or leaf != (seq, time, close_commitment(open_commitment(entry, seed), entry[-4:]))
            or type(time) is not int
            or tag != stored_tag(entry)
        ):
            return None
        last_hash, last_time = entry.hash, time
    layer = [leaf_hash(leaf.encode()) for leaf in stored]
    for level in range(1, BLOCK_LEVEL + 1):
        layer = list(map(node_hash, layer[::2], layer[1::2]))
        if level % STORED_HEIGHT == 0 and snapshot.nodes(level, number * len(layer), len(layer)) != layer:
            return None
    return Block(BLOCK_LEVEL, layer[0], rows[0].entry.prev_hash, last_hash, stored[0].logged_at_ms, last_time)


def _try_block(store: Store, number: int) -> Block | None:
    try:
        with store.read() as snapshot:
            return check_block(snapshot, number)
    except (VlogError, TypeError):  # A value of the wrong type, which the auditor will name.
        return None


_open_store = cache(open_store)


def _check_blocks(folder: Path, database: str | None, numbers: range) -> list[Block | None]:
    return [_try_block(_open_store(folder, database), number) for number in numbers]


def _end_with_parent() -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def checked_blocks(
    store: Store, folder: Path, database: str | None, size: int
) -> Generator[Block | None, None, None]:
    """One for each whole block, in order, each from a snapshot of its own."""
    numbers, cores = range(size // BLOCK_SIZE), os.cpu_count() or 1
    if size < _WORTH_PROCESSES or cores == 1:
        yield from (_try_block(store, number) for number in numbers)
        return
    with ProcessPoolExecutor(cores, multiprocessing.get_context("spawn"), _end_with_parent) as pool:
        tasks: deque[Future[list[Block | None]]] = deque()
        for start in range(0, len(numbers), _BLOCKS_A_TASK):
            tasks.append(
                pool.submit(_check_blocks, folder, database, numbers[start : start + _BLOCKS_A_TASK])
            )
            if len(tasks) > 2 * cores:
                yield from tasks.popleft().result()
        while tasks:
            yield from tasks.popleft().result()
