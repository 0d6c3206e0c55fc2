"""Runs, tasks and findings. They are worked out from entries alone, so they can say nothing else."""

import heapq
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from itertools import accumulate
from typing import Any, NamedTuple

from vlog.api.views import OTHERS, Finding, FindingFilter, RunSummary, Task
from vlog.entry.fields import MAX_INTEGER, Entry, compact_json, details_of
from vlog.entry.limits import clip, too_deep
from vlog.errors import InputError
from vlog.log.read.calls import Calls
from vlog.text.reading import read_values

_TOP_TOOLS = 5
_MODELS = 100
_KEY_BITS = MAX_INTEGER.bit_length()


def _text(value: object) -> str | None:
    """Views show what is there, whatever its type."""
    if value is None:
        return None
    return value if isinstance(value, str) else compact_json(value)


def _name(value: object) -> str | None:
    """Clipped as an entry's own names are, since a view may repeat it on every row."""
    text = _text(value)
    return text and clip(text)


def _number(value: object) -> int | None:
    """Details that say they were clipped are stored unchecked, so they may hold any number."""
    return value if type(value) is int and 0 <= value <= MAX_INTEGER else None


def _timeline_key(entry: Entry) -> int:
    """The start, then by iteration and time, then the entries that name no iteration, then the end.

    One integer, which ends in the seq: a long run keeps one for each entry.
    """
    iteration = _number(details_of(entry).get("iteration"))
    key = {"run_start": 0, "run_end": 3}.get(entry.kind or "", 2 if iteration is None else 1)
    for number in (iteration or 0, entry.timestamp_ms or 0, entry.seq):
        key = key << _KEY_BITS | number
    return key


class RunTally:
    """A run's entries so far. Add them in order of seq, and settle before reading."""

    def __init__(self, run_id: str, listed: tuple[str | None, ...]) -> None:
        """`listed` has the kinds that its timeline shows."""
        self.run: RunSummary | None = None
        self._run_id, self._listed = run_id, listed
        self._keys: list[int] = []
        self._tools: Counter[str] = Counter()
        self._calls = Calls()
        self._tokens: dict[str, Counter[str]] = {}
        self._first: Entry | None = None
        self._start: Entry | None = None
        self._end: Entry | None = None
        self._first_ms, self._last_seq, self._erased = MAX_INTEGER, 0, 0

    def add(self, entry: Entry) -> None:
        time = entry.logged_at_ms if entry.timestamp_ms is None else entry.timestamp_ms
        self._first, self._first_ms = self._first or entry, min(self._first_ms, time)
        self._last_seq = entry.seq
        self._erased += bool(entry.removed)
        if entry.kind in self._listed:
            self._keys.append(_timeline_key(entry))
        if entry.kind == "tool_call":
            if len(self._calls.add(entry)) < 2:
                self._tools[entry.tool_name or ""] += 1
        elif entry.kind == "model_call":
            details = details_of(entry)
            name = _name(details.get("model_name")) or entry.tool_name or ""
            if name not in self._tokens and len(self._tokens) >= _MODELS:
                name = OTHERS
            totals = self._tokens.setdefault(name, Counter())
            totals["calls"] += 1
            for counter in ("input_tokens", "output_tokens"):
                totals[counter] += _number(details.get(counter)) or 0
        elif entry.kind == "run_start" and (not self._start or time < (self._start.timestamp_ms or 0)):
            self._start = entry
        elif entry.kind == "run_end" and (not self._end or time >= (self._end.timestamp_ms or 0)):
            self._end = entry

    def settle(self) -> None:
        self._keys.sort()
        self.run = self._first and self._summary(self._first, self._start, self._end)

    def _summary(self, first: Entry, start: Entry | None, end: Entry | None) -> RunSummary:
        opening, closing = details_of(start) if start else {}, details_of(end) if end else {}
        started, ended = start.timestamp_ms if start else None, end.timestamp_ms if end else None
        return RunSummary(
            run_id=self._run_id,
            state="ended" if end else "open",
            agent_name=(start or first).agent_name,
            prompt=_text(opening.get("prompt")),
            persona=_text(opening.get("persona")),
            model=_text(opening.get("model")),
            teammates=list(map(_text, team)) if isinstance(team := opening.get("teammates"), list) else None,
            final_report=_text(closing.get("final_report")),
            exit_reason=_text(closing.get("exit_reason")),
            started_at_ms=started,
            ended_at_ms=ended,
            duration_ms=None if started is None or ended is None else ended - started,
            first_ms=self._first_ms,
            tool_call_count=self._tools.total(),
            model_call_count=sum(totals["calls"] for totals in self._tokens.values()),
            top_tools=heapq.nsmallest(_TOP_TOOLS, self._tools.items(), key=lambda item: (-item[1], item[0])),
            tokens_by_model={name: dict(totals) for name, totals in self._tokens.items()},
            start_seq=start.seq if start else None,
            end_seq=end.seq if end else None,
            first_seq=first.seq,
            last_seq=self._last_seq,
            erased=self._erased,
            partly_expired=False,  # Only the store can tell.
        )

    def __len__(self) -> int:
        return len(self._keys)

    def seqs(self, skip: int, limit: int) -> list[int]:
        """A stretch of the timeline."""
        return [key & MAX_INTEGER for key in self._keys[skip : skip + limit]]


