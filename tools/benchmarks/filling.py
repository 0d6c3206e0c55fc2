"""A large log for benchmarks to work on."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.common import made_up_entries, vlog
from vlog.log.log import Log

_BATCH = 5000
_VARIETY = 20 * _BATCH


def fill(directory: Path, count: int) -> None:
    """Make a log in this data folder (what `--dir` takes), with `count` made-up entries."""
    vlog("init", "--dir", directory)
    entries = list(made_up_entries(min(count, _VARIETY)))

    def batch(start: int) -> list[dict[str, Any]]:
        """Texts come round again, but times and sessions go on."""
        lap, first = divmod(start, _VARIETY)
        return [
            {
                **entry,
                "timestamp_ms": entry["timestamp_ms"] + lap * _VARIETY * 10,
                "session_id": f"{entry['session_id']}-{lap}",
            }
            if lap
            else entry
            for entry in entries[first : first + min(_BATCH, count - start)]
        ]

    with Log(directory / "logs" / "default") as log, ThreadPoolExecutor(1) as committer:
        committing = None
        for start in range(0, count, _BATCH):
            prepared = log.prepare(partial(batch, start), "local", None)
            if committing:
                committing.result()
            committing = committer.submit(log.submit, [prepared])
        if committing:
            committing.result()
