"""Entries on their way to a log, kept on disk. Any number of processes may share one spool."""

import fcntl
import os
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import IO, Any, NamedTuple

import platformdirs

from vlog.clock import now_ms
from vlog.entry.redaction import Redactor
from vlog.entry.sending import encode_entry
from vlog.errors import SpoolFullError
from vlog.state import Format, Sql, StateFile

DEFAULT_LIMIT = 256 << 20
SPOOL_FILE = "spool.db"
_BATCH_ENTRIES = 500
_BATCH_BYTES = 4 << 20
_FORMAT = Format(
    "a spool",
    b"vlsp",
    1,
    """CREATE TABLE queue (number INTEGER PRIMARY KEY AUTOINCREMENT, line BLOB NOT NULL);
    CREATE TABLE open_calls (key TEXT PRIMARY KEY, owner TEXT NOT NULL, due_ms INTEGER, line BLOB NOT NULL);
    CREATE TABLE refused (number INTEGER PRIMARY KEY, line BLOB NOT NULL, cause TEXT NOT NULL);
    CREATE TABLE notes (name TEXT PRIMARY KEY, value)""",
)
_USED = """SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
_COUNT_DROPPED = "INSERT INTO notes VALUES ('dropped', 1) ON CONFLICT DO UPDATE SET value = value + 1"


class SpoolStatus(NamedTuple):
    waiting: int
    open_calls: int
    refused: int
    dropped: int
    bytes: int


def spools_folder() -> Path:
    """Outside the data folder, where no unredacted or erased text may lie."""
    return platformdirs.user_state_path("vlog", appauthor=False) / "spools"


def default_spool(destination: str, token: str | None) -> Path:
    """One for each log and token, so that no sender ships under another's name."""
    key = f"{destination.strip().rstrip('/')}\n{(token or '').strip()}"
    return spools_folder() / sha256(key.encode(errors="replace")).hexdigest()[:16]


def stamped(entry: Mapping[str, Any]) -> dict[str, Any]:
    """With the retry key and time that make every later sending of it the same entry."""
    given = {name: value for name, value in entry.items() if value is not None}
    return {"id": secrets.token_hex(16), "timestamp_ms": now_ms(), **given}


