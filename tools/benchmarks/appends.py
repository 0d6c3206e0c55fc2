"""Appends over HTTP, each answer synced and under a signed head."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.baselines import recorder_rate
from benchmarks.common import ROUNDS, Row, fresh_server, listening, made_up_entries

_SECONDS = 3
_BATCH = 500


def _requests_per_second(url: str, token: str, bodies: Path, connections: int) -> float:
    script = Path(__file__).with_name("post.lua")
    command = ["wrk", "-t1", f"-c{connections}", f"-d{_SECONDS}s", "-s", script, f"{url}/v1/entries"]
    output = subprocess.run(
        [*command, "--", bodies, token], check=True, capture_output=True, text=True
    ).stdout
    requests, microseconds, failed = map(int, output.splitlines()[-1].split())
    if failed:
        sys.exit(f"{failed} requests failed")
    return requests / microseconds * 1e6


def run(folder: Path) -> Iterator[Row]:
    entries = list(made_up_entries(20 * _BATCH))
    singles, batches = folder / "singles", folder / "batches"
    singles.write_text("\n".join(map(json.dumps, entries)))
    batches.write_text(
        "\n".join(json.dumps(entries[at : at + _BATCH]) for at in range(0, len(entries), _BATCH))
    )
    baselines = {
        "recorder": median(recorder_rate(folder / f"{turn}.db", entries[:3000]) for turn in range(ROUNDS))
    }
    with listening(sys.executable, "-m", "benchmarks.baselines") as url:
        baselines["bare"] = median(_requests_per_second(url, "none", singles, 64) for _ in range(ROUNDS))
    for name, rate in baselines.items():
        yield f"Baseline: {name}", f"{rate:,.0f}/s", ""
    for work, bodies, size, connections, baseline in (
        ("One POST an entry, 1 connection", singles, 1, 1, "recorder"),
        ("One POST an entry, 64 connections", singles, 1, 64, "bare"),
        (f"Batches of {_BATCH}, 4 connections", batches, _BATCH, 4, "recorder"),
    ):
        rates = []
        for turn in range(ROUNDS):
            with fresh_server(folder / f"log-{connections}-{turn}") as (url, token):
                rates.append(size * _requests_per_second(url, token, bodies, connections))
        yield (
            work,
            f"{median(rates):,.0f} entries/s",
            f"{median(rates) / baselines[baseline]:.2f} x {baseline}",
        )
