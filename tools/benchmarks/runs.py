"""A run's summary, which should not get slower as the log grows; and paging, which should be linear."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from time import perf_counter, process_time
from typing import Any

from benchmarks.common import Row, made_up_entries
from benchmarks.filling import fill
from vlog.api.paging import MAX_PAGE
from vlog.api.views import FindingFilter
from vlog.log.folder import create_log
from vlog.log.log import Log

_SMALL = 10_000
_ITERATIONS = 50
_TURNS = 200


def _entries(count: int) -> Iterator[dict[str, Any]]:
    """A tenth of a log's entries, in runs that go on side by side, so that no run's rows lie together."""
    runs = count // 10 // (2 * _ITERATIONS)
    for number, call in enumerate(made_up_entries(runs * 2 * _ITERATIONS)):
        iteration, is_model = divmod(number // runs, 2)
        model = {"model_name": "large", "input_tokens": 4000, "output_tokens": 200} if is_model else {}
        entry = {"kind": "model_call"} if is_model else call
        yield {**entry, "run_id": f"run-{number % runs}", "details": {"iteration": iteration, **model}}


def _make(directory: Path, count: int) -> Log:
    entries = list(_entries(count))
    fill(directory, count - len(entries))
    log = Log(directory / "logs" / "default")
    for at in range(0, len(entries), 5000):
        log.append(json.dumps(entries[at : at + 5000]).encode())
    return log


def _seconds(log: Log) -> float:
    started = perf_counter()
    log.timeline("run-0", None, 0, 0)
    return perf_counter() - started


def _paging_seconds(directory: Path, count: int) -> float:
    """Every page of the findings, and of the timeline, of a run of tasks."""
    create_log(directory / "logs" / "default")
    with Log(directory / "logs" / "default") as log:
        for at in range(0, count, 1000):
            tasks = ({"task_id": str(n), "output": [{"file": "a"}]} for n in range(at, at + 1000))
            log.append(
                json.dumps([{"kind": "flow_task", "run_id": "r", "details": task} for task in tasks]).encode()
            )
        started = process_time()
        for cursor in range(0, count, MAX_PAGE):
            log.findings(FindingFilter(), cursor, MAX_PAGE)
            log.timeline("r", None, cursor, MAX_PAGE)
        return process_time() - started


def run(folder: Path) -> Iterator[Row]:
    size = int(os.environ.get("BENCH_ENTRIES", 1_000_000))
    with _make(folder / "runs-small", _SMALL) as small, _make(folder / "runs-large", size) as large:
        turns = [(_seconds(small), _seconds(large)) for _ in range(_TURNS)]
    base, grown = map(median, zip(*turns, strict=True))
    work = f"Summary of a run of {2 * _ITERATIONS} calls"
    yield f"{work}, {_SMALL:,} entries", f"{base * 1000:.2f} ms", ""
    yield f"{work}, {size:,} entries", f"{grown * 1000:.2f} ms", f"{grown / base:.2f} x {_SMALL:,} entries"
    few, many = (_paging_seconds(folder / f"tasks-{count}", count) for count in (_SMALL, 10 * _SMALL))
    work = f"Every page of the findings and timeline of {10 * _SMALL:,} tasks"
    yield work, f"{many:.1f} s", f"{many / few:.1f} x {_SMALL:,} tasks"
