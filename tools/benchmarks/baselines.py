"""What vlog is measured against. Run as a program, this is the bare server."""

import socket
import sys
import time
from collections.abc import Sequence
from contextlib import closing
from hashlib import sha256
from pathlib import Path
from typing import Any

import apsw
from aiohttp import web


def recorder_rate(path: Path, entries: Sequence[dict[str, Any]]) -> float:
    """navra's method: a chain hash, and one synced INSERT a call into a table with three indexes."""
    columns = ["seq", *entries[0], "prev_hash", "hash"]
    with closing(apsw.Connection(str(path))) as database:
        database.execute("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL").fetchall()
        database.execute(f"CREATE TABLE blackbox (seq INTEGER PRIMARY KEY, {', '.join(columns[1:])})")
        for column in ("agent_name", "tool_name", "timestamp_ms"):
            database.execute(f"CREATE INDEX by_{column} ON blackbox ({column})")
        insert = f"INSERT INTO blackbox VALUES ({','.join('?' * len(columns))})"
        chained = ("agent_name", "tool_name", "tool_args", "tool_result", "outcome")
        previous = "0" * 64
        start = time.perf_counter()
        for seq, entry in enumerate(entries, 1):
            link = sha256(
                "|".join([str(seq), previous, *(entry[name] for name in chained)]).encode()
            ).hexdigest()
            database.execute(insert, (seq, *entry.values(), previous, link))
            previous = link
        return len(entries) / (time.perf_counter() - start)


async def _read_and_answer(request: web.Request) -> web.Response:
    await request.read()
    return web.Response(body=b"{}", content_type="application/json")


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    app = web.Application()
    app.router.add_post("/v1/entries", _read_and_answer)
    print(f"Listening on http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    web.run_app(app, sock=listener, access_log=None, print=None)
