"""What can be read from one snapshot of a log: pages of entries, proofs and tiles."""

from collections.abc import Collection, Iterator

from vlog.entry.disclosure import Disclosure, Leaf
from vlog.entry.fields import Entry, fits_field, parse_details
from vlog.entry.query import Page, Query
from vlog.errors import EvidenceError, InputError, NotFoundError
from vlog.log.stored import checked_disclosure, disclose_row
from vlog.store.search import find_seqs
from vlog.store.sql import Row, Snapshot
from vlog.tlog.checkpoint import Checkpoint
from vlog.tlog.merkle import leaf_hash
from vlog.tlog.proof import Proof
from vlog.tlog.tiles import HEIGHT, WIDTH, Tile, format_bundle
from vlog.tlog.tree import Tree

_PAGE_DETAILS_CHARACTERS = 8 << 20
_LEAVES_AT_ONCE = 1024


def _well_formed(entry: Entry) -> Entry:
    try:
        if entry.details is not None:
            parse_details(str(entry.details))
        if all(map(fits_field, Entry._fields, entry)):
            return entry
    except InputError:
        pass
    raise EvidenceError(f"seq {entry.seq} holds a value of the wrong type: the row was altered")


def read_page(snapshot: Snapshot, query: Query, cursor: int | None, limit: int, newest_first: bool) -> Page:
    first, last = 1, snapshot.head().size
    if cursor is not None:
        first, last = (first, min(last, cursor - 1)) if newest_first else (cursor + 1, last)
    seqs = find_seqs(snapshot, query, first, last, limit + 1, newest_first)
    entries = []
    weight = 0
    for entry, _, _ in snapshot.rows_at(seqs[:limit]):
        entries.append(_well_formed(entry))
        if (weight := weight + len(entry.details or "")) > _PAGE_DETAILS_CHARACTERS:
            break
    return Page(entries, entries[-1].seq if 0 < len(entries) < len(seqs) else None)


def read_entry(snapshot: Snapshot, seq: int) -> Entry:
    head = snapshot.head()
    _check_exists(seq, head.size)
    if (row := snapshot.row(seq)) is None:
        raise EvidenceError(f"seq {seq} is in the tree, but its row is missing")
    return _well_formed(row.entry)


def rows_with_leaves(snapshot: Snapshot, first: int, last: int) -> Iterator[tuple[Row, Leaf | None]]:
    """Each stored row beside its stored leaf, with nothing checked."""
    leaves: dict[int, Leaf] = {}
    for row in snapshot.rows(first, last):
        seq = row.entry.seq
        if seq not in leaves:
            leaves = {leaf.seq: leaf for leaf in snapshot.leaves(seq, seq + _LEAVES_AT_ONCE)}
        yield row, leaves.get(seq)


def read_records(snapshot: Snapshot, first: int, last: int) -> list[tuple[Disclosure, Leaf | None]]:
    """A page of what a remote auditor checks. It ends before a row that cannot be read."""
    records: list[tuple[Disclosure, Leaf | None]] = []
    weight = 0
    try:
        for row, leaf in rows_with_leaves(snapshot, first, min(last, snapshot.head().size)):
            _well_formed(row.entry)
            records.append((disclose_row(row), leaf))
            if (weight := weight + len(row.entry.details or "")) > _PAGE_DETAILS_CHARACTERS:
                break
    except EvidenceError:
        if not records:
            raise
    return records


def _check_exists(seq: int, size: int) -> None:
    if not 1 <= seq <= size:
        raise NotFoundError(f"there is no seq {seq}: the log has {size:,} entries")


def published_size(tree: Tree, size: int | None) -> int:
    if size is not None and size > tree.size:
        raise NotFoundError(f"the log has signed no tree of size {size}: it has {tree.size:,} entries")
    return tree.size if size is None else size


def prove_entry(
    snapshot: Snapshot, tree: Tree, checkpoint: Checkpoint, seq: int, hide: Collection[str]
) -> bytes:
    _check_exists(seq, tree.size)
    disclosure = checked_disclosure(snapshot, tree, seq)
    extra = (disclosure.hide(hide) if hide else disclosure).encode()
    return Proof(extra, seq - 1, tree.prove_inclusion(seq - 1, tree.size), checkpoint).encode()


def read_tile(snapshot: Snapshot, tree: Tree, tile: Tile) -> bytes:
    if not tile.exists_in(tree.size):
        raise NotFoundError("the signed tree has no such tile")
    start = tile.number * WIDTH
    hashes = [tree.node((tile.level or 0) * HEIGHT, index) for index in range(start, start + tile.width)]
    if tile.level is not None:
        return b"".join(hashes)
    leaves = [leaf.encode() for leaf in snapshot.leaves(start + 1, start + tile.width)]
    if list(map(leaf_hash, leaves)) != hashes:
        raise EvidenceError("the stored leaves do not match the tree")
    return format_bundle(leaves)
