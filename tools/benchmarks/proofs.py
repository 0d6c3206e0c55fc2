"""The full audit, building and verifying proofs, and disk space."""

import os
import random
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from pymerkle import SqliteTree

from benchmarks.baselines import record, recorder_verify
from benchmarks.common import ROUNDS, Row, made_up_entries, seconds, vlog
from benchmarks.filling import fill
from vlog.log.log import Log

_PROOFS = 200


def proof_seconds(prove: Callable[[int], object], size: int) -> float:
    chance = random.Random(size)
    return median(seconds(prove, chance.randrange(1, size)) for _ in range(_PROOFS))


def _proofs(folder: Path, directory: Path, size: int) -> Iterator[Row]:
    with SqliteTree(str(folder / "pymerkle.db")) as tree, Log(directory / "logs" / "default") as log:
        tree.append_entries([number.to_bytes(80) for number in range(size)])
        for kind, theirs, ours in (
            ("An inclusion", tree.prove_inclusion, log.inclusion_proof),
            ("A consistency", tree.prove_consistency, log.consistency_proof),
        ):
            base, own = (
                proof_seconds(lambda seq, prove=prove: prove(seq, size), size) for prove in (theirs, ours)
            )
            yield (
                f"{kind} proof, {size:,} entries",
                f"{own * 1000:.2f} ms",
                f"{base / own:.1f} x as fast as pymerkle",
            )


def run(folder: Path) -> Iterator[Row]:
    size, directory, recorded = (
        int(os.environ.get("BENCH_ENTRIES", 1_000_000)),
        folder / "log",
        folder / "recorder.db",
    )
    fill(directory, size)
    record(recorded, made_up_entries(size), in_one_commit=True)
    ours, theirs = (directory / "logs" / "default" / "log.db").stat().st_size, recorded.stat().st_size
    yield f"Disk, {size:,} entries", f"{ours / size:.0f} bytes an entry", f"{ours / theirs:.2f} x recorder"

    turns = [
        (seconds(recorder_verify, recorded), seconds(vlog, "audit", "--verify", "--dir", directory))
        for _ in range(ROUNDS)
    ]
    base, own = map(median, zip(*turns, strict=True))
    yield "Baseline: recorder's chain-only verify", f"{size / base:,.0f}/s", ""
    yield (
        "Full `audit --verify`, whole process",
        f"{size / own:,.0f} entries/s",
        f"{base / own:.2f} x recorder's verify",
    )
    yield from _proofs(folder, directory, size)

    (proof := folder / "proof").write_text(vlog("prove", "--seq", "47", "--dir", directory) + "\n")
    verify = [
        Path(sys.executable).with_name("vlog"),
        "verify",
        proof,
        "--vkey",
        vlog("key", "--dir", directory),
    ]
    turns = [
        (
            seconds(subprocess.check_output, [sys.executable, "-c", "pass"]),
            seconds(subprocess.check_output, verify),
        )
        for _ in range(21)
    ]
    base, own = map(median, zip(*turns, strict=True))
    yield (
        "`vlog verify` of one proof, whole process",
        f"{own * 1000:.0f} ms",
        f"{own / base:.1f} x `python -c pass`",
    )
