"""This checkout beside release 1, which comes from git. Both run on the same Python and libraries."""

import compileall
import json
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median
from typing import NamedTuple, TypeVar

from benchmarks.appends import BATCH, Load, load, write_batches, write_singles
from benchmarks.common import ROUNDS, Program, Row, fresh_server, made_up_entries, seconds, vlog
from tests.support.cluster import INITDB, Cluster

_RELEASE_1 = "8ba1c72"
_ROOT = Path(__file__).parents[2]
_ENTRIES = 300_000
_STARTS = 15
_MOST_P99_OVER_MEDIAN = 3
_EVENT = {"session_id": "s", "tool_name": "Read", "tool_input": {"file_path": "/srv/a"}, "tool_response": "b"}
Measured = TypeVar("Measured")


class Release(NamedTuple):
    program: Program
    folder: Path


def install(folder: Path) -> list[Release]:
    """Release 1, and then this checkout."""
    archive = subprocess.run(
        ["git", "archive", _RELEASE_1, "vlog"], cwd=_ROOT, capture_output=True, check=False
    )
    if archive.returncode:
        sys.exit(f"this benchmark needs the commit {_RELEASE_1} in the checkout's history")
    (old := folder / "release-1").mkdir()
    subprocess.run(["tar", "-x", "-C", old], input=archive.stdout, check=True)
    shutil.copytree(_ROOT / "vlog", (new := folder / "checkout") / "vlog")
    compileall.compile_dir(folder, quiet=1)
    return [Release(("env", f"PYTHONPATH={at}", sys.executable, "-P", "-m", "vlog"), at) for at in (old, new)]


def _in_turns(releases: list[Release], measure: Callable[[Release], Measured]) -> list[tuple[Measured, ...]]:
    """Each release's results. They alternate, so that a slow minute falls on both alike."""
    return list(zip(*([measure(release) for release in releases] for _ in range(ROUNDS)), strict=True))


def _beside(ratio: float, floor: float) -> str:
    return f"{ratio:.2f} x release 1{'' if ratio >= floor else f', BELOW the floor of {floor:g}'}"


def _appends(releases: list[Release], folder: Path, options: Callable[[], list[str]]) -> Iterator[Row]:
    def measure(bodies: Path, connections: int, release: Release) -> Load:
        with fresh_server(data := release.folder / "served", *options(), program=release.program) as server:
            measured = load(*server, bodies, connections)
        shutil.rmtree(data)
        return measured

    singles, batches = write_singles(folder / "singles"), write_batches(folder / "batches")
    undated, in_postgres = write_singles(folder / "undated", dated=False), bool(options())
    works = [
        ("One entry a POST, 1 connection", singles, 1, 1.3),
        ("One entry a POST, 64 connections", singles, 64, 2),
        *[("The same, without timestamps", undated, 64, 2), ("256 connections", singles, 256, 2)]
        * (not in_postgres),
        (f"Batches of {BATCH}, 4 connections", batches, 4, 1.4),
    ]
    for work, bodies, connections, floor in works:
        loads = _in_turns(releases, partial(measure, bodies, connections))
        old, new = (median(one.requests_per_second for one in own) for own in loads)
        beside = _beside(new / old, 1 if in_postgres else floor)
        if connections >= 64:
            tail = median(one.p99_over_median for one in loads[1])
            beside += f"; p99 is {tail:.1f} x the median{', TOO HIGH' * (tail >= _MOST_P99_OVER_MEDIAN)}"
        rate = new * (BATCH if bodies == batches else 1)
        yield "PostgreSQL: " * in_postgres + work, f"{rate:,.0f} entries/s", beside


def appends(releases: list[Release], folder: Path) -> Iterator[Row]:
    return _appends(releases, folder, list)


def appends_to_postgres(releases: list[Release], folder: Path) -> Iterator[Row]:
    if not INITDB:
        sys.exit("this benchmark needs PostgreSQL's initdb")
    numbers = count()
    with closing(Cluster(fsync="on")) as cluster:
        yield from _appends(
            releases, folder, lambda: ["--database", cluster.create_database(f"run_{next(numbers)}")]
        )


def _run(release: Release, *arguments: str) -> float:
    command = [*release.program, *arguments]
    return seconds(partial(subprocess.run, command, cwd=release.folder, check=True, capture_output=True))


def large_log(releases: list[Release], folder: Path) -> Iterator[Row]:
    """Release 1 writes the log, and the checkout upgrades a copy."""
    (entries := folder / "entries.jsonl").write_text("\n".join(map(json.dumps, made_up_entries(_ENTRIES))))
    old, new = releases
    for command in (["init"], ["append", str(entries)]):
        _run(old, *command, "--dir", "data")
    shutil.copytree(old.folder / "data", new.folder / "data")
    _run(new, "upgrade", "--dir", "data")
    vkey = vlog("key", "--dir", new.folder / "data")
    works = [
        ("`audit --verify`", ["audit", "--verify", "--dir", "data"], 1.5),
        ("Writing a bundle", ["export", "-o", "log.bundle", "--dir", "data"], 2.5),
        ("Verifying it", ["verify", "log.bundle", "--vkey", vkey], 2.5),
    ]
    for work, command, floor in works:
        before, now = map(
            median, _in_turns(releases, lambda release, command=command: _run(release, *command))
        )
        yield (
            f"{work}, {_ENTRIES:,} entries",
            f"{_ENTRIES / now:,.0f} entries/s",
            _beside(before / now, floor),
        )
    yield _short("`vlog audit`", releases, lambda release: _run(release, "audit", "--dir", "data"))


def _short(work: str, releases: list[Release], run: Callable[[Release], float]) -> Row:
    before, now = map(
        median, _in_turns(releases, lambda release: median(run(release) for _ in range(_STARTS)))
    )
    return f"{work}, whole process", f"{now * 1000:.0f} ms", _beside(before / now, 2)


def hooks(releases: list[Release], folder: Path) -> Iterator[Row]:
    calls = count()

    def hook(url: str, token: str, release: Release) -> float:
        call, ends = divmod(next(calls), 2)
        event = {
            **_EVENT,
            "hook_event_name": "PostToolUse" if ends else "PreToolUse",
            "tool_use_id": f"c{call}",
        }
        state = f"XDG_STATE_HOME={release.folder}"
        command = ["env", state, *release.program[1:], "hook", "--url", url, "--token", token]
        taken = seconds(partial(subprocess.run, command, input=json.dumps(event).encode(), check=True))
        time.sleep(0.4)  # Its shipper ends, as it would between two calls.
        return taken

    with fresh_server(folder / "hooked") as server:
        yield _short("`vlog hook`", releases, partial(hook, *server))


def run(folder: Path) -> Iterator[Row]:
    releases = install(folder)
    for works in (appends, large_log, hooks, appends_to_postgres):
        yield from works(releases, folder)
