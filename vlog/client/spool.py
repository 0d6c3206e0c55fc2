"""Entries on their way to a log, kept on disk. Any number of processes may share one spool."""

import json
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import IO, Any, NamedTuple

from vlog.client.addresses import Address
from vlog.errors import InputError, SpoolFullError
from vlog.prepare.sending import encode_entry, shortened
from vlog.system.ancestry import has_ended
from vlog.system.clock import now_ms
from vlog.system.files import open_marker, try_lock
from vlog.system.layout import user_folder
from vlog.system.state_file import Format, Sql, StateFile

DEFAULT_LIMIT = 256 << 20
SPOOL_FILE = "spool.db"
LONG_LINE_BYTES = 128 << 10
_BATCH_ENTRIES = 500
_MARK_MS = 7 * 86_400_000
_TABLES = ("queue", "open_calls", "refused")
# Release 1 may still have the file open. What it writes gets the default address, which was its own.
_ADD_ADDRESSES = """CREATE TABLE addresses (key TEXT PRIMARY KEY, place TEXT NOT NULL, origins TEXT NOT NULL);
    INSERT INTO addresses SELECT 'release1', coalesce((SELECT value FROM notes WHERE name = 'destination'), ''),
        (SELECT json_group_array(substr(name, 6)) FROM notes WHERE name GLOB 'head *')
        WHERE EXISTS (SELECT 1 FROM notes UNION ALL SELECT 1 FROM queue);
    ALTER TABLE queue ADD COLUMN address TEXT NOT NULL DEFAULT 'release1';
    ALTER TABLE open_calls ADD COLUMN address TEXT NOT NULL DEFAULT 'release1';
    ALTER TABLE refused ADD COLUMN address TEXT NOT NULL DEFAULT 'release1';
    CREATE INDEX queue_by_address ON queue (address);
    INSERT INTO queue (line) SELECT CAST(json_object(
        'id', lower(hex(randomblob(16))), 'timestamp_ms', unixepoch() * 1000,
        'kind', 'interaction', 'tool_name', 'spool.dropped', 'outcome', 'error',
        'details', json_object('type', 'spool.dropped', 'dropped', value)) AS BLOB)
        FROM notes WHERE name = 'dropped';
    DELETE FROM notes WHERE name IN ('destination', 'dropped')"""
_ADD_ENDS = """ALTER TABLE open_calls ADD COLUMN process TEXT;
    CREATE TABLE ended_calls (key TEXT PRIMARY KEY, owner TEXT NOT NULL, ended_ms INTEGER NOT NULL, mark TEXT NOT NULL);
    CREATE INDEX ended_calls_by_time ON ended_calls (ended_ms)"""
_FORMAT = Format(
    "a spool",
    b"vlsp",
    1,
    """CREATE TABLE queue (number INTEGER PRIMARY KEY AUTOINCREMENT, line BLOB NOT NULL);
    CREATE TABLE open_calls (key TEXT PRIMARY KEY, owner TEXT NOT NULL, due_ms INTEGER, line BLOB NOT NULL);
    CREATE TABLE refused (number INTEGER PRIMARY KEY, line BLOB NOT NULL, cause TEXT NOT NULL);
    CREATE TABLE notes (name TEXT PRIMARY KEY, value)""",
    (_ADD_ADDRESSES, _ADD_ENDS),
)
_USED = """SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
_LISTED = "(SELECT value FROM json_each(?))"
_ORPHANED = f"owner IN {_LISTED} OR process IN {_LISTED}"


class Queued(NamedTuple):
    number: int
    line: bytes
    address: str


class SpoolStatus(NamedTuple):
    destination: str | None
    """Where the oldest entry is to go."""
    waiting: int
    open_calls: int
    refused: int
    bytes: int
    orphaned: int
    """The open calls whose agent or proxy has ended."""
    problem: str | None


def spools_folder() -> Path:
    """Outside the data folder, where no unredacted or erased text may lie."""
    return user_folder("state") / "spools"


def default_spool(destination: str, token: str | None) -> Path:
    """One for each log and token, so that no sender ships under another's name."""
    key = f"{destination.strip().rstrip('/')}\n{(token or '').strip()}"
    return spools_folder() / sha256(key.encode(errors="replace")).hexdigest()[:16]


