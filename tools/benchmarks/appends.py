"""Appends over HTTP, each answer synced and under a signed head."""

import json
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.baselines import recorder_rate
from benchmarks.common import ROUNDS, Row, fresh_server, listening, made_up_entries, vlog

_SECONDS = 3
BATCH = 500


class Load(NamedTuple):
    requests_per_second: float
    p99_over_median: float


def load(url: str, token: str, bodies: Path, connections: int) -> Load:
    script = Path(__file__).with_name("post.lua")
    command = ["wrk", "-t1", f"-c{connections}", f"-d{_SECONDS}s", "-s", script, f"{url}/v1/entries"]
    output = subprocess.run(
        [*command, "--", bodies, token], check=True, capture_output=True, text=True
    ).stdout
    requests, microseconds, failed, p50, p99 = map(int, output.splitlines()[-1].split())
    if failed:
        sys.exit(f"{failed} requests failed")
    return Load(requests / microseconds * 1e6, p99 / p50)


def write_singles(path: Path, dated: bool = True) -> Path:
    entries = (entry if dated else {**entry, "timestamp_ms": None} for entry in made_up_entries(10_000))
    path.write_text("\n".join(map(json.dumps, entries)))
    return path


def write_batches(path: Path, keyed: bool = False) -> Path:
    """post.lua makes each TURN new, so that no keyed entry is a duplicate."""
    entries = list(made_up_entries(20 * BATCH))
    if keyed:
        entries = [
            {**entry, "id": f"{hash(str(number)) % 16**12:012x}-TURN"} for number, entry in enumerate(entries)
        ]
    path.write_text("\n".join(json.dumps(entries[at : at + BATCH]) for at in range(0, len(entries), BATCH)))
    return path


def run(folder: Path) -> Iterator[Row]:
    entries, singles = list(made_up_entries(5000)), write_singles(folder / "singles")
    batches, keyed = write_batches(folder / "batches"), write_batches(folder / "keyed", keyed=True)
    plain = f"Batches of {BATCH}, 4 connections"
    works = {
        "One POST an entry, 1 connection": (singles, 1, 1, "recorder"),
        "One POST an entry, 64 connections": (singles, 1, 64, "bare"),
        plain: (batches, BATCH, 4, "recorder"),
        "The same, with retry keys": (keyed, BATCH, 4, plain),
        "The same, with redaction": (batches, BATCH, 4, plain),
    }
    rates, tails = defaultdict(list), defaultdict(list)
    for turn in range(ROUNDS):  # Each round has every kind, so that a slow minute falls on all alike.
        rates["recorder"].append(recorder_rate(folder / f"{turn}.db", entries))
        with listening(sys.executable, "-m", "benchmarks.baselines") as url:
            rates["bare"].append(load(url, "none", singles, 64).requests_per_second)
        for work, (bodies, size, connections, _) in works.items():
            with fresh_server(folder / "log") as (url, token):
                if "redaction" in work:
                    vlog("config", "set", "redact", "on", "--dir", folder / "log")
                measured = load(url, token, bodies, connections)
            shutil.rmtree(folder / "log")
            rates[work].append(size * measured.requests_per_second)
            tails[work].append(measured.p99_over_median)
    for name in ("recorder", "bare"):
        yield f"Baseline: {name}", f"{median(rates[name]):,.0f}/s", ""
    for work, (_, _, connections, baseline) in works.items():
        label = "plain batches" if baseline == plain else baseline
        ratio = f"{median(rates[work]) / median(rates[baseline]):.2f} x {label}"
        tail = f"; p99 is {median(tails[work]):.1f} x the median" if connections == 64 else ""
        yield work, f"{median(rates[work]):,.0f} entries/s", ratio + tail
