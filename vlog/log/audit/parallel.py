"""The audit's fast path, which checks a block at once.

It reports only a block that passes. One that is unusual in any way goes to the auditor, entry by entry.
"""

from itertools import repeat
from operator import attrgetter

from vlog.entry.columns import commitments_of, digests_of, part_lines
from vlog.log.checked.blocks import BLOCK_LEVEL, read_block
from vlog.log.checked.rows import STORED_HEIGHT, stored_tag
from vlog.store.snapshot import Snapshot
from vlog.verify.auditor import Block
from vlog.verify.rules import broken_rule


def check_block(snapshot: Snapshot, seqs: range) -> Block | None:
    if not (block := read_block(snapshot, seqs)):
        return None
    commitments = commitments_of(map(digests_of, part_lines(block.columns, block.seeds)))
    entries, times = block.entries(), block.columns[1]
    if (
        snapshot.leaves(seqs[0], seqs[-1]) != list(zip(seqs, times, commitments, strict=True))
        or tuple(map(stored_tag, entries)) != block.retry_tags
        or any(map(broken_rule, entries, repeat(()), [None, *map(attrgetter("hash"), entries)], [0, *times]))
    ):
        return None
    layers = block.layers(commitments)
    for level in range(STORED_HEIGHT, BLOCK_LEVEL + 1, STORED_HEIGHT):
        if snapshot.nodes(level, seqs[0] >> level, len(layers[level])) != layers[level]:
            return None
    return Block(BLOCK_LEVEL, layers[-1][0], entries[0], entries[-1])
