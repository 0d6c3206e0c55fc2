"""The audit's fast path: other processes check whole subtrees of entries that have lost nothing.

They report only blocks that pass. One that is unusual in any way goes to the auditor, entry by entry.
"""

import multiprocessing
import os
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, ProcessPoolExecutor

from vlog.entry.disclosure import SEED_SIZE, close_commitment, open_commitment
from vlog.entry.fields import LOG_EVENT
from vlog.errors import VlogError
from vlog.log.checked.rows import STORED_HEIGHT, stored_tag
from vlog.log.state.state import LogState
from vlog.store.snapshot import ReadStore, Snapshot
from vlog.system.processes import become_child
from vlog.tlog.merkle import leaf_hash, node_hash
from vlog.verify.auditor import Block
from vlog.verify.rules import broken_rule

BLOCK_LEVEL = 2 * STORED_HEIGHT
BLOCK_SIZE = 1 << BLOCK_LEVEL
BLOCKS_A_TASK = 32
WORTH_PROCESSES = 50_000


def check_block(snapshot: Snapshot, number: int) -> Block | None:
    first = number * BLOCK_SIZE + 1
    last = first + BLOCK_SIZE - 1
    stored = snapshot.leaves(first, last)
    rows = list(snapshot.rows(first, last))
    if not len(rows) == len(stored) == BLOCK_SIZE:
        return None
    last_hash, last_time = None, 0
    for (entry, seed, tag), leaf in zip(rows, stored, strict=True):
        time = entry.logged_at_ms
        if (
            len(seed) != SEED_SIZE
            or entry.kind == LOG_EVENT
            or type(time) is not int
            or tag != stored_tag(entry)
        ):
            return None
        has_its_leaf = leaf == (entry.seq, time, close_commitment(open_commitment(entry, seed), entry))
        if broken_rule(entry, (), last_hash, last_time, has_its_leaf):
            return None
        last_hash, last_time = entry.hash, time
    layer = [leaf_hash(leaf.encode()) for leaf in stored]
    for level in range(1, BLOCK_LEVEL + 1):
        layer = list(map(node_hash, layer[::2], layer[1::2]))
        if level % STORED_HEIGHT == 0 and snapshot.nodes(level, number * len(layer), len(layer)) != layer:
            return None
    return Block(BLOCK_LEVEL, layer[0], rows[0].entry, rows[-1].entry)


def _try_block(store: ReadStore, number: int) -> Block | None:
    try:
        with store.read() as snapshot:
            return check_block(snapshot, number)
    except (VlogError, TypeError):  # A value of the wrong type, which the auditor will name.
        return None


_worker_store: list[ReadStore] = []


def _check_blocks(reopen: Callable[[], ReadStore], numbers: range) -> list[Block | None]:
    """Runs in a worker, which opens the store once."""
    _worker_store[:] = _worker_store or [reopen()]
    return [_try_block(_worker_store[0], number) for number in numbers]


def checked_blocks(state: LogState, size: int) -> Generator[Block | None, None, None]:
    """One for each whole block, in order, each from a snapshot of its own."""
    numbers, cores = range(size // BLOCK_SIZE), os.cpu_count() or 1
    if size < WORTH_PROCESSES or cores == 1:
        yield from (_try_block(state.store, number) for number in numbers)
        return
    with ProcessPoolExecutor(
        cores, multiprocessing.get_context("spawn"), become_child, ("vlog-auditor",)
    ) as pool:
        tasks: deque[Future[list[Block | None]]] = deque()
        for start in range(0, len(numbers), BLOCKS_A_TASK):
            tasks.append(pool.submit(_check_blocks, state.reopen, numbers[start : start + BLOCKS_A_TASK]))
            if len(tasks) > 2 * cores:
                yield from tasks.popleft().result()
        while tasks:
            yield from tasks.popleft().result()