def stamped(entry: Mapping[str, Any]) -> dict[str, Any]:
    """With the retry key and time that make every later sending of it the same entry."""
    given = {name: value for name, value in entry.items() if value is not None}
    return {"id": os.urandom(16).hex(), "timestamp_ms": now_ms(), **given}


def without_long_texts(line: bytes) -> bytes:
    with suppress(ValueError, InputError):  # A damaged line is for the log to refuse.
        return shortened(line) if len(line) > LONG_LINE_BYTES else line
    return line


class SpooledCall:
    """What a spool has of one call, for as long as a transaction lasts."""

    def __init__(
        self, sql: Sql, key: str, owner: str, address: str | None, fit: Callable[[bytes, bool], bytes]
    ) -> None:
        self._sql, self._key, self._owner, self._address, self._fit = sql, key, owner, address, fit
        [(line, mark)] = sql(
            "SELECT (SELECT line FROM open_calls WHERE key = ?1), (SELECT mark FROM ended_calls WHERE key = ?1)",
            key,
        )
        self.line: bytes | None = line
        """Its entry, if it is open."""
        self.mark: str | None = mark
        """What was noted as it ended."""

    def _make_way(self, line: bytes) -> bytes:
        was_open = self._sql("DELETE FROM open_calls WHERE key = ? RETURNING 1", self._key)
        self._sql("DELETE FROM ended_calls WHERE key = ?", self._key)
        return self._fit(line, bool(was_open))

    def hold(self, line: bytes, due_ms: int | None = None, process: str | None = None) -> None:
        """`line` is queued if the call is never finished: when it is due, or `process` has ended."""
        line = self._make_way(line)
        insert = (
            "INSERT INTO open_calls (line, address, key, owner, due_ms, process) VALUES (?, ?, ?, ?, ?, ?)"
        )
        self._sql(insert, line, self._address, self._key, self._owner, due_ms, process)

    def queue(self, line: bytes, mark: str | None = None) -> None:
        line = self._make_way(line)
        self._sql("INSERT INTO queue (line, address) VALUES (?, ?)", line, self._address)
        if mark:
            self.set_mark(mark)

    def set_mark(self, mark: str) -> None:
        """It is kept until its owner is abandoned, or for a week."""
        self._sql("DELETE FROM ended_calls WHERE ended_ms < ?", now_ms() - _MARK_MS)
        self._sql("REPLACE INTO ended_calls VALUES (?, ?, ?, ?)", self._key, self._owner, now_ms(), mark)


