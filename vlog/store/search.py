"""The SQL behind the audit filters."""

from bisect import bisect_left
from typing import Any

from vlog.entry.query import Query, Session
from vlog.entry.removal import Selector
from vlog.errors import EvidenceError
from vlog.store.sql import Snapshot

_TESTS = {
    "outcome": "outcome = ?",
    "session": "session_id = ?",
    "trace": "trace_id = ?",
    "run": "run_id = ?",
    "kind": "kind = ?",
    "submitter": "submitter = ?",
    "source": "source = ?",
    "source_seq": "source_seq = ?",
    "since": "timestamp_ms >= ?",
    "until": "timestamp_ms < ?",
    "logged_since": "logged_at_ms >= ?",
    "logged_until": "logged_at_ms < ?",
}
_SUBSTRINGS = {"agent": "agent_name", "tool": "tool_name"}


def _contains(column: str) -> str:
    """Hop through the index from one distinct name to the next, rather than testing every row.

    The test is on bytes because LIKE stops at a NUL and gives `%` and `_` a meaning.
    """
    return f"""{column} IN (
        WITH RECURSIVE names(name) AS (
            SELECT min({column}) FROM blackbox
            UNION ALL SELECT (SELECT min({column}) FROM blackbox WHERE {column} > name)
            FROM names WHERE name IS NOT NULL)
        SELECT name FROM names WHERE instr(CAST(lower(name) AS BLOB), ?) > 0)"""


def _where(query: Query, first: int, last: int) -> tuple[str, list[Any]]:
    tests = ["seq BETWEEN ? AND ?"]
    values: list[Any] = [first, last]
    for name, value in query._asdict().items():
        if value is not None and name in _TESTS:
            tests.append(_TESTS[name])
            values.append(value)
        elif value:
            tests.append(_contains(_SUBSTRINGS[name]))
            values.append(value.encode().lower())
    return " AND ".join(tests), values


def find_seqs(
    snapshot: Snapshot, query: Query, first: int, last: int, limit: int, newest_first: bool
) -> list[int]:
    where, values = _where(query, first, last)
    sql = f"SELECT seq FROM blackbox WHERE {where} ORDER BY seq {'DESC' if newest_first else 'ASC'} LIMIT ?"
    return [seq for (seq,) in snapshot.execute(sql, [*values, limit])]


def find_sessions(
    snapshot: Snapshot, query: Query, size: int, before: int | None, limit: int
) -> list[Session]:
    """The sessions of the matching entries, by their last entry, newest first."""
    where, values = _where(query, 1, size)
    sql = f"""SELECT sessions.*, (SELECT coalesce(agent_name, '') FROM blackbox WHERE seq = first_seq) FROM (
            SELECT session_id, count(*), min(coalesce(timestamp_ms, logged_at_ms)),
                max(coalesce(timestamp_ms, logged_at_ms)),
                min(seq) AS first_seq, max(seq) AS last_seq
            FROM blackbox WHERE {where} AND session_id <> '' GROUP BY session_id
            HAVING max(seq) < ? ORDER BY last_seq DESC LIMIT ?) AS sessions
        ORDER BY last_seq DESC"""
    rows = snapshot.execute(sql, [*values, size + 1 if before is None else before, limit])
    if any(tuple(map(type, row)) != (str, int, int, int, int, int, str) for row in rows):
        raise EvidenceError("a row holds a value of the wrong type; `vlog audit --verify` finds it")
    return list(map(Session._make, rows))


def find_removable(snapshot: Snapshot, selector: Selector, after: int, size: int, limit: int) -> list[int]:
    first, last = selector.seqs or (1, size)
    tests = ["seq BETWEEN ? AND ?", "coalesce(kind, '') <> 'log_event'"]
    values: list[object] = [max(first, after + 1), min(last, size)]
    for column, value in (("session_id", selector.session), ("obo_sub", selector.obo_sub)):
        if value:
            tests.append(f"{column} = ?")
            values.append(value)
    sql = f"SELECT seq FROM blackbox WHERE {' AND '.join(tests)} ORDER BY seq LIMIT ?"
    return [seq for (seq,) in snapshot.execute(sql, [*values, limit])]


def first_logged_at(snapshot: Snapshot, time_ms: int, size: int) -> int:
    """The first seq logged at or after a time, or size + 1. The log's clock never goes back."""

    def logged_at(seq: int) -> int:
        if not (leaves := snapshot.leaves(seq, seq)):
            raise EvidenceError(f"the leaf of seq {seq} is missing")
        return leaves[0].logged_at_ms

    return bisect_left(range(1, size + 1), time_ms, key=logged_at) + 1
