"""Views over the entries as they are stored: runs, tasks, findings, activity and silences."""

from collections.abc import Iterator
from itertools import islice

from vlog.entry.fields import MAX_INTEGER, Entry
from vlog.entry.query import Query
from vlog.entry.silences import Bucket, Silence, check_threshold, find_silences
from vlog.entry.trail import (
    Finding,
    FindingFilter,
    Run,
    Task,
    Timeline,
    findings_in,
    latest_tasks,
    summarise_run,
    timeline_key,
)
from vlog.errors import NotFoundError
from vlog.log.base import LogBase
from vlog.log.listing import entries_at, well_formed
from vlog.store.search import find_buckets, find_groups, find_seqs, split_runs, walk_rows
from vlog.store.sql import Snapshot

_CHARTED_ENTRIES = 100_000


def _entries(snapshot: Snapshot, query: Query) -> Iterator[Entry]:
    return map(well_formed, walk_rows(snapshot, query, 1, snapshot.head().size))


def _run(snapshot: Snapshot, run_id: str) -> Run:
    run = summarise_run(run_id, _entries(snapshot, Query(run=run_id)), split_runs(snapshot))
    if run is None:
        raise NotFoundError(f"no entry is in a run called {run_id[:80]!r}")
    return run


def _first_charted(snapshot: Snapshot, query: Query, size: int) -> int:
    """Only the newest matches are counted, so that the chart stays quick in a large log."""
    if query == Query() or size <= _CHARTED_ENTRIES:
        return max(1, size - _CHARTED_ENTRIES + 1)
    seqs = find_seqs(snapshot, query, 1, size, _CHARTED_ENTRIES + 1, True)
    return seqs[-2] if len(seqs) > _CHARTED_ENTRIES else 1


class Viewing(LogBase):
    def runs(self, query: Query, cursor: int | None, limit: int) -> list[tuple[Run, int]]:
        """The runs with a matching entry, newest first, each with the cursor that follows it."""
        with self.content().read() as snapshot:
            groups = find_groups(snapshot, "run", query, snapshot.head().size, cursor, limit)
            return [(_run(snapshot, run_id), last_seq) for run_id, last_seq in groups]

    def timeline(self, run_id: str, kind: str | None, cursor: int, limit: int) -> Timeline:
        """With a `limit` of 0, the summary alone."""
        with self.content().read() as snapshot:
            run = _run(snapshot, run_id)
            steps = _entries(snapshot, Query(run=run_id)) if limit else ()
            keys = sorted(timeline_key(entry) for entry in steps if kind in (None, entry.kind))
            page = entries_at(snapshot, [key[-1] for key in keys[cursor : cursor + limit]])
        return Timeline(run, page, end if (end := cursor + len(page)) < len(keys) else None)

    def tasks(self, flow: str | None, cursor: int, limit: int) -> list[Task]:
        """`cursor` is how many to skip."""
        with self.content().read() as snapshot:
            return latest_tasks(_entries(snapshot, Query(kind="flow_task")), flow)[cursor : cursor + limit]

    def findings(self, wanted: FindingFilter, cursor: int, limit: int) -> list[Finding]:
        """Those of each task's latest entry."""
        with self.content().read() as snapshot:
            tasks = latest_tasks(_entries(snapshot, Query(kind="flow_task")), wanted.flow)
            rows = snapshot.rows_at([task.seq for task in tasks if task.findings])
            found = (finding for row in rows for finding in findings_in(well_formed(row)))
            return list(islice(filter(wanted.matches, found), cursor, cursor + limit))

    def activity(self, query: Query, bars: int) -> tuple[int, int, list[Bucket]]:
        """The first seq counted, a width that gives about this many bars, and the buckets by outcome."""
        with self.content().read() as snapshot:
            size = snapshot.head().size
            first = _first_charted(snapshot, query, size)
            whole = find_buckets(snapshot, "outcome", query, first, size, MAX_INTEGER)
            span = max((found.last_ms for found in whole), default=0) - min(
                (found.first_ms for found in whole), default=0
            )
            steps = (1, 5, 15, 60, 300, 900, 1800, 3600, 3 * 3600, 6 * 3600, 86_400, 7 * 86_400)
            width = next((step * 1000 for step in steps if step * 1000 * bars > span), span // bars + 1)
            return first, width, find_buckets(snapshot, "outcome", query, first, size, width)

    def silences(
        self, longer_ms: int, submitter: str | None, since: int | None, until: int | None
    ) -> list[Silence]:
        check_threshold(longer_ms)
        tokens = [token for token in self.config().tokens.values() if submitter in (None, token.name)]
        with self.content().read() as snapshot:
            query = Query(submitter=submitter)
            buckets = find_buckets(snapshot, "submitter", query, 1, snapshot.head().size, longer_ms)
        if submitter is not None and not (buckets or tokens):
            raise NotFoundError(f"no token or entry has the submitter {submitter[:80]!r}")
        return find_silences(buckets, tokens, longer_ms, since, until, self.clock())
