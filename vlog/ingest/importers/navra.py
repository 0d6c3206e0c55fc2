"""navra's blackbox database as a source of entries."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from vlog.entry.fields import INTEGER_FIELDS, MAX_INTEGER
from vlog.errors import InputError
from vlog.ingest.importers.foreign_sqlite import as_bytes, column_names, select

_REQUIRED = (
    *("seq", "timestamp_ms", "agent_name", "agent_perms", "session_id", "tool_name", "tool_args"),
    *("tool_result", "outcome", "duration_us", "ifc_label", "prev_hash", "hash"),
)
_OPTIONAL = ("obo_sub", "trace_id", "act_chain")
_ROWS_AT_ONCE = 1000
LOWEST_SEQ = -(2**63)
_EXTENT = """SELECT count(*), coalesce(max(seq), 0),
    (SELECT count(DISTINCT seq) FROM blackbox WHERE typeof(seq) = 'integer') FROM blackbox"""


def _entry(columns: Sequence[str], values: Sequence[bytes | None]) -> dict[str, Any]:
    """A damaged row is still a record: numbers that no field can hold are kept in its details."""
    entry: dict[str, Any] = {}
    unfit = {}
    for name, value in zip(columns, values, strict=True):
        text = None if value is None else value.decode(errors="replace")
        if name not in INTEGER_FIELDS:
            entry[name] = text if name in _OPTIONAL else text or ""
        elif value and value.isdigit() and len(value) < 20 and int(value) <= MAX_INTEGER:
            entry[name] = int(value)
        else:
            entry[name], unfit[name] = 0, text
    return {**entry, "details": {"unfit": unfit}} if unfit else entry


class Blackbox:
    def __init__(self, path: Path) -> None:
        self.path = path

    def _columns(self) -> list[str]:
        present = column_names(self.path, "blackbox")
        if not present:
            raise InputError(f"{self.path} has no blackbox table, so it is not navra's blackbox database")
        if missing := [name for name in _REQUIRED if name not in present]:
            raise InputError(f"the blackbox table in {self.path} lacks the column {missing[0]}")
        if "salts" in present:
            raise InputError(f"{self.path} is a vlog database, not navra's")
        return [name for name in (*_REQUIRED, *_OPTIONAL) if name in present]

    def extent(self) -> tuple[int, int]:
        """The number of rows, and the highest seq."""
        self._columns()
        [(count, last, numbered)] = select(self.path, _EXTENT)
        if numbered != count:  # Reading in order of seq would skip the others without a word.
            raise InputError(f"not every row in {self.path} has a whole number of its own as its seq")
        return count, last

    def last_seq(self) -> int:
        [(last,)] = select(self.path, "SELECT coalesce(max(seq), 0) FROM blackbox")
        if type(last) is not int:
            raise InputError(f"a row in {self.path} has a seq that is not a whole number")
        return last

    def entries(self, last: int, first: int = LOWEST_SEQ) -> Iterator[dict[str, Any]]:
        """The rows from seq `first` through `last`, as a sender would write them."""
        columns = self._columns()
        sql = f"""SELECT seq, {", ".join(map(as_bytes, columns))} FROM blackbox
            WHERE seq BETWEEN ? AND ? ORDER BY seq LIMIT {_ROWS_AT_ONCE}"""
        while first <= last and (rows := select(self.path, sql, (first, last))):
            yield from (_entry(columns, row[1:]) for row in rows)
            first = rows[-1][0] + 1
