"""An export's filter, applied to an entry of which only some parts may be known. Names match exactly."""

import operator
from collections.abc import Callable, Collection
from typing import Any

from vlog.api.query import Query
from vlog.entry.fields import PARTS, Entry

FILTERED = {
    "agent": "agent_name",
    "tool": "tool_name",
    "outcome": "outcome",
    "session": "session_id",
    "trace": "trace_id",
    "run": "run_id",
    "kind": "kind",
    "submitter": "submitter",
    "source": "source",
    "source_seq": "source_seq",
    "since": "timestamp_ms",
    "until": "timestamp_ms",
    "logged_since": "logged_at_ms",
    "logged_until": "logged_at_ms",
}
"""The field that each filter reads."""
LEAF = "leaf"


class Matcher:
    def __init__(self, query: Query) -> None:
        self._tests: list[tuple[str, int, Callable[[Any, Any], bool], object]] = []
        for name, value in query._asdict().items():
            if value is not None:
                place = Entry._fields.index(FILTERED[name])
                part = next((part for part, span in PARTS.items() if span.start <= place < span.stop), LEAF)
                test = (
                    operator.ge
                    if name.endswith("since")
                    else operator.lt
                    if name.endswith("until")
                    else operator.eq
                )
                self._tests.append((part, place, test, value))
        self._tests.sort(key=lambda test: test[1])
        self.reads = [part for part in PARTS if any(part == test[0] for test in self._tests)]

    def refuted_by(self, entry: Entry, withheld: Collection[str]) -> str | None:
        """The first thing known, the leaf or a part, which shows that the entry does not match."""
        for part, place, test, value in self._tests:
            if part not in withheld and not test(entry[place], value):
                return part
        return None
