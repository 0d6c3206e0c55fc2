"""Empty files in a spool's folder, whose locks show which processes are at work."""

import fcntl
import os
from pathlib import Path
from typing import IO


def open_marker(path: Path) -> IO[bytes]:
    return os.fdopen(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600), "wb")


def try_lock(file: IO[bytes]) -> bool:
    """Never waits. The lock lasts until the file is closed."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
