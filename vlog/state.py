"""A small private SQLite file with a versioned format: a witness's, a monitor's or a spool's."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import apsw

from vlog.errors import UnavailableError
from vlog.files import locked_folder, make_private_folder, sync_folder

Sql = Callable[..., list[Any]]
"""Takes a statement and its values, and returns all its rows."""


class Format(NamedTuple):
    name: str
    tag: bytes
    """Four bytes, kept as the file's application_id."""
    version: int
    schema: str


class StateFile:
    """Safe across threads and processes. The file is created if it is missing."""

    def __init__(self, path: Path, form: Format) -> None:
        self.path = path
        self._turn = threading.RLock()
        make_private_folder(path.parent)
        with locked_folder(path.parent), self._translated():
            if not path.exists():  # Closing a descriptor would drop this process's locks on the file.
                path.touch(mode=0o600)
                sync_folder(path.parent)
            self._connection = apsw.Connection(str(path))
            self._connection.set_busy_timeout(5000)
            self._check_format(form)
            self._sql("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON")

    def _check_format(self, form: Format) -> None:
        tag = int.from_bytes(form.tag)
        [(found,), (version,)] = self._sql("PRAGMA application_id; PRAGMA user_version")
        if not found and not self._sql("SELECT 1 FROM sqlite_schema"):
            self._sql(
                f"""PRAGMA journal_mode = WAL; BEGIN; PRAGMA application_id = {tag};
                PRAGMA user_version = {form.version}; {form.schema}; COMMIT"""
            )
        elif found != tag:
            raise UnavailableError(f"{self.path} is not {form.name}")
        elif version != form.version:
            raise UnavailableError(
                f"{self.path} has format {version}; this vlog reads format {form.version}. Upgrade vlog"
            )

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except apsw.BusyError:
            raise UnavailableError(f"another process is using {self.path}") from None
        except apsw.Error as error:
            raise UnavailableError(f"{self.path} could not be used: {error}") from None

    def _sql(self, statement: str, *values: Any) -> list[Any]:
        return self._connection.execute(statement, values).fetchall()

    def run(self, statement: str, *values: Any) -> list[Any]:
        with self._turn, self._translated():
            return self._sql(statement, *values)

    @contextmanager
    def transaction(self) -> Iterator[Sql]:
        """Holds the write lock. A clean exit commits."""
        with self._turn, self._translated():
            self._sql("BEGIN IMMEDIATE")
            try:
                yield self._sql
                self._sql("COMMIT")
            finally:
                if self._connection.in_transaction:
                    self._sql("ROLLBACK")

    def close(self) -> None:
        with self._turn:
            self._connection.close()
