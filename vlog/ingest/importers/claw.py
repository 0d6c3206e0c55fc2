"""Claw GRC's interactions as a source of entries, each checked against Claw's chain."""

import json
from collections.abc import Callable, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

from vlog.api.paging import MAX_PAGE, Page
from vlog.api.query import Query
from vlog.entry.fields import Entry, details_of
from vlog.ingest.importers.claw_files import CHAINED, COLUMNS, PAYLOADS, Row

ReadPage = Callable[[Query, int | None, int, bool], Page[Entry]]
_GENESIS = "genesis"


def _chain_hash(previous: str, row: Row) -> str:
    """By the formula in Claw's audit guide."""
    data = {"agent_id": row["source_agent_id"], **{name: row[name] for name in CHAINED}}
    return sha256(f"{previous}:{json.dumps(data, sort_keys=True)}".encode()).hexdigest()


def _holds(previous: str | None, row: Row) -> bool:
    return previous is not None and str(row["chain_hash"]).lower() == _chain_hash(previous, row)


def _latest_before(read: ReadPage, query: Query, time_ms: int) -> list[Entry]:
    """The logged rows with the latest time before this one. Exports may have been imported in any order."""
    since, query = None, query._replace(until=time_ms)
    while found := read(query._replace(since=since), None, 20, True).items:
        if (following := max(entry.timestamp_ms or 0 for entry in found) + 1) <= (since or 0):
            break  # A server that ignores the filter.
        since = following
    return [] if since is None else _at(read, query, since - 1)


def _at(read: ReadPage, query: Query, time_ms: int) -> list[Entry]:
    return read(query._replace(since=time_ms, until=time_ms + 1), None, MAX_PAGE, True).items


def _start(row: Row, time_ms: int, source: str, read: ReadPage) -> tuple[int, str | None]:
    """The place in the chain of an export's first row, and the hash before it if that is known."""
    if _holds(_GENESIS, row):
        return 1, _GENESIS
    query = Query(kind="interaction", source=source)
    beside = _at(read, query, time_ms)
    for entry in beside:
        if (details := details_of(entry)).get("id") == str(row["id"]) and details.get("chain_check") == "ok":
            return entry.source_seq or 1, entry.source_prev_hash
    before = _latest_before(read, query, time_ms)
    for entry in (*beside, *before):
        if _holds(entry.source_hash, row):
            return (entry.source_seq or 0) + 1, entry.source_hash
    itself = [
        entry.source_seq or 1 for entry in beside if details_of(entry).get("id") in (None, str(row["id"]))
    ]
    return min(
        itself, default=1 + max((entry.source_seq or 0 for entry in (*beside, *before)), default=0)
    ), None


class Interactions(NamedTuple):
    entries: list[dict[str, Any]]
    breaks: list[tuple[int, str]]
    """The place in the chain and the id of each row that does not match its hash."""
    unchecked: str | None
    """The id of the first row, if the hash before it is not known."""


def chain_rows(rows: Sequence[tuple[int, Row]], source: str, read: ReadPage) -> Interactions:
    """An export that starts after the chain's beginning goes on from the rows that the log holds."""
    first, previous = _start(rows[0][1], rows[0][0] // 1000, source, read)
    found = Interactions([], [], str(rows[0][1]["id"]) if previous is None else None)
    for number, (time_us, row) in enumerate(rows, first):
        check = "unchecked" if previous is None else "ok" if _holds(previous, row) else "bad_hash"
        if check == "bad_hash":
            found.breaks.append((number, str(row["id"])))
        digest = str(row["chain_hash"]).lower()
        link = {"source": source, "source_seq": number, "source_prev_hash": previous, "source_hash": digest}
        found.entries.append({**_entry(row, check), "timestamp_ms": time_us // 1000, **link})
        previous = digest
    return found


def _entry(row: Row, check: str) -> dict[str, Any]:
    texts = {name: None if row[name] is None else str(row[name]) for name in COLUMNS if name not in PAYLOADS}
    other = {name: value for name, value in row.items() if name not in COLUMNS and value is not None}
    invoked = {
        "source": texts["source_agent_id"],
        "target": other.get("target_agent_id") and str(other["target_agent_id"]),
    }
    details = {
        "type": texts["interaction_type"],
        "request": row["request_payload"],
        "response": row["response_payload"],
        **(invoked if texts["interaction_type"] == "agent_invoke" else {}),
        "id": texts["id"],
        "org_id": texts["org_id"],
        "chain_check": check,
        **({"other": other} if other else {}),
    }
    duration_us = round((row["duration_ms"] or 0) * 1000)
    return {
        "kind": "interaction",
        "agent_name": texts["source_agent_id"],
        "outcome": texts["status"] or "unknown",
        "duration_us": duration_us,
        "details": details,
    }