def _try_lock(file: IO[bytes]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class Spool:
    """Every change is synced before it returns."""

    def __init__(self, folder: Path, limit: int = DEFAULT_LIMIT, redact: bool = False) -> None:
        self.folder = folder
        self._limit = limit
        self._redactor = Redactor() if redact else None
        self._state = StateFile(folder / SPOOL_FILE, _FORMAT)
        self._presence: tuple[Path, IO[bytes]] | None = None

    def close(self) -> None:
        if self._presence:
            self._presence[0].unlink(missing_ok=True)
            self._presence[1].close()
        self._state.close()

    def encode(self, entry: Mapping[str, Any]) -> bytes:
        return encode_entry(stamped(entry), self._redactor)

    def _store(self, line: bytes, statement: str, *values: object, key: str | None, final: bool) -> None:
        """A call that is open has its room already, so finishing it never fails for lack of that."""
        with self._state.transaction() as sql:
            was_open = key and sql("DELETE FROM open_calls WHERE key = ? RETURNING 1", key)
            if was_open or sql(_USED)[0][0] + len(line) <= self._limit:
                sql(statement, line, *values)
                return
            if final:  # A call that could not be opened gets another chance when it ends.
                sql(_COUNT_DROPPED)
        raise SpoolFullError(f"the spool {self.folder} is full, so an entry was NOT recorded")

    def put(self, line: bytes, key: str | None = None) -> None:
        """Queue an entry, in place of the open call with this key."""
        self._store(line, "INSERT INTO queue (line) VALUES (?)", key=key, final=True)

    def hold(self, line: bytes, key: str, owner: str | None = None, due_ms: int | None = None) -> None:
        """Open a call. `line` is queued if it is never finished: when this process dies, or else when due."""
        statement = "INSERT INTO open_calls (line, key, owner, due_ms) VALUES (?, ?, ?, ?)"
        self._store(line, statement, key, owner or self._own_name(), due_ms, key=key, final=False)

    def _own_name(self) -> str:
        if self._presence is None:
            path = self.folder / f"owner-{secrets.token_hex(8)}"
            self._presence = (path, os.fdopen(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600), "wb"))
            fcntl.flock(self._presence[1], fcntl.LOCK_EX)
        return self._presence[0].name

    def _is_gone(self, owner: str) -> bool:
        try:
            with (self.folder / owner).open("rb") as file:
                if not _try_lock(file):
                    return False
            (self.folder / owner).unlink()
        except FileNotFoundError:
            pass
        return True

    def abandon(self, owner: str) -> None:
        """Queue this owner's open calls as they stand."""
        with self._state.transaction() as sql:
            _queue_open_calls(sql, "owner = ?", owner)

    def recover(self) -> None:
        """Queue the calls that nobody will finish, and an account of the entries that were dropped."""
        for (owner,) in self._state.run("SELECT DISTINCT owner FROM open_calls WHERE due_ms IS NULL"):
            if self._is_gone(owner):
                self.abandon(owner)
        with self._state.transaction() as sql:
            _queue_open_calls(sql, "due_ms <= ?", now_ms())
            if not sql("SELECT 1 FROM queue LIMIT 1"):
                for (count,) in sql("DELETE FROM notes WHERE name = 'dropped' RETURNING value"):
                    loss = {"type": "spool.dropped", "dropped": count}
                    line = self.encode(
                        {
                            "kind": "interaction",
                            "tool_name": "spool.dropped",
                            "outcome": "error",
                            "details": loss,
                        }
                    )
                    sql("INSERT INTO queue (line) VALUES (?)", line)

    @contextmanager
    def shipping_turn(self) -> Iterator[bool]:
        """One shipper at a time keeps the order. Yields whether it is this one's turn."""
        with os.fdopen(os.open(self.folder / "shipping", os.O_CREAT | os.O_WRONLY, 0o600), "wb") as file:
            yield _try_lock(file)

    def last_number(self) -> int:
        return int(self._state.run("SELECT coalesce(max(number), 0) FROM queue")[0][0])

    def holds_up_to(self, number: int) -> bool:
        return bool(self._state.run("SELECT 1 FROM queue WHERE number <= ? LIMIT 1", number))

    def batch(self) -> list[tuple[int, bytes]]:
        sql = """SELECT number, line FROM queue WHERE number IN (SELECT number FROM (
            SELECT number, sum(size) OVER (ORDER BY number) - size AS before
            FROM (SELECT number, length(line) AS size FROM queue ORDER BY number LIMIT ?)) WHERE before < ?)
            ORDER BY number"""
        return self._state.run(sql, _BATCH_ENTRIES, _BATCH_BYTES)

    def shipped(self, batch: Sequence[tuple[int, bytes]]) -> None:
        self._state.run("DELETE FROM queue WHERE number BETWEEN ? AND ?", batch[0][0], batch[-1][0])

    def tidy(self) -> None:
        """Leave no copy of shipped entries in the WAL."""
        self._state.run("PRAGMA wal_checkpoint(TRUNCATE)")

    def set_aside(self, number: int, cause: str) -> None:
        """Refused entries get a quarter of the spool at most; past that the oldest count as dropped."""
        with self._state.transaction() as sql:
            sql("INSERT INTO refused SELECT number, line, ? FROM queue WHERE number = ?", cause, number)
            sql("DELETE FROM queue WHERE number = ?", number)
            while sql("SELECT total(length(line)) FROM refused")[0][0] > self._limit / 4:
                sql("DELETE FROM refused WHERE number = (SELECT min(number) FROM refused)")
                sql(_COUNT_DROPPED)

    def refused(self) -> list[tuple[bytes, str]]:
        return self._state.run("SELECT line, cause FROM refused ORDER BY number")

    def retry_refused(self) -> None:
        with self._state.transaction() as sql:
            sql("INSERT INTO queue (line) SELECT line FROM refused ORDER BY number; DELETE FROM refused")

    def note(self, name: str) -> Any:
        return next(
            (value for (value,) in self._state.run("SELECT value FROM notes WHERE name = ?", name)), None
        )

    def set_note(self, name: str, value: object) -> None:
        if self.note(name) != value:
            self._state.run("REPLACE INTO notes VALUES (?, ?)", name, value)

    def swap_note(self, name: str, old: object, new: object) -> bool:
        """Set a note unless it has changed from `old`."""
        swap = "INSERT INTO notes VALUES (?, ?) ON CONFLICT DO UPDATE SET value = excluded.value WHERE value IS ?"
        return bool(self._state.run(f"{swap} RETURNING 1", name, new, old))

    def status(self) -> SpoolStatus:
        tables = ("queue", "open_calls", "refused")
        waiting, calls, refused = (self._state.run(f"SELECT count(*) FROM {table}")[0][0] for table in tables)
        return SpoolStatus(waiting, calls, refused, self.note("dropped") or 0, self._state.run(_USED)[0][0])


def _queue_open_calls(sql: Sql, test: str, value: object) -> None:
    """In the order of opening, but keys that start with `last-`, such as a session's end, come last."""
    sql(
        f"INSERT INTO queue (line) SELECT line FROM open_calls WHERE {test} ORDER BY key LIKE 'last-%', rowid",
        value,
    )
    sql(f"DELETE FROM open_calls WHERE {test}", value)
