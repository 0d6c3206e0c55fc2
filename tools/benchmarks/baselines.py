"""What vlog is measured against. Run as a program, this is the bare server."""

import socket
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import closing, nullcontext
from hashlib import sha256
from pathlib import Path
from typing import Any

import apsw
from aiohttp import web

from benchmarks.common import made_up_entries

_CHAINED = ("agent_name", "tool_name", "tool_args", "tool_result", "outcome")


def record(path: Path, entries: Iterable[dict[str, Any]], in_one_commit: bool = False) -> float:
    """navra's method: a chain hash, and one synced INSERT a call into a table with three indexes."""
    columns = ["seq", *next(made_up_entries(1)), "prev_hash", "hash"]
    with closing(apsw.Connection(str(path))) as database:
        database.execute("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL").fetchall()
        database.execute(f"CREATE TABLE blackbox (seq INTEGER PRIMARY KEY, {', '.join(columns[1:])})")
        for column in ("agent_name", "tool_name", "timestamp_ms"):
            database.execute(f"CREATE INDEX by_{column} ON blackbox ({column})")
        insert = f"INSERT INTO blackbox VALUES ({','.join('?' * len(columns))})"
        previous = "0" * 64
        start = time.perf_counter()
        with database if in_one_commit else nullcontext():
            for seq, entry in enumerate(entries, 1):
                link = sha256(
                    "|".join([str(seq), previous, *(entry[name] for name in _CHAINED)]).encode()
                ).hexdigest()
                database.execute(insert, (seq, *entry.values(), previous, link))
                previous = link
        return time.perf_counter() - start


def recorder_rate(path: Path, entries: Sequence[dict[str, Any]]) -> float:
    return len(entries) / record(path, entries)


def recorder_verify(path: Path) -> None:
    """navra's verifier: the chain, and nothing else."""
    previous = "0" * 64
    with closing(apsw.Connection(str(path))) as database:
        rows = database.execute(
            f"SELECT seq, prev_hash, hash, {', '.join(_CHAINED)} FROM blackbox ORDER BY seq"
        )
        for seq, prev_hash, link, agent, tool, args, result, outcome in rows:
            text = f"{seq}|{prev_hash}|{agent}|{tool}|{args}|{result}|{outcome}"
            if prev_hash != previous or sha256(text.encode()).hexdigest() != link:
                sys.exit(f"the recorder's chain breaks at {seq}")
            previous = link


async def _read_and_answer(request: web.Request) -> web.Response:
    await request.read()
    return web.Response(body=b"{}", content_type="application/json")


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    app = web.Application()
    app.router.add_post("/v1/entries", _read_and_answer)
    print(f"Listening on http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    web.run_app(app, sock=listener, access_log=None, print=None)
