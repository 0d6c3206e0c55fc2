"""Reading the stored tree and rows so that nothing is believed until it hashes to a trusted root."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from vlog.entry.disclosure import Disclosure, Leaf, bare
from vlog.entry.events import Removal, removal_in
from vlog.entry.fields import Entry
from vlog.entry.ranges import Ranges
from vlog.entry.texts import encode_texts
from vlog.errors import EvidenceError, InputError, NotFoundError
from vlog.log.checked.salts import disclose_row
from vlog.log.checked.texts import checked_texts
from vlog.prepare.prepared import identity, retry_tag
from vlog.store.snapshot import ERASED_TAG, ReadStore, Row, Snapshot
from vlog.tlog.checkpoint import Checkpoint
from vlog.tlog.merkle import leaf_hash
from vlog.tlog.proof import Proof
from vlog.tlog.tree import Tree
from vlog.verify.sealing import parse_sealed_removal

_LEAVES_AT_ONCE = 1024
STORED_HEIGHT = 4
"""Every fourth level of the tree is stored: one node for 15 entries, and 16 hashes read for 4 levels."""


def stored_tree(snapshot: Snapshot, size: int, root: bytes) -> Tree:
    def read_tile(level: int, number: int, width: int) -> list[bytes]:
        start = number << STORED_HEIGHT
        if level:
            return snapshot.nodes(level * STORED_HEIGHT, start, width)
        return [leaf_hash(leaf.encode()) for leaf in snapshot.leaves(start + 1, start + width)]

    return Tree(size, root, read_tile, STORED_HEIGHT)


def own_tree(snapshot: Snapshot) -> Tree:
    """The tree under the database's own head."""
    head = snapshot.head()
    return stored_tree(snapshot, head.size, head.root)


def check_row(tree: Tree, row: Row) -> Disclosure:
    seq = row.entry.seq
    disclosure = disclose_row(row)
    if not 1 <= seq <= tree.size or disclosure.leaf_hash() != tree.node(0, seq - 1):
        raise EvidenceError(f"seq {seq} does not match its leaf in the tree: the row was altered")
    return disclosure


def checked_disclosure(snapshot: Snapshot, tree: Tree, seq: int) -> Disclosure:
    row = snapshot.row(seq)
    if row is not None:
        return check_row(tree, row)
    leaf = expired_leaf(snapshot, seq)
    if leaf_hash(leaf.encode()) != tree.node(0, seq - 1):
        raise EvidenceError(f"the leaf of seq {seq} does not match the tree")
    return bare(leaf)


def prove_entries(
    store: ReadStore,
    checkpoint: Checkpoint,
    wanted: Iterable[tuple[int, Collection[str]]],
    carries: Callable[[str], bool] | None = None,
) -> list[bytes]:
    """A proof for each seq, with those parts withheld. `carries` chooses the kept texts to go with it."""
    proofs = []
    with store.read() as snapshot:
        tree = stored_tree(snapshot, checkpoint.size, checkpoint.root)
        for seq, hide in wanted:
            check_exists(seq, tree.size)
            disclosure = checked_disclosure(snapshot, tree, seq)
            shown = disclosure.hide(hide) if hide else disclosure
            extra = shown.encode()
            if carries:
                texts = checked_texts(snapshot, shown.entry)
                extra += encode_texts({name: text for name, text in texts.items() if carries(text)})
            proofs.append(
                Proof(extra, seq - 1, tree.prove_inclusion(seq - 1, tree.size), checkpoint).encode()
            )
    return proofs


def _removal_at(snapshot: Snapshot, place: int) -> Removal | None:
    """What `expiries` points to. Only an audit checks whose word a successor's removal is."""
    for _, evidence in snapshot.sealed_removals(-place - 1, 1) if place < 0 else ():
        with suppress(InputError):
            return parse_sealed_removal(evidence).unchecked()
    if (event := snapshot.row(place)) is None:
        return None
    return removal_in(check_row(own_tree(snapshot), event).entry)


def expired_leaf(snapshot: Snapshot, seq: int) -> Leaf:
    """The leaf of an entry that has no row, provided that a log event accounts for that."""
    removal = _removal_at(snapshot, snapshot.expiry(seq)[0])
    if removal and seq in Ranges(removal.ranges) and (leaves := snapshot.leaves(seq, seq)):
        return leaves[0]
    raise EvidenceError(f"seq {seq} is in the tree, but its row is missing and no removal was logged")


class StoredRecord(NamedTuple):
    """What is stored for one seq, unchecked. An expired entry has only its leaf."""

    disclosure: Disclosure
    leaf: Leaf | None
    row: Row | None


def stored_records(snapshot: Snapshot, first: int, last: int) -> Iterator[StoredRecord]:
    """One for each seq, in bounded memory. It ends early at a seq that is simply missing."""
    rows = snapshot.rows(first, last)
    leaves: dict[int, Leaf] = {}
    row, more, expired_through = None, True, 0
    for seq in range(first, last + 1):
        if more and (row is None or row.entry.seq < seq):
            more = (row := next(rows, None)) is not None
        if seq not in leaves:
            leaves = {leaf.seq: leaf for leaf in snapshot.leaves(seq, min(last, seq + _LEAVES_AT_ONCE))}
        leaf = leaves.get(seq)
        if row and row.entry.seq == seq:
            yield StoredRecord(disclose_row(row), leaf, row)
        elif leaf and (seq <= expired_through or (expired_through := snapshot.expiry(seq)[1])):
            yield StoredRecord(bare(leaf), leaf, None)
        else:
            return


def check_exists(seq: int, size: int) -> None:
    if not 1 <= seq <= size:
        raise NotFoundError(f"there is no seq {seq}: the log has {size:,} entries")


def stored_tag(entry: Entry) -> int | None:
    key = identity(entry)
    return ERASED_TAG if key is not None and entry.removed else retry_tag(key)
