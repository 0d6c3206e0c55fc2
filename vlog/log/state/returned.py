"""What a restore has brought back: content that the database holds though its removal is known outside it."""

from collections.abc import Iterator
from typing import NamedTuple

from vlog.entry.events import removal_in
from vlog.log.checked.events import Erasure
from vlog.log.checked.salts import removed_parts
from vlog.log.state.event_copy import Copied
from vlog.log.state.history import History
from vlog.log.state.rollback import extends
from vlog.store.snapshot import Snapshot


class Returned(NamedTuple):
    seqs: list[int]
    parts: frozenset[str]
    reason: str


def has_lost(snapshot: Snapshot, last: Copied | None) -> bool:
    """Whether the database lacks the last event that was copied. It is quick, since every read asks."""
    if last is None:
        return False
    leaves = snapshot.leaves(last.size, last.size)
    return not leaves or leaves[0].logged_at_ms != last.event.logged_at_ms


def common_size(history: History, snapshot: Snapshot) -> int:
    """How many of the database's entries belong to the history that is known outside it."""
    head, known = snapshot.head(), history.known()
    common, diverged = 0, False
    for old in (*known.signed, *known.foreign, *history.events):
        if extends(snapshot, head, old):
            common = max(common, old.size)
        else:
            diverged |= old.size <= head.size
    return common if diverged else head.size


def lost_removals(history: History, snapshot: Snapshot) -> Iterator[Erasure]:
    """Those that only the copy of the events has, as far as their seqs mean the same in this database."""
    common = common_size(history, snapshot)
    for copied in history.events:
        if copied.size > common and (removal := removal_in(copied.event)):
            ranges = [(first, min(last, common)) for first, last in removal.ranges if first <= common]
            yield Erasure(ranges, removal.parts, removal.details["reason"])


def still_held(snapshot: Snapshot, removal: Erasure) -> Returned | None:
    rows = (row for span in removal.ranges for row in snapshot.rows(*span))
    seqs = [row.entry.seq for row in rows if not removal.parts.issubset(removed_parts(row))]
    return Returned(seqs, removal.parts, removal.reason) if seqs else None
