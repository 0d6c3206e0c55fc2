"""Batched appends on PostgreSQL beside SQLite, with the disk, WAL and processor time that an entry costs."""

import http.client
import json
import os
import shutil
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

from benchmarks.common import ROUNDS, VLOG, Row, listening, made_up_entries
from tests.support.cluster import INITDB, Cluster
from vlog.log.folder import create_log
from vlog.log.log import Log
from vlog.system.layout import log_folder

_BATCH, _BATCHES = 500, 32
_ENTRIES = _BATCH * _BATCHES
_WAL = "SELECT pg_current_wal_lsn() - '0/0'"
_SIZE = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"


def _send(url: str, log: str, token: str, bodies: list[bytes]) -> None:
    with closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
        for body in bodies:
            connection.request("POST", f"/logs/{log}/v1/entries", body, {"Authorization": f"Bearer {token}"})
            answer = connection.getresponse()
            if (text := answer.read()) and answer.status != 200:
                sys.exit(f"a request failed: {text!r}")


def _processor_seconds() -> dict[bool, float]:
    """So far, of the living processes under this one: PostgreSQL's under True, and the nodes' under False."""
    seconds, waiting = {True: 0.0, False: 0.0}, [os.getpid()]
    while waiting:
        process = Path(f"/proc/{(pid := waiting.pop())}")
        try:
            waiting += map(int, (process / f"task/{pid}/children").read_text().split())
            name, _, fields = (process / "stat").read_text().rpartition(") ")
        except (FileNotFoundError, ProcessLookupError):
            continue
        if pid != os.getpid():
            seconds["(postgres" in name] += sum(map(int, fields.split()[11:15])) / os.sysconf("SC_CLK_TCK")
    return seconds


def _measure(folder: Path, database: str | None, nodes: int, logs: int, bodies: list[bytes]) -> list[float]:
    """Entries a second, then the microseconds of processor time an entry in the nodes and in PostgreSQL."""
    tokens = {}
    for name in ["default", *(f"log{number}" for number in range(1, logs))]:
        create_log(path := log_folder(folder / "0", name), database=database)
        with Log(path, database=database) as log:
            tokens[name] = log.create_token("bench", ["append"])
    for node in range(1, nodes):
        shutil.copytree(folder / "0", folder / str(node))
    serve = [*VLOG, "serve", "--listen", "127.0.0.1:0", *(["--database", database] if database else [])]
    with ExitStack() as running:
        urls = [
            running.enter_context(listening(*serve, "--dir", folder / str(node))) for node in range(nodes)
        ]
        count = max(6, logs)
        senders = [(urls[number % nodes], *list(tokens.items())[number % logs]) for number in range(count)]
        for sender in senders:
            _send(*sender, [b'{"tool_name":"warm-up","outcome":"allowed"}'])
        before, started = _processor_seconds(), time.perf_counter()
        with ThreadPoolExecutor(count) as pool:
            list(pool.map(lambda number: _send(*senders[number], bodies[number::count]), range(count)))
        rate, after = _ENTRIES / (time.perf_counter() - started), _processor_seconds()
    return [rate, *((after[kind] - before[kind]) / _ENTRIES * 1e6 for kind in (False, True))]


def run(folder: Path) -> Iterator[Row]:
    if not INITDB:
        sys.exit("this benchmark needs PostgreSQL's initdb")
    entries = [{**entry, "id": f"{number:032x}"} for number, entry in enumerate(made_up_entries(_ENTRIES))]
    bodies = [json.dumps(entries[at : at + _BATCH]).encode() for at in range(0, _ENTRIES, _BATCH)]
    cases = [(nodes, logs) for logs in (1, 16) for nodes in (0, 1, 3)]  # No nodes stands for SQLite.
    figures: dict[tuple[int, int], list[list[float]]] = {case: [] for case in cases}
    with closing(Cluster(fsync="on")) as cluster:
        for turn in range(ROUNDS):
            for nodes, logs in cases:
                name = f"run_{turn}_{nodes}_{logs}"
                database = cluster.create_database(name) if nodes else None
                [(wal,)] = cluster.sql(_WAL)
                found = _measure(folder / name, database, nodes or 1, logs, bodies)
                if nodes:
                    sizes = [cluster.sql(_SIZE, database=name)[0][0], cluster.sql(_WAL)[0][0] - wal]
                else:
                    sizes = [sum(path.stat().st_size for path in (folder / name).rglob("log.db")), 0]
                figures[nodes, logs].append(found + [int(size) / _ENTRIES for size in sizes])
    medians = {case: list(map(median, zip(*rounds, strict=True))) for case, rounds in figures.items()}
    for (nodes, logs), (rate, *_) in medians.items():
        store = f"PostgreSQL, {nodes} node{'s' * (nodes > 1)}" if nodes else "SQLite"
        work = f"Batches of {_BATCH} with ids, {store}, {logs} log{'s' * (logs > 1)}"
        yield work, f"{rate:,.0f} entries/s", f"{rate / medians[0, logs][0]:.2f} x SQLite" if nodes else ""
    (_, node, server, disk, wal), (_, alone, _, file, _) = medians[1, 1], medians[0, 1]
    yield "On disk, SQLite", f"{file:,.0f} bytes an entry", f"{sum(map(len, bodies)) / _ENTRIES:,.0f} as JSON"
    yield (
        "On disk, PostgreSQL",
        f"{disk:,.0f} bytes an entry, and {wal:,.0f} of WAL",
        f"{disk / file:.2f} x SQLite",
    )
    yield (
        "Processor time an entry, PostgreSQL",
        f"{node:.0f} µs in the node, {server:.0f} µs in the database",
        f"{alone:.0f} µs with SQLite",
    )