class Spool:
    """Every change is synced before it returns. Entries are marked with `address`, which only readers omit."""

    def __init__(
        self, folder: Path, address: Address | None = None, limit: int = DEFAULT_LIMIT, redact: bool = False
    ) -> None:
        self.folder = folder
        self._key = address and address.key
        self._limit = limit
        self._redactor = None
        if redact:
            from vlog.redact.redactor import Redactor

            self._redactor = Redactor()
        self._state = StateFile(folder / SPOOL_FILE, _FORMAT)
        self._presence: tuple[Path, IO[bytes]] | None = None
        try:
            if address and not self._state.run("SELECT 1 FROM addresses WHERE key = ?", address.key):
                self._state.run("INSERT OR IGNORE INTO addresses VALUES (?, ?, ?)", *_row(address))
        except BaseException:
            self._state.close()
            raise

    def close(self) -> None:
        if self._presence:
            self._presence[0].unlink(missing_ok=True)
            self._presence[1].close()
        self._state.close()

    def encode(self, entry: Mapping[str, Any]) -> bytes:
        return encode_entry(stamped(entry), self._redactor)

    def _fit(self, sql: Sql, line: bytes, was_open: bool) -> bytes:
        """Room for entries comes before long texts. A call that was open has its room already."""
        used = sql(_USED)[0][0]
        if used + len(line) > self._limit / 2:
            line = without_long_texts(line)
        if not was_open and used + len(line) > self._limit:
            raise SpoolFullError(f"the spool {self.folder} is full, so an entry was NOT recorded")
        return line

    @contextmanager
    def call(self, key: str, owner: str = "") -> Iterator[SpooledCall]:
        with self._state.transaction() as sql:
            yield SpooledCall(sql, key, owner, self._key, partial(self._fit, sql))

    def put(self, line: bytes, key: str | None = None) -> None:
        """Queue an entry, in place of the open call with this key. The caller counts it if this fails."""
        with self.call(key or "") as call:
            call.queue(line)

    def hold(self, line: bytes, key: str) -> None:
        """Open a call. `line` is queued if this process dies before it is finished."""
        with self.call(key, self._own_name()) as call:
            call.hold(line)

    def calls_of_sessions(self, owner: str | None = None) -> list[tuple[str, str, bytes]]:
        """The key, owner and line of each open call that a hook holds for this address."""
        hooked = "due_ms IS NOT NULL AND address = ? AND owner = coalesce(?, owner)"
        return self._state.run(
            f"SELECT key, owner, line FROM open_calls WHERE {hooked} ORDER BY rowid", self._key, owner
        )

    def _own_name(self) -> str:
        if self._presence is None:
            path = self.folder / f"owner-{os.urandom(8).hex()}"
            self._presence = (path, open_marker(path))
            try_lock(self._presence[1])  # No other process knows the name yet.
        return self._presence[0].name

    def _is_gone(self, owner: str) -> bool:
        try:
            with (self.folder / owner).open("rb") as file:
                if not try_lock(file):
                    return False
            (self.folder / owner).unlink()
        except FileNotFoundError:
            pass
        return True

    def abandon(self, owner: str) -> None:
        """Queue this owner's open calls as they stand."""
        with self._state.transaction() as sql:
            _queue_open_calls(sql, "owner = ?", owner)
            sql("DELETE FROM ended_calls WHERE owner = ?", owner)

    def _orphans(self) -> tuple[str, str]:
        """The values for `_ORPHANED`."""
        owners = self._state.run("SELECT DISTINCT owner FROM open_calls WHERE due_ms IS NULL")
        processes = self._state.run("SELECT DISTINCT process FROM open_calls WHERE process IS NOT NULL")
        return (
            json.dumps([owner for (owner,) in owners if self._is_gone(owner)]),
            json.dumps([process for (process,) in processes if has_ended(process)]),
        )

    def recover(self) -> None:
        """Queue the calls that nobody will finish."""
        orphans = self._orphans()
        with self._state.transaction() as sql:
            _queue_open_calls(sql, f"{_ORPHANED} OR due_ms <= ?", *orphans, now_ms())

    def give_up(self) -> None:
        """Queue all that hooks hold open, as it stands."""
        with self._state.transaction() as sql:
            _queue_open_calls(sql, "due_ms IS NOT NULL")

    def addresses(self) -> dict[str, Address]:
        rows = self._state.run("SELECT key, place, origins FROM addresses ORDER BY rowid")
        return {key: Address(key, place, json.loads(origins)) for key, place, origins in rows}

    def waiting_for(self, up_to: int) -> set[str]:
        """The keys of the addresses that queued entries have, up to this number."""
        held = "SELECT 1 FROM queue WHERE address = key AND number <= ?"
        return {key for (key,) in self._state.run(f"SELECT key FROM addresses WHERE EXISTS ({held})", up_to)}

    def bind(self, keys: Collection[str], origin: str) -> None:
        """This log has taken entries with these addresses. Only it and its successors get any more."""
        self._state.run(
            f"UPDATE addresses SET origins = ?1 WHERE origins != ?1 AND key IN {_LISTED}",
            json.dumps([origin]),
            json.dumps(list(keys)),
        )

    def redirect(self, address: Address) -> None:
        """Give all that it holds this address, and forget which log that led to before."""
        with self._state.transaction() as sql:
            sql("REPLACE INTO addresses VALUES (?, ?, ?)", *_row(address))
            for table in _TABLES:
                sql(f"UPDATE {table} SET address = ?1 WHERE address != ?1", address.key)

    @contextmanager
    def shipping_turn(self) -> Iterator[bool]:
        """One shipper at a time keeps the order. Yields whether it is this one's turn."""
        with open_marker(self.folder / "shipping") as file:
            yield try_lock(file)

    def last_number(self) -> int:
        return int(self._state.run("SELECT coalesce(max(number), 0) FROM queue")[0][0])

    def batch(self, addresses: Collection[str], room: int) -> list[Queued]:
        """The oldest entries with these addresses, until they pass `room` bytes."""
        sql = f"""SELECT number, line, address FROM queue WHERE number IN (SELECT number FROM (
            SELECT number, sum(size) OVER (ORDER BY number) - size AS before FROM (
                SELECT number, length(line) AS size FROM queue NOT INDEXED
                WHERE address IN {_LISTED} ORDER BY number LIMIT ?)) WHERE before < ?)
            ORDER BY number"""
        return list(
            map(Queued._make, self._state.run(sql, json.dumps(list(addresses)), _BATCH_ENTRIES, room))
        )

    def shipped(self, batch: Sequence[Queued]) -> None:
        numbers = json.dumps([queued.number for queued in batch])
        self._state.run(f"DELETE FROM queue WHERE number IN {_LISTED}", numbers)

    def tidy(self) -> None:
        """Leave no copy of shipped entries in the WAL."""
        self._state.run("PRAGMA wal_checkpoint(TRUNCATE)")

    def set_aside(self, number: int, cause: str, count_loss: Callable[[str], None]) -> None:
        """Refused entries get a quarter of the spool at most. Past that the oldest are lost, by address."""
        with self._state.transaction() as sql:
            sql(
                "INSERT INTO refused SELECT number, line, ?, address FROM queue WHERE number = ?",
                cause,
                number,
            )
            sql("DELETE FROM queue WHERE number = ?", number)
            while sql("SELECT total(length(line)) FROM refused")[0][0] > self._limit / 4:
                oldest = "number = (SELECT min(number) FROM refused)"
                count_loss(sql(f"DELETE FROM refused WHERE {oldest} RETURNING address")[0][0])

    def refused(self) -> list[tuple[bytes, str]]:
        return self._state.run("SELECT line, cause FROM refused ORDER BY number")

    def retry_refused(self) -> None:
        with self._state.transaction() as sql:
            sql("INSERT INTO queue (line, address) SELECT line, address FROM refused ORDER BY number")
            sql("DELETE FROM refused")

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

    def problem(self) -> str | None:
        """Why the last try at shipping failed, if it did."""
        problem: str | None = self.note("problem")
        return problem

    def set_problem(self, problem: Exception | None) -> None:
        self.set_note("problem", problem and str(problem).encode(errors="replace").decode())

    def status(self) -> SpoolStatus:
        oldest = "(SELECT address FROM queue ORDER BY number LIMIT 1)"
        places = self._state.run(f"SELECT place FROM addresses ORDER BY key IS NOT {oldest}, rowid LIMIT 1")
        waiting, calls, refused = (
            self._state.run(f"SELECT count(*) FROM {table}")[0][0] for table in _TABLES
        )
        [(orphaned,)] = self._state.run(
            f"SELECT count(*) FROM open_calls WHERE {_ORPHANED}", *self._orphans()
        )
        place, used = places[0][0] if places else None, self._state.run(_USED)[0][0]
        return SpoolStatus(place, waiting, calls, refused, used, orphaned, self.problem())


def _row(address: Address) -> tuple[str, str, str]:
    return address.key, address.place, json.dumps(address.origins)


def _queue_open_calls(sql: Sql, test: str, *values: object) -> None:
    """In the order of opening, but keys that start with `last-`, such as a session's end, come last."""
    calls = f"SELECT line, address FROM open_calls WHERE {test} ORDER BY key LIKE 'last-%', rowid"
    sql(f"INSERT INTO queue (line, address) {calls}", *values)
    sql(f"DELETE FROM open_calls WHERE {test}", *values)
