"""Reading the stored tree and rows so that nothing is believed until it hashes to a trusted root."""

from vlog.entry.disclosure import SEED_SIZE, Disclosure, derive_salts, disclose
from vlog.errors import EvidenceError, NotFoundError
from vlog.store.sql import Row, Snapshot
from vlog.tlog.merkle import leaf_hash
from vlog.tlog.tree import Tree

STORED_HEIGHT = 4
"""Every fourth level of the tree is stored: one node for 15 entries, and 16 hashes read for 4 levels."""


def stored_tree(snapshot: Snapshot, size: int, root: bytes) -> Tree:
    def read_tile(level: int, number: int, width: int) -> list[bytes]:
        start = number << STORED_HEIGHT
        if level:
            return snapshot.nodes(level * STORED_HEIGHT, start, width)
        return [leaf_hash(leaf.encode()) for leaf in snapshot.leaves(start + 1, start + width)]

    return Tree(size, root, read_tile, STORED_HEIGHT)


def disclose_row(row: Row) -> Disclosure:
    """What a row says of itself, unchecked."""
    if type(row.salts) is not bytes or len(row.salts) != SEED_SIZE:
        raise EvidenceError(f"the salts of seq {row.entry.seq} are malformed")
    if type(row.entry.logged_at_ms) is not int:
        raise EvidenceError(f"seq {row.entry.seq} holds a value of the wrong type")
    return disclose(row.entry, derive_salts(row.salts))


def check_row(tree: Tree, row: Row) -> Disclosure:
    seq = row.entry.seq
    disclosure = disclose_row(row)
    if not 1 <= seq <= tree.size or leaf_hash(disclosure.leaf().encode()) != tree.node(0, seq - 1):
        raise EvidenceError(f"seq {seq} does not match its leaf in the tree: the row was altered")
    return disclosure


def checked_disclosure(snapshot: Snapshot, tree: Tree, seq: int) -> Disclosure:
    row = snapshot.row(seq)
    if row is None:
        raise EvidenceError(f"seq {seq} is in the tree, but its row is missing")
    return check_row(tree, row)


def check_exists(seq: int, size: int) -> None:
    if not 1 <= seq <= size:
        raise NotFoundError(f"there is no seq {seq}: the log has {size:,} entries")