def findings_in(entry: Entry) -> Iterator[Finding]:
    """From an output that is an array or has a `findings` array, as JSON or as its text."""
    details = details_of(entry)
    output = details.get("output")
    if isinstance(output, str):
        try:
            [output] = read_values(f"[{output}]")
        except (InputError, ValueError):
            return
        if too_deep(output):  # Or else the answer would depend on how much stack is left.
            return
    items = output.get("findings") if isinstance(output, dict) else output
    task = (entry.seq, _name(details.get("flow_id")) or "", _name(details.get("task_id")) or "")
    names = Finding._fields[len(task) :]
    for item in items if isinstance(items, list) else ():
        if isinstance(item, dict) and not item.keys().isdisjoint(names):
            values: dict[str, Any] = {name: _text(item.get(name)) for name in names}
            line = values["line"] or ""
            values["line"] = int(line) if line.isascii() and line.isdigit() and len(line) < 16 else None
            yield Finding(*task, **values)


def task_in(entry: Entry, history: list[int]) -> Task:
    details = details_of(entry)
    names: dict[str, Any] = {name: _name(details.get(name)) for name in ("specialist", "model")}
    numbers: dict[str, Any] = {
        name: _number(details.get(name))
        for name in ("iterations", "tokens", "started_at_ms", "completed_at_ms")
    }
    return Task(
        entry.seq,
        _name(details.get("flow_id")) or "",
        _name(details.get("task_id")) or "",
        status=_name(details.get("status")) or entry.outcome,
        **names,
        **numbers,
        timestamp_ms=entry.timestamp_ms or 0,
        findings=sum(1 for _ in findings_in(entry)),
        history=list(history),
    )


class LatestEntry(NamedTuple):
    seq: int
    timestamp_ms: int
    rows: int
    """How many the task gives to the view."""
    history: list[int]


class TaskTally:
    """Each task's latest entry by the sender's clock, newest first. It holds no content.

    Add entries in order of seq, and settle before reading.
    """

    def __init__(self, flow: str | None, findings: FindingFilter | None = None) -> None:
        """The view has a row for each task or, given `findings`, for each finding that matches."""
        self._flow, self._findings = flow, findings
        self._latest: dict[bytes, LatestEntry] = {}
        self._order: list[LatestEntry] = []
        self._starts = [0]

    def add(self, entry: Entry) -> None:
        details = details_of(entry)
        names = [_text(details.get(name)) or "" for name in ("flow_id", "task_id")]
        if not details or self._flow not in (None, names[0]):
            return
        earlier = self._latest.get(key := sha256(compact_json(names).encode()).digest())
        history, time = earlier.history if earlier else [], entry.timestamp_ms or 0
        history.append(entry.seq)
        if earlier is None or time >= earlier.timestamp_ms:
            rows = sum(map(self._findings.matches, findings_in(entry))) if self._findings else 1
            self._latest.pop(key, None)  # So that the tasks stay in order of seq.
            self._latest[key] = LatestEntry(entry.seq, time, rows, history)

    def settle(self) -> None:
        self._order = [latest for latest in reversed(self._latest.values()) if latest.rows]
        self._starts = list(accumulate((latest.rows for latest in self._order), initial=0))

    def __len__(self) -> int:
        return self._starts[-1]

    def covering(self, skip: int, limit: int) -> tuple[list[LatestEntry], int]:
        """The entries that give a stretch of rows, and how many rows of the first lie before it."""
        first, last = (bisect_right(self._starts, row) - 1 for row in (skip, skip + limit - 1))
        return self._order[first : last + 1], skip - self._starts[first]
