"""Reading another program's SQLite database without disturbing it, while it runs or not."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import apsw

from vlog.errors import InputError, UnavailableError
from vlog.store.sqlite import connect_read_only, is_at_rest

_ATTEMPTS = 20


def _state(path: Path) -> tuple[bool, int, int, int]:
    status = path.stat()
    # With a rollback journal beside it, the file may hold half of a transaction.
    at_rest = is_at_rest(path) and not path.with_name(path.name + "-journal").exists()
    return at_rest, status.st_ino, status.st_size, status.st_mtime_ns


def select(path: Path, sql: str, values: Sequence[Any] = ()) -> list[Any]:
    """Run one query on a fresh connection, which also follows a file that was replaced.

    A database at rest is read as immutable: opening it normally would leave -wal and -shm files that
    its owner might be unable to write. If the owner woke up meanwhile, the query is run again.
    """
    path = path.resolve()
    for _ in range(_ATTEMPTS):
        before = _state(path)
        failure = None
        try:
            with closing(connect_read_only(path, immutable=before[0])) as connection:
                rows = connection.execute(sql, values).fetchall()
        except apsw.Error as error:
            failure = error
        if before[0] and _state(path) != before:
            continue
        if failure is None:
            return rows
        if isinstance(failure, apsw.NotADBError):
            raise InputError(f"{path} is not a SQLite database; `vlog append` takes JSON and JSON Lines")
        if isinstance(failure, apsw.CorruptError):
            raise UnavailableError(f"{path} is damaged or cut short; sqlite3's .recover may save its rows")
        if isinstance(failure, apsw.ReadOnlyError | apsw.CantOpenError) and not before[0]:
            raise UnavailableError(
                f"{path} could not be read with the -wal or -journal file beside it ({failure}); "
                "open a copy of them with sqlite3 once, and import that"
            )
        raise UnavailableError(f"{path} could not be read: {failure}")
    raise UnavailableError(f"{path} kept changing while it was read")


def column_names(path: Path, table: str) -> list[str]:
    return [name for (name,) in select(path, "SELECT lower(name) FROM pragma_table_info(?)", [table])]


def as_bytes(column: str) -> str:
    """SQL for a column's bytes, so that text which is not UTF-8 cannot stop a read."""
    return f"CAST({column} AS BLOB)"
