"""Blocks: subtrees of 256 entries. An audit or a bundle takes one at once if nothing in it is unusual."""

import os
from collections import deque
from collections.abc import Callable, Generator, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from vlog.entry.columns import Columns
from vlog.entry.disclosure import SEED_SIZE, encode_leaf
from vlog.entry.fields import LOG_EVENT, Entry
from vlog.errors import VlogError
from vlog.log.checked.rows import STORED_HEIGHT
from vlog.store.snapshot import ReadStore, Snapshot
from vlog.tlog.merkle import leaf_hash, node_hash

if TYPE_CHECKING:
    from concurrent.futures import Future

BLOCK_LEVEL = 2 * STORED_HEIGHT
BLOCK_SIZE = 1 << BLOCK_LEVEL
BLOCKS_A_TASK = 8
WORTH_PROCESSES = 30_000
"""Entries."""
_KIND = Entry._fields.index("kind")
_as_entry = partial(tuple.__new__, Entry)
Made = TypeVar("Made")
BlockWork = Callable[[Snapshot, range], Made | None]
"""Takes a block's seqs. None, a VlogError or a TypeError leaves its entries to be taken one by one."""


class WholeBlock(NamedTuple):
    """Rows that have lost nothing and are no log events, unchecked."""

    columns: Columns
    seeds: Sequence[bytes]
    retry_tags: Sequence[int | None]

    def entries(self) -> list[Entry]:
        return list(map(_as_entry, zip(*self.columns, strict=True)))

    def layers(self, commitments: Sequence[bytes]) -> list[list[bytes]]:
        """Its nodes, by level."""
        layers = [list(map(leaf_hash, map(encode_leaf, *self.columns[:2], commitments)))]
        while len(layer := layers[-1]) > 1:
            layers.append(list(map(node_hash, layer[::2], layer[1::2])))
        return layers


def read_block(snapshot: Snapshot, seqs: range) -> WholeBlock | None:
    *columns, seeds, tags = snapshot.columns(seqs[0], seqs[-1])
    if (
        columns[0] != tuple(seqs)
        or set(map(type, columns[1])) != {int}
        or set(map(len, seeds)) != {SEED_SIZE}
        or LOG_EVENT in columns[_KIND]
    ):
        return None
    return WholeBlock(columns, seeds, tags)


def _attempt(store: ReadStore, work: BlockWork[Made], first: int) -> Made | None:
    try:
        with store.read() as snapshot:
            return work(snapshot, range(first, first + BLOCK_SIZE))
    except (VlogError, TypeError):
        return None


_worker_store: list[ReadStore] = []


def _attempt_all(reopen: Callable[[], ReadStore], work: BlockWork[Made], firsts: range) -> list[Made | None]:
    """Runs in a worker, which opens the store once."""
    _worker_store[:] = _worker_store or [reopen()]
    return [_attempt(_worker_store[0], work, first) for first in firsts]


def over_blocks(
    store: ReadStore, reopen: Callable[[], ReadStore], work: BlockWork[Made], seqs: range, most_workers: int
) -> Generator[Made | None, None, None]:
    """What `work` makes of each block that lies within `seqs`, in order, each from a snapshot of its own.

    Where workers do it, they run ahead of the caller.
    """
    firsts = range(seqs.start + (1 - seqs.start) % BLOCK_SIZE, seqs.stop - BLOCK_SIZE + 1, BLOCK_SIZE)
    if len(seqs) < WORTH_PROCESSES or (workers := min(most_workers, os.cpu_count() or 1)) == 1:
        yield from (_attempt(store, work, first) for first in firsts)
        return
    from vlog.system.processes import worker_pool

    with worker_pool(workers) as pool:
        tasks: deque[Future[list[Made | None]]] = deque()
        for start in range(0, len(firsts), BLOCKS_A_TASK):
            tasks.append(pool.submit(_attempt_all, reopen, work, firsts[start : start + BLOCKS_A_TASK]))
            if len(tasks) > 2 * workers:
                yield from tasks.popleft().result()
        while tasks:
            yield from tasks.popleft().result()
