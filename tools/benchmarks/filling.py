"""A large log for benchmarks to work on."""

import json
from itertools import islice
from pathlib import Path

from benchmarks.common import made_up_entries, vlog
from vlog.log.log import Log

_BATCH = 5000


def fill(directory: Path, count: int) -> None:
    """Make a log in this data folder (what `--dir` takes), with `count` made-up entries."""
    vlog("init", "--dir", directory)
    entries = made_up_entries(count)
    with Log(directory / "logs" / "default") as log:
        while batch := list(islice(entries, _BATCH)):
            log.append(json.dumps(batch).encode())
