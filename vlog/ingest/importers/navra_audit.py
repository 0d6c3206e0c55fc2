"""navra's audit.db, with its runs, calls and flow results, as a source of entries."""

import heapq
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from vlog.entry.fields import MAX_INTEGER
from vlog.ingest.importers.foreign_sqlite import as_bytes, column_names, select

Row = dict[str, str | None]
_ROWS_AT_ONCE = 200


def _number(text: str | None, factor: int = 1) -> int | None:
    fits = text and text.isascii() and text.isdigit() and len(text) < 20 and int(text) * factor <= MAX_INTEGER
    return int(text) * factor if text and fits else None


def _entry(
    kind: str, row: Row, time_ms: int | None, texts: str, numbers: str = "", **more: Any
) -> dict[str, Any]:
    details = (
        {name: row.get(name) for name in texts.split()}
        | {name: _number(row.get(name)) for name in numbers.split()}
        | more
    )
    return {
        "kind": kind,
        "timestamp_ms": time_ms or 0,
        "run_id": row.get("run_id"),
        "agent_name": row.get("agent_id") or row.get("specialist"),
        "details": {name: value for name, value in details.items() if value is not None},
    }


def _run_start(row: Row) -> dict[str, Any]:
    try:
        team = json.loads(row.get("teammates") or "[]")
    except (ValueError, RecursionError):
        team = None
    names = [str(name) for name in team] if isinstance(team, list) else [row["teammates"]]
    return _entry("run_start", row, _number(row.get("started_at")), "prompt persona model", teammates=names)


def _run_end(row: Row) -> dict[str, Any] | None:
    ended = row.get("ended_at")
    return None if ended is None else _entry("run_end", row, _number(ended), "final_report exit_reason")


def _model_call(row: Row) -> dict[str, Any]:
    texts, numbers = "model_name response_type reasoning_text", "iteration input_tokens output_tokens"
    return _entry("model_call", row, _number(row.get("timestamp_ms")), texts, numbers)


def _outcome(decision: str) -> str:
    """The table has no outcome, and navra's server always leaves the decision null."""
    return {"": "unknown", "allow": "allowed", "deny": "denied_acl", "denied": "denied_acl"}.get(
        decision, decision
    )


def _tool_call(row: Row) -> dict[str, Any]:
    return {
        **_entry("tool_call", row, _number(row.get("timestamp_ms")), "acl_decision", "iteration"),
        **{name: row.get(name) for name in ("tool_args", "tool_result", "ifc_label", "trace_id")},
        "tool_name": row.get("tool_name") or "",
        "outcome": _outcome((row.get("acl_decision") or "").lower()),
        "duration_us": _number(row.get("duration_ms"), 1000),
    }


def _flow_task(row: Row) -> dict[str, Any]:
    """Its times are in seconds."""
    started, completed = (_number(row.get(name), 1000) for name in ("started_at", "completed_at"))
    texts = "flow_id task_id specialist model status output"
    time_ms = max(started or 0, completed or 0)  # A task that starts again keeps its old completed_at.
    times = {"started_at_ms": started, "completed_at_ms": completed}
    return _entry("flow_task", row, time_ms, texts, "iterations tokens", **times)


_STREAMS: dict[str, tuple[str, Callable[[Row], dict[str, Any] | None]]] = {
    "run_starts": ("audit_runs", _run_start),
    "model_calls": ("audit_model_calls", _model_call),
    "tool_calls": ("audit_tool_calls", _tool_call),
    "flow_tasks": ("flow_results", _flow_task),
    "run_ends": ("audit_runs", _run_end),
}


def is_audit_database(path: Path) -> bool:
    return bool(column_names(path, "audit_runs")) and not column_names(path, "blackbox")


def _stream(
    path: Path, source: str, table: str, convert: Callable[[Row], dict[str, Any] | None]
) -> Iterator[dict[str, Any]]:
    columns = [name for name in column_names(path, table) if name.isidentifier()]
    quoted = ", ".join(as_bytes(f'"{name}"') for name in columns)
    sql = f"SELECT rowid, {quoted} FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT {_ROWS_AT_ONCE}"
    last = -(2**63)
    while columns and (rows := select(path, sql, (last,))):
        for last, *values in rows:
            texts = (None if value is None else value.decode(errors="replace") for value in values)
            if entry := convert(dict(zip(columns, texts, strict=True))):
                yield {**entry, "source": source, "source_seq": min(max(last, 0), MAX_INTEGER)}


def audit_entries(path: Path, source: str) -> Iterator[dict[str, Any]]:
    """In order of time. Each table numbers its rows anew, so each is a source of its own under `source`."""
    streams = (_stream(path, f"{source}/{name}", *how) for name, how in _STREAMS.items())
    return heapq.merge(*streams, key=lambda entry: entry["timestamp_ms"])
