"""Keeping a static tlog-tiles copy of a log: tiles first, the checkpoint last, and never backwards."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice

from vlog.api.protocols import LogReader
from vlog.api.wire import KEYS
from vlog.errors import EvidenceError, InputError, UnavailableError
from vlog.sinks.copies import Published, StaticCopy
from vlog.tlog.checkpoint import Checkpoint, parse_checkpoint
from vlog.tlog.merkle import check_consistency
from vlog.tlog.tiles import HEIGHT, WIDTH, Tile, tiles_between

_AT_ONCE = 8
_TRIES = 10


def _with_bundles(old_size: int, new_size: int) -> Iterator[Tile]:
    for tile in tiles_between(old_size, new_size):
        yield from [tile, tile._replace(level=None)] if tile.level == 0 else [tile]


def _parse(found: Published) -> Checkpoint:
    try:
        return parse_checkpoint(found.checkpoint)
    except InputError as error:
        raise InputError(f"that place holds a `checkpoint` that is not a published head: {error}") from None


def _check_same_history(log: LogReader, published: Checkpoint, checkpoint: Checkpoint) -> None:
    if published.origin != checkpoint.origin:
        raise InputError(f"that place holds a copy of {published.origin}; each log needs its own")
    old, new = sorted([published, checkpoint], key=lambda checkpoint: checkpoint.size)
    # Asked again, since a racing publisher may have seen a later checkpoint.
    if published.size <= checkpoint.size or published.size <= log.checkpoint().size:
        _, proof = log.consistency_proof(old.size, new.size)
        with suppress(EvidenceError):
            check_consistency(old.size, old.root, new.size, new.root, proof)
            return
    raise EvidenceError(
        f"the log does not extend the published head of {published.size:,} entries, so nothing was changed"
    )


def publish(log: LogReader, checkpoint: Checkpoint, copy: StaticCopy) -> Checkpoint:
    """Returns the checkpoint that is published afterwards, which another publisher may have made larger."""
    for _ in range(_TRIES):
        found = copy.read_checkpoint()
        published = found and _parse(found)
        if published:
            _check_same_history(log, published, checkpoint)
            if published.size > checkpoint.size or published == checkpoint:
                return published
        old_size = published.size if published else 0
        tiles = _with_bundles(old_size, checkpoint.size)
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            while some := list(islice(tiles, 8 * _AT_ONCE)):
                list(pool.map(lambda tile: copy.add_tile(tile.path(), log.tile(tile)), some))
        if (history := log.key_history()).successions:  # For monitors that follow a rotation.
            copy.put("v1/key", json.dumps(KEYS.encode(history)).encode())
        if copy.swap_checkpoint(found, checkpoint.encode()):
            break
    else:
        raise UnavailableError(f"another publisher changed the checkpoint first, {_TRIES} times over")
    for tile in _with_bundles(old_size, checkpoint.size):
        if tile.width == WIDTH and tile.number * WIDTH < old_size >> HEIGHT * (tile.level or 0):
            copy.remove_under(f"{tile.path()}.p")  # Readers fall back on the full tile.
    return checkpoint
