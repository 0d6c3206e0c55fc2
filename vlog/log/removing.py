"""Erasure and expiry. Both are one mechanism: parts go in the commit that logs their removal."""

import logging
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple

from vlog.entry.fields import LOG_EVENT, PARTS, Entry, parse_parts
from vlog.entry.ranges import Ranges
from vlog.entry.removal import ERASED_BY_DEFAULT, REMOVE, Removed, Selector, check_nameless, in_order
from vlog.entry.times import parse_duration
from vlog.errors import InputError
from vlog.log.commit import Commit
from vlog.log.holds import Holding
from vlog.log.location import SEALED_FILE
from vlog.log.marks import singles_of
from vlog.log.retries import stored_tag
from vlog.log.salts import pack_salts, removed_parts
from vlog.log.stored import check_exists, check_row
from vlog.store.search import find_removable, first_logged_at, last_of_runs
from vlog.store.sql import Row, Snapshot

_STEP = 500
_MAX_REPEATED_MARKS = 100
_RUN_GRACE_MS = 7 * 86_400_000
logger = logging.getLogger(__name__)


class _Order(NamedTuple):
    selector: Selector
    parts: frozenset[str]
    reason: str
    is_expiry: bool = False
    before_ms: int | None = None

    def _is_old(self, entry: Entry, run_ends: Mapping[str, int]) -> bool:
        """An entry waits for the rest of its run, but a week at most."""
        if self.before_ms is None:
            return True
        waits = self.selector.seqs and run_ends.get(entry.run_id or "", 0) > self.selector.seqs[1]
        return entry.logged_at_ms < self.before_ms - (_RUN_GRACE_MS if waits else 0)

    def sort_out(
        self, snapshot: Snapshot, seqs: list[int], held: Callable[[Entry], bool]
    ) -> tuple[list[Row], int]:
        """The rows that have something to remove and are free to go, and the number that are held."""
        rows = list(snapshot.rows_at(seqs))
        run_ends = (
            {} if self.before_ms is None else last_of_runs(snapshot, (row.entry.run_id for row in rows))
        )
        due = [
            row
            for row in rows
            if self.selector.matches(row.entry)
            and row.entry.kind != LOG_EVENT
            and not self.parts.issubset(removed_parts(row))
            and self._is_old(row.entry, run_ends)
        ]
        if not self.is_expiry:
            for person in {row.entry.obo_sub for row in due}:
                check_nameless(self.reason, person)
        free = [row for row in due if not held(row.entry)]
        return free, len(due) - len(free)


def _take_out(commit: Commit, rows: list[Row], order: _Order, by: str) -> None:
    found = [check_row(commit.tree(), row) for row in rows]
    entries = [disclosure.entry for disclosure in found]
    ranges = list(Ranges((entry.seq, entry.seq) for entry in entries))
    config, parts = commit.config, order.parts
    more: dict[str, Any] = {}
    if order.is_expiry:
        more = config.marks.after_expiry(entries, commit.now_ms, config.last_needed)
        if "singles" not in more and len(more.get("marks", ())) <= _MAX_REPEATED_MARKS:
            more["skip_to"] = config.last_needed
    elif parts & {"action", "context"}:
        more = singles_of(entries)
    gone = Ranges()
    for disclosure in found:
        rest = disclosure.hide(parts)
        if len(rest.lines) == 1:
            gone.add(rest.entry.seq, rest.entry.seq)
        else:
            commit.transaction.replace_row(Row(rest.entry, pack_salts(rest), stored_tag(rest.entry)))
    commit.transaction.delete_rows(list(gone), commit.next_seq())
    if "context" in parts and (
        split := last_of_runs(commit.transaction, (entry.run_id for entry in entries))
    ):
        more["split_runs"] = sorted(split.values())
        commit.transaction.note_split_runs(more["split_runs"])
    commit.log_event(REMOVE, ranges=ranges, parts=in_order(parts), by=by, reason=order.reason, **more)


class Removing(Holding):
    def erase(
        self, selector: Selector, parts: Collection[str], reason: str, dry_run: bool, admin: str | None = None
    ) -> Removed:
        selector.check(reason)
        if selector.seqs:
            with self.store.read() as snapshot:
                check_exists(selector.seqs[1], snapshot.head().size)
                row = snapshot.row(selector.seqs[0])
            if row and row.entry.kind == LOG_EVENT and selector.seqs[0] == selector.seqs[1]:
                raise InputError(f"seq {row.entry.seq} is a log event, and those are never removed")
        chosen = parse_parts(parts) or frozenset(ERASED_BY_DEFAULT)
        order = _Order(selector.as_stored(), chosen, reason)
        planned = self._remove(order, True, admin)  # A reason that names anyone is refused before any step.
        return planned if dry_run else self._remove(order, False, admin)

    def expire(
        self,
        older_than: str | None,
        through_seq: int | None,
        reason: str,
        dry_run: bool,
        admin: str | None = None,
        go_on: Callable[[], bool] = lambda: True,
    ) -> Removed:
        """Remove whole entries: those logged longer ago than a duration, or those up to a seq."""
        if (older_than is None) == (through_seq is None):
            raise InputError("give exactly one of older_than and through_seq")
        Selector((1, 1)).check(reason)
        before_ms = None if older_than is None else self.clock() - parse_duration(older_than)
        with self.store.read() as snapshot:
            size = snapshot.head().size
            if through_seq is None:
                through_seq = first_logged_at(snapshot, before_ms or 0, size) - 1
            else:
                check_exists(through_seq, size)
        order = _Order(Selector((1, through_seq)), frozenset(PARTS), reason, True, before_ms)
        return self._remove(order, dry_run, admin, go_on)

    def _steps(self, selector: Selector) -> Iterator[list[int]]:
        """Looking for the entries takes no lock."""
        after = 0
        with self.store.read() as snapshot:
            size = snapshot.head().size
        while True:
            with self.store.read() as snapshot:
                seqs = find_removable(snapshot, selector, after, size, _STEP)
            if not seqs:
                return
            yield seqs
            after = seqs[-1]

    def _remove(
        self, order: _Order, dry_run: bool, admin: str | None, go_on: Callable[[], bool] = lambda: True
    ) -> Removed:
        result = Removed(0, 0, None, None, 0)
        for seqs in self._steps(order.selector):
            held = self.held(self.config())
            with self.store.read() as snapshot:
                rows, kept = order.sort_out(snapshot, seqs, held)
            if rows and not dry_run:
                started = time.monotonic()
                with self.administer(admin) as (commit, by):
                    rows, kept = order.sort_out(commit.transaction, seqs, self.held(commit.config))
                    if rows:
                        _take_out(commit, rows, order, by)
                time.sleep(min(0.2, (time.monotonic() - started) / 2))  # Waiting writers get their turn.
            result = Removed(
                result.entries + len(rows),
                result.held + kept,
                result.first_seq or (rows[0].entry.seq if rows else None),
                rows[-1].entry.seq if rows else result.last_seq,
                result.events + bool(rows),
            )
            if not go_on():
                return result
        if not dry_run:
            self.store.scrub()
            if (sealed := self.folder / SEALED_FILE).exists():
                logger.warning("The copy from before the move keeps what was removed: delete %s*", sealed)
        return result
