"""Exports as Claw writes them."""

import csv
import io
import json
from hashlib import sha256

from vlog.api.paging import Page
from vlog.ingest.importers.claw import chain_rows
from vlog.ingest.importers.claw_files import read_rows


def read_interactions(path):
    """For a log that holds nothing."""
    return chain_rows(read_rows(path, None), "claw", lambda *_: Page([], None))


def chain(org="acme", count=12):
    """Ids 9 and 10 share a time, so their order is that of numbers."""
    rows, previous = [], "genesis"
    for number in range(1, count + 1):
        hashed = {
            "org_id": org,
            "interaction_type": "agent_invoke" if number == 2 else "mcp.tool.list",
            "request_payload": {"z": number, "a": 'café; "a,b"\n', "score": 1.0},
            "response_payload": [None, {"ok": True}, "text"][number % 3],
            "status": ["success", "error", "rejected", "queued"][number % 4],
            "duration_ms": None if number == 5 else number * 400,
        }
        text = json.dumps({**hashed, "agent_id": "agent-1"}, sort_keys=True)
        previous = sha256(f"{previous}:{text}".encode()).hexdigest()
        when = f"2026-03-01T10:{9 if number == 10 else number:02}:00+00:00"
        rows.append(
            {"id": number, "source_agent_id": "agent-1", **hashed, "created_at": when, "chain_hash": previous}
        )
    return rows


def as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def as_csv(rows, **dialect):
    text = io.StringIO()
    writer = csv.writer(text, **dialect)
    writer.writerow(rows[0])
    for row in rows:
        writer.writerow(
            json.dumps(value, ensure_ascii=False) if name.endswith("payload") and value is not None else value
            for name, value in row.items()
        )
    return text.getvalue()
