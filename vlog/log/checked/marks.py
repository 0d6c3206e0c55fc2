"""What removal events of format 1 remember of other chains. They are honoured, and no longer written."""

from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, NamedTuple

from vlog.entry.fields import Entry, compact_json


def _key(*values: object) -> str:
    return sha256(compact_json(values).encode()).hexdigest()[:32]


class Mark(NamedTuple):
    """The highest seq and time among the expired rows of a source. Not every row below them was ever held."""

    source_seq: int
    timestamp_ms: int
    event: int


@dataclass
class HighWaterMarks:
    by_source: dict[str, Mark] = field(default_factory=dict)
    singles: dict[str, int] = field(default_factory=dict)
    """Rows that were removed, each with its event's seq."""

    def __copy__(self) -> "HighWaterMarks":
        return HighWaterMarks(dict(self.by_source), dict(self.singles))

    def apply(self, event: int, details: dict[str, Any]) -> None:
        self.by_source |= {
            source: Mark(seq, time, event) for source, (seq, time) in details.get("marks", {}).items()
        }
        self.singles |= dict.fromkeys(details.get("singles", ()), event)

    def details(self) -> dict[str, Any]:
        """The members of an event that repeats them all."""
        marks = {source: mark[:2] for source, mark in self.by_source.items()}
        return {name: value for name, value in (("marks", marks), ("singles", list(self.singles))) if value}

    def naming(self, entry: Entry) -> int | None:
        """The event that removed this very row."""
        if not self.singles:
            return None
        return self.singles.get(_key(entry.source, entry.source_seq, entry.timestamp_ms))

    def covering(self, entry: Entry, by_time_alone: bool = False) -> int | None:
        """The event whose mark this row lies below. A gateway that starts again from 1 has later times."""
        mark = self._of(entry.source)
        if not mark or entry.source_seq is None or entry.timestamp_ms is None:
            return None
        below = by_time_alone or entry.source_seq <= mark.source_seq
        return mark.event if below and entry.timestamp_ms <= mark.timestamp_ms else None

    def expired_through(self, source: str | None) -> int:
        return mark.source_seq if (mark := self._of(source)) else 0

    def _of(self, source: str | None) -> Mark | None:
        return self.by_source.get(_key(source)) if self.by_source else None
