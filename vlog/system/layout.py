"""Where logs lie in a data folder, and what the files of one are called."""

import re
from pathlib import Path

from vlog.errors import InputError

DATABASE_FILE = "log.db"
SEALED_FILE = "log.db.sealed"
KEY_FILE = "key"
SEALED_KEY_FILE = "key.sealed"
POSTGRES_FILE = "postgresql"
"""Names the origin, and not the URL, which may hold a password and changes with a failover."""
_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,63}")


def log_folder(directory: Path, name: str) -> Path:
    if not _NAME.fullmatch(name):
        raise InputError(
            "a log's name is 1 to 64 lower-case letters, digits and . _ -, starting with no mark"
        )
    return directory / "logs" / name


def log_names(directory: Path) -> list[str]:
    return sorted(path.name for path in directory.glob("logs/*/") if _NAME.fullmatch(path.name))
