"""A log of ten million entries beside one of ten thousand. It takes ten minutes, and 10 GB of disk."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks.appends import BATCH, load, write_batches
from benchmarks.common import ROUNDS, VLOG, Row, fresh_server, peak_megabytes, running, seconds, vlog
from benchmarks.filling import fill
from benchmarks.proofs import proof_seconds
from vlog.log.log import Log

_SMALL = 10_000
_FIRST_MS = 1_780_000_000_000


def _filters(size: int) -> dict[str, tuple[str, str]]:
    middle = str(_FIRST_MS + size * 5)
    return {
        "an agent": ("--agent", "agent-3"),
        "a substring of every agent": ("--agent", "gent"),
        "a substring with no match": ("--tool", "nothing"),
        "an old session": ("--session", "agent-1-000002"),
        "a trace": ("--trace", "none"),
        "a run": ("--run", "none"),
        "a kind": ("--kind", "run_start"),
        "since the middle": ("--since", middle),
        "since after the end": ("--since", "2100-01-01"),
        "until the middle": ("--until", middle),
    }


def _start_up(directory: Path) -> float:
    started = time.perf_counter()
    with running(*VLOG, "serve", "--dir", directory, "--listen", "127.0.0.1:0"):
        return time.perf_counter() - started


def run(folder: Path) -> Iterator[Row]:
    large = int(os.environ.get("BENCH_LARGE", 10_000_000))
    logs = {size: folder / str(size) for size in (_SMALL, large)}
    for size, directory in logs.items():
        fill(directory, size)
    os.sync()

    def compare(work: str, measure: Callable[[int], float], turns: int = 5) -> Row:
        base, grown = map(median, zip(*([measure(size) for size in logs] for _ in range(turns)), strict=True))
        return f"At {large:,}: {work}", f"{grown * 1000:.4g} ms", f"{grown / base:.2f} x at {_SMALL:,}"

    with ExitStack() as stack:
        opened = {size: stack.enter_context(Log(path / "logs" / "default")) for size, path in logs.items()}
        yield compare(
            "an inclusion proof",
            lambda size: proof_seconds(lambda seq: opened[size].inclusion_proof(seq, size), size),
            ROUNDS,
        )
        yield compare(
            "a consistency proof",
            lambda size: proof_seconds(lambda old: opened[size].consistency_proof(old, size), size),
            ROUNDS,
        )
    yield compare("the server's start-up", lambda size: _start_up(logs[size]))
    for name in _filters(0):
        yield compare(
            f"`audit`, {name}",
            lambda size, name=name: seconds(vlog, "audit", *_filters(size)[name], "--dir", logs[size]),
            ROUNDS,
        )

    batches, token = (
        write_batches(folder / "batches"),
        vlog("token", "create", "bench", "--scope", "append", "--dir", logs[large]),
    )
    empty, full = [], []
    with running(*VLOG, "serve", "--dir", logs[large], "--listen", "127.0.0.1:0") as (url, pid):
        for turn in range(ROUNDS):
            with fresh_server(folder / f"empty-{turn}") as fresh:
                empty.append(load(*fresh, batches, 4).requests_per_second)
            full.append(load(url, token, batches, 4).requests_per_second)
        peak = peak_megabytes(pid)
    yield (
        f"At {large:,}: batches of {BATCH}",
        f"{median(full) * BATCH:,.0f} entries/s",
        f"{median(full) / median(empty):.2f} x an empty log",
    )
    yield f"At {large:,}: the server's peak memory", f"{peak:.0f} MB", ""
