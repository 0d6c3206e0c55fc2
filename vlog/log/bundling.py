"""Writing a bundle, from one snapshot and in bounded memory."""

from collections.abc import Collection, Iterator

from vlog.entry.bundle import Tally, bundle_start, hashes_line
from vlog.entry.disclosure import Disclosure
from vlog.entry.fields import LOG_EVENT, PARTS
from vlog.entry.query import Query
from vlog.entry.removal import REMOVE
from vlog.errors import EvidenceError, UnavailableError
from vlog.log.stored import check_row, stored_records
from vlog.store.search import all_match_whole, first_logged_at, walk_rows
from vlog.store.sql import Snapshot
from vlog.tlog.checkpoint import Checkpoint
from vlog.tlog.merkle import leaf_hash
from vlog.tlog.tree import Tree

_OF_A_REMOVAL = ("action", "details")


def _only(disclosure: Disclosure, parts: Collection[str | None]) -> Disclosure:
    return disclosure.hide([part for part in PARTS if part not in parts])


def write_bundle(
    snapshot: Snapshot, tree: Tree, checkpoint: Checkpoint, query: Query, hide: Collection[str]
) -> Iterator[bytes]:
    first = first_logged_at(snapshot, query.logged_since or 0, tree.size)
    last = (
        tree.size
        if query.logged_until is None
        else first_logged_at(snapshot, query.logged_until, tree.size) - 1
    )
    if hide or not all_match_whole(snapshot, query, first, last):
        hide = {*hide, "chain"}  # Its neighbours' hashes would confirm a guess at an entry that is not shown.
    # The leaves on either side show where the range must start and end.
    first, last = max(1, first - 1), min(tree.size, max(first, last + 1))
    frontier, tally = tree.frontier(first - 1), Tally(query, hide)
    yield bundle_start(query, hide, checkpoint, frontier)
    for whole, _, _ in stored_records(snapshot, first, last):
        frontier.append(leaf_hash(whole.leaf().encode()))
        try:
            matches = tally.judge(whole)
        except TypeError:
            raise EvidenceError(f"seq {whole.entry.seq} holds a value of the wrong type") from None
        if matches:
            shown = [part for part in PARTS if part not in hide]
        else:
            refuting = tally.matcher.refuted_by(whole.entry, whole.withheld())
            shown = [refuting] if refuting else tally.matcher.reads
        if tally.settle(whole):
            shown = [*shown, *_OF_A_REMOVAL]
        yield (whole if len(shown) == len(PARTS) and not hide else _only(whole, shown)).encode()
    if frontier.size != last or not tree.extends(last, frontier.root()):
        raise EvidenceError(
            "the stored entries do not match the signed tree; `vlog audit --verify` finds where"
        )
    yield hashes_line("consistency", tree.prove_consistency(last, tree.size))
    if tally.first_unsettled():
        for row in walk_rows(snapshot, Query(kind=LOG_EVENT, tool=REMOVE), last + 1, tree.size):
            if tally.settle(event := check_row(tree, row)):
                yield hashes_line("removal", tree.prove_inclusion(row.entry.seq - 1, tree.size))
                yield _only(event, _OF_A_REMOVAL).encode()
    if owed := tally.first_unsettled():
        if snapshot.head().size > tree.size:
            raise UnavailableError(f"seq {owed[0]} was removed after the bundle's head was signed; try again")
        raise EvidenceError(f"the {owed[1]} part of seq {owed[0]} is missing, and no removal was logged")
    yield b"end\n"
