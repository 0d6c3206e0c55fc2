"""Reading another program's SQLite database without disturbing it, while it runs or not."""

from collections.abc import Collection, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import apsw

from vlog.errors import InputError, UnavailableError
from vlog.store.sqlite.store import connect_read_only

_ATTEMPTS = 20


def _state(path: Path) -> dict[str, tuple[int, int, int]]:
    """What would show a change, for the database and each side file that exists, by suffix."""
    state = {}
    for suffix in ("", "-wal", "-shm", "-journal"):
        with suppress(FileNotFoundError):
            status = path.with_name(path.name + suffix).stat()
            state[suffix] = status.st_ino, status.st_size, status.st_mtime_ns
    return state


def _in_use(files: Collection[str]) -> bool:
    """Whether SQLite's locks are needed. With a journal, the file may hold half of a transaction."""
    return "-journal" in files or ("-wal" in files and "-shm" in files)


def _connect(path: Path, files: Collection[str]) -> apsw.Connection:
    if _in_use(files) or "-wal" not in files:
        return connect_read_only(path, immutable=not _in_use(files))
    # A copy with its WAL. In exclusive mode the WAL's index is built in memory, not in a new -shm file.
    connection = apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READONLY, vfs="unix-none")
    connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
    connection.execute("PRAGMA locking_mode = EXCLUSIVE").fetchall()
    return connection


def select(path: Path, sql: str, values: Sequence[Any] = ()) -> list[Any]:
    """Run one query on a fresh connection, which also follows a file that was replaced.

    A database at rest is read without locks: opening it normally would leave -wal and -shm files that
    its owner might be unable to write. If the owner woke up meanwhile, the query is run again.
    """
    path = path.resolve()
    for _ in range(_ATTEMPTS):
        before = _state(path)
        failure = None
        try:
            with closing(_connect(path, before)) as connection:
                rows = connection.execute(sql, values).fetchall()
        except apsw.Error as error:
            failure = error
        if not _in_use(before) and _state(path) != before:
            continue
        if failure is None:
            return rows
        if isinstance(failure, apsw.NotADBError):
            raise InputError(f"{path} is not a SQLite database; `vlog append` takes JSON and JSON Lines")
        if isinstance(failure, apsw.CorruptError):
            raise UnavailableError(f"{path} is damaged or cut short; sqlite3's .recover may save its rows")
        if isinstance(failure, apsw.ReadOnlyError | apsw.CantOpenError) and _in_use(before):
            raise UnavailableError(
                f"{path} could not be read with the -wal or -journal file beside it ({failure}); "
                "open a copy of them with sqlite3 once, and import that"
            )
        raise UnavailableError(f"{path} could not be read: {failure}")
    raise UnavailableError(f"{path} kept changing while it was read")


def is_database(path: Path) -> bool:
    """By its first bytes or its name, so that a damaged one is reported as such."""
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0" or path.suffix.lower() in (".db", ".sqlite", ".sqlite3")


def column_names(path: Path, table: str) -> list[str]:
    return [name for (name,) in select(path, "SELECT lower(name) FROM pragma_table_info(?)", [table])]


def as_bytes(column: str) -> str:
    """SQL for a column's bytes, so that text which is not UTF-8 cannot stop a read."""
    return f"CAST({column} AS BLOB)"
