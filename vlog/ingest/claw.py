"""Claw GRC's interactions, as JSON Lines or CSV, as a source of entries."""

import csv
import io
import json
import re
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from vlog.entry.fields import MAX_INTEGER
from vlog.entry.reading import decode_text, read_values
from vlog.entry.times import parse_moment
from vlog.errors import InputError, LimitError

Row = dict[str, Any]
_MAX_FILE_BYTES = 512 << 20
_PAYLOADS = ("request_payload", "response_payload")
_CHAINED = ("org_id", "interaction_type", *_PAYLOADS, "status", "duration_ms")
_COLUMNS = ("id", *_CHAINED, "source_agent_id", "created_at", "chain_hash")
_HEADER_WITHIN = 20


def _column(title: str) -> str:
    return re.sub(r"[\s-]+", "_", title.strip().lower())


def _cell(name: str, text: str) -> Any:
    if name == "duration_ms" and (whole := re.fullmatch(r"\s*([0-9]{1,16})(?:[.,]0{1,2})?\s*", text)):
        return int(whole[1])
    if name in _PAYLOADS and text.strip():
        try:
            [value] = read_values(f"[{text}]")
        except (InputError, ValueError):
            raise InputError(f"{name} is not JSON; a spreadsheet may have cut or changed it") from None
        return value
    return text.strip() or None


def _csv_rows(text: str) -> Iterator[tuple[str, Row]]:
    """The header is the first line that names the chain hash, and gives the separator."""
    lines = io.StringIO(text, newline="")
    for before, line in enumerate(lines, 1):
        splits = {
            mark: list(map(_column, next(csv.reader([line[:9999]], delimiter=mark), []))) for mark in ",;\t|"
        }
        if mark := next((mark for mark, names in splits.items() if "chain_hash" in names), None):
            break
        if before == _HEADER_WITHIN:
            break
    if not text or not mark:
        raise InputError(
            "this is neither navra's database nor Claw's interactions: no header names chain_hash"
        )
    csv.field_size_limit(_MAX_FILE_BYTES)
    names, reader = splits[mark], csv.reader(lines, delimiter=mark, skipinitialspace=True, strict=True)
    if twice := [name for name in _COLUMNS if names.count(name) > 1]:
        raise InputError(f"two columns are called {twice[0]}")
    try:
        for cells in reader:
            if not any(map(str.strip, cells)):
                continue
            if any(cells[len(names) :]) or any(name in _COLUMNS for name in names[len(cells) :]):
                raise InputError(f"it has {len(cells)} cells where the header has {len(names)}")
            yield (
                f"line {before + reader.line_num}",
                {name: _cell(name, cell) for name, cell in zip(names, cells, strict=False) if name},
            )
    except (InputError, csv.Error) as error:
        raise InputError(f"line {before + reader.line_num}: {error}") from None


def _json_rows(text: str) -> Iterator[tuple[str, Row]]:
    for number, value in enumerate(read_values(text), 1):
        if not isinstance(value, dict) or "tool_name" in value:
            raise InputError(
                f"row {number} is not a Claw interaction; `vlog append` takes vlog's own entries"
            )
        yield f"row {number}", {_column(name): item for name, item in value.items()}


def _time_of(place: str, row: Row) -> int:
    """In microseconds, once the row is seen to be well formed."""
    if missing := [name for name in _COLUMNS if name not in row]:
        raise InputError(f"{place} lacks the column {missing[0]}")
    duration = row["duration_ms"]
    if duration is not None and not (type(duration) in (int, float) and 0 <= duration <= MAX_INTEGER // 1000):
        raise InputError(f"{place}: duration_ms is not a plain number")
    if not re.fullmatch("[0-9a-fA-F]{64}", str(row["chain_hash"])):
        raise InputError(
            f"{place}: chain_hash is not 64 hex digits; a spreadsheet may have taken it for a number"
        )
    try:
        return parse_moment(str(row["created_at"]))
    except InputError as error:
        raise InputError(f"{place}: created_at: {error}") from None


def _chain_hash(previous: str, row: Row) -> str:
    """By the formula in Claw's audit guide."""
    data = {"agent_id": row["source_agent_id"], **{name: row[name] for name in _CHAINED}}
    return sha256(f"{previous}:{json.dumps(data, sort_keys=True)}".encode()).hexdigest()


class Interactions(NamedTuple):
    entries: list[dict[str, Any]]
    breaks: list[tuple[int, str]]
    """The place in the chain and the id of each row that does not match its hash."""


def read_interactions(path: Path, source: str, org: str | None) -> Interactions:
    """One organisation's rows, in the chain's order. The whole file is checked before any is sent."""
    with path.open("rb") as file:
        data = file.read(_MAX_FILE_BYTES + 1) if path.stat().st_size <= _MAX_FILE_BYTES else None
    if data is None or len(data) > _MAX_FILE_BYTES:
        raise LimitError(f"{path} is larger than 512 MiB; export shorter periods")
    text = decode_text(data)
    read = _json_rows if re.match(r"\s*(\{|\[\s*[]{])", text) else _csv_rows
    rows = [(_time_of(place, row), row) for place, row in read(text)]
    names = sorted({str(row["org_id"]) for _, row in rows})
    if not rows:
        raise InputError(f"{path} holds no interaction")
    if len(names) > 1 if org is None else org not in names:
        raise InputError(
            f"the file holds {', '.join(names[:10])}; each organisation needs its own log, so choose one with --org"
        )
    chosen = [(time_us, row) for time_us, row in rows if org in (None, str(row["org_id"]))]
    found, previous = Interactions([], []), "genesis"
    for number, (time_us, row) in enumerate(sorted(chosen, key=_order), 1):
        digest = str(row["chain_hash"]).lower()
        if broken := digest != _chain_hash(previous, row):
            found.breaks.append((number, str(row["id"])))
        found.entries.append(
            {
                **_entry(row, broken),
                "timestamp_ms": time_us // 1000,
                "source": source,
                "source_seq": number,
                "source_prev_hash": previous,
                "source_hash": digest,
            }
        )
        previous = digest
    return found


def _order(timed: tuple[int, Row]) -> tuple[int, int, str]:
    """By time and then id, with ids that are numbers in their order."""
    time_us, name = timed[0], str(timed[1]["id"])
    return time_us, len(name) if name.isdigit() else 0, name


def _entry(row: Row, broken: bool) -> dict[str, Any]:
    texts = {
        name: None if row[name] is None else str(row[name]) for name in _COLUMNS if name not in _PAYLOADS
    }
    other = {name: value for name, value in row.items() if name not in _COLUMNS and value is not None}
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
        "chain_check": "bad_hash" if broken else "ok",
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
