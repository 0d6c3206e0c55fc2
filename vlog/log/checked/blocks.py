"""Blocks: subtrees of 256 entries. An audit or a bundle takes one at once if nothing in it is unusual."""

import os
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from vlog.entry.columns import Columns
from vlog.entry.disclosure import SEED_SIZE, encode_leaf
from vlog.entry.fields import LOG_EVENT, Entry
from vlog.errors import VlogError
from vlog.log.checked.rows import STORED_HEIGHT
from vlog.store.snapshot import ReadStore, Snapshot
from vlog.tlog.merkle import leaf_hash, node_hash

BLOCK_LEVEL = 2 * STORED_HEIGHT
BLOCK_SIZE = 1 << BLOCK_LEVEL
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


def _attempt_all(
    reopen: Callable[[], ReadStore], work: BlockWork[Made], firsts: range
) -> Iterator[Made | None]:
    return map(partial(_attempt, reopen(), work), firsts)


def over_blocks(
    store: ReadStore, reopen: Callable[[], ReadStore], work: BlockWork[Made], seqs: range, most_workers: int
) -> Generator[Made | None, None, None]:
    """What `work` makes of each block that lies within `seqs`, in order, each from a snapshot of its own.

    Where workers do it, they run ahead of the caller.
    """
    firsts = range(seqs.start + (1 - seqs.start) % BLOCK_SIZE, seqs.stop - BLOCK_SIZE + 1, BLOCK_SIZE)
    here, workers = partial(_attempt, store, work), min(most_workers, os.cpu_count() or 1)
    if len(seqs) < WORTH_PROCESSES or workers == 1:
        yield from map(here, firsts)
    else:
        from vlog.system.workers import in_workers

        yield from in_workers(workers, firsts, partial(_attempt_all, reopen, work), here)
