"""What removal events remember of other chains, so that importing them again brings nothing back."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, NamedTuple

from vlog.entry.fields import Entry, compact_json


def _key(*values: object) -> str:
    return sha256(compact_json(values).encode()).hexdigest()[:32]


class Mark(NamedTuple):
    """Rows of a source up to this seq and time have expired."""

    source_seq: int
    timestamp_ms: int
    event: int


@dataclass
class Marks:
    by_source: dict[str, Mark] = field(default_factory=dict)
    singles: dict[str, int] = field(default_factory=dict)
    """Rows that neither a mark nor what is left of them can identify, each with its event's seq."""

    def __copy__(self) -> "Marks":
        return Marks(dict(self.by_source), dict(self.singles))

    def apply(self, event: int, details: dict[str, Any]) -> None:
        self.by_source |= {
            source: Mark(seq, time, event) for source, (seq, time) in details.get("marks", {}).items()
        }
        self.singles |= dict.fromkeys(details.get("singles", ()), event)

    def removed_by(self, entry: Entry) -> int | None:
        """The event that removed this row of a source. A gateway that starts again from 1 has later times."""
        if entry.source_seq is None or entry.timestamp_ms is None or not (self.by_source or self.singles):
            return None
        mark = self.by_source.get(_key(entry.source))
        if mark and entry.source_seq <= mark.source_seq and entry.timestamp_ms <= mark.timestamp_ms:
            return mark.event
        return self.singles.get(_single(entry))

    def expired_through(self, source: str | None) -> int:
        mark = self.by_source.get(_key(source)) if self.by_source else None
        return mark.source_seq if mark else 0

    def after_expiry(self, entries: Iterable[Entry], now_ms: int, since: int) -> dict[str, Any]:
        """The details for an expiry's event. It repeats the marks that moved after the event `since`."""
        marks = {source: mark[:2] for source, mark in self.by_source.items() if mark.event > since}
        future = []
        for entry in entries:
            if entry.source_seq is None or entry.timestamp_ms is None:
                continue
            if entry.timestamp_ms > now_ms:  # In a mark, this time would swallow rows yet to be written.
                future.append(entry)
                continue
            source = _key(entry.source)
            seq, time = marks.get(source) or self.by_source.get(source, (0, 0))[:2]
            marks[source] = (max(seq, entry.source_seq), max(time, entry.timestamp_ms))
        return ({"marks": marks} if marks else {}) | singles_of(future)


def _single(entry: Entry) -> str:
    return _key(entry.source, entry.source_seq, entry.timestamp_ms)


def singles_of(entries: Iterable[Entry]) -> dict[str, Any]:
    keys = [_single(entry) for entry in entries if None not in (entry.source_seq, entry.timestamp_ms)]
    return {"singles": keys} if keys else {}
