"""Runs, tasks and findings. They are worked out from entries each time, so they can say nothing else."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from vlog.entry.fields import Entry, compact_json, parse_details
from vlog.entry.limits import too_deep
from vlog.entry.reading import read_values
from vlog.errors import InputError

_TOP_TOOLS = 5


def details_of(entry: Entry) -> dict[str, Any]:
    return parse_details(entry.details) if entry.details else {}


def _text(value: object) -> str | None:
    """Views show what is there, whatever its type."""
    if value is None:
        return None
    return value if isinstance(value, str) else compact_json(value)


def _number(value: object) -> int | None:
    return value if type(value) is int else None


class Run(NamedTuple):
    run_id: str
    state: str
    """`ended`, or `open` while no end is recorded."""
    agent_name: str | None
    prompt: str | None
    persona: str | None
    model: str | None
    teammates: list[str | None] | None
    final_report: str | None
    exit_reason: str | None
    started_at_ms: int | None
    ended_at_ms: int | None
    duration_ms: int | None
    first_ms: int
    tool_call_count: int
    model_call_count: int
    top_tools: list[tuple[str, int]]
    tokens_by_model: dict[str, dict[str, int]]
    start_seq: int | None
    end_seq: int | None
    first_seq: int
    last_seq: int
    erased: int
    """How many of its entries have lost parts."""
    partly_expired: bool


def timeline_key(entry: Entry) -> tuple[int, int, int, int]:
    """The start, then by iteration and time, then the entries that name no iteration, then the end."""
    iteration = _number(details_of(entry).get("iteration"))
    stage = {"run_start": 0, "run_end": 3}.get(entry.kind or "", 2 if iteration is None else 1)
    return stage, iteration or 0, entry.timestamp_ms or 0, entry.seq


def summarise_run(run_id: str, entries: Iterable[Entry], split_at: Iterable[int]) -> Run | None:
    """`entries` come in order of seq. `split_at` has a seq of the run if a removal took entries out of it."""
    tools: Counter[str] = Counter()
    tokens: dict[str, dict[str, int]] = {}
    first = last = start = end = None
    first_ms, erased, split, partly_expired = 0, 0, set(split_at), False
    for last in entries:
        time = last.logged_at_ms if last.timestamp_ms is None else last.timestamp_ms
        first, first_ms = first or last, min(first_ms, time) if first else time
        erased += bool(last.removed)
        partly_expired |= last.seq in split
        if last.kind == "tool_call":
            tools[last.tool_name or ""] += 1
        elif last.kind == "model_call":
            details = details_of(last)
            name = _text(details.get("model_name")) or last.tool_name or ""
            totals = tokens.setdefault(name, {"calls": 0, "input_tokens": 0, "output_tokens": 0})
            for counter in totals:
                totals[counter] += 1 if counter == "calls" else _number(details.get(counter)) or 0
        elif last.kind == "run_start" and (start is None or time < (start.timestamp_ms or 0)):
            start = last
        elif last.kind == "run_end" and (end is None or time >= (end.timestamp_ms or 0)):
            end = last
    if first is None or last is None:
        return None
    opening, closing = details_of(start) if start else {}, details_of(end) if end else {}
    started, ended = start.timestamp_ms if start else None, end.timestamp_ms if end else None
    return Run(
        run_id=run_id,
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
        first_ms=first_ms,
        tool_call_count=tools.total(),
        model_call_count=sum(totals["calls"] for totals in tokens.values()),
        top_tools=sorted(tools.items(), key=lambda item: (-item[1], item[0]))[:_TOP_TOOLS],
        tokens_by_model=tokens,
        start_seq=start.seq if start else None,
        end_seq=end.seq if end else None,
        first_seq=first.seq,
        last_seq=last.seq,
        erased=erased,
        partly_expired=partly_expired,
    )


class Timeline(NamedTuple):
    run: Run
    steps: list[Entry]
    cursor: int | None
    """How many steps to skip for the next page."""


class Task(NamedTuple):
    seq: int
    flow_id: str
    task_id: str
    status: str | None
    specialist: str | None
    model: str | None
    iterations: int | None
    tokens: int | None
    started_at_ms: int | None
    completed_at_ms: int | None
    timestamp_ms: int
    findings: int
    history: list[int]
    """The seqs of all its entries."""


class Finding(NamedTuple):
    seq: int
    flow_id: str
    task_id: str
    id: str | None
    file: str | None
    line: int | None
    severity: str | None
    category: str | None
    description: str | None
    evidence: str | None
    remediation: str | None
    confidence: str | None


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
    task = (entry.seq, _text(details.get("flow_id")) or "", _text(details.get("task_id")) or "")
    names = Finding._fields[len(task) :]
    for item in items if isinstance(items, list) else ():
        if isinstance(item, dict) and not item.keys().isdisjoint(names):
            values: dict[str, Any] = {name: _text(item.get(name)) for name in names}
            line = values["line"] or ""
            values["line"] = int(line) if line.isascii() and line.isdigit() and len(line) < 16 else None
            yield Finding(*task, **values)


def latest_tasks(entries: Iterable[Entry], flow: str | None) -> list[Task]:
    """Each task as its latest entry has it, by the sender's clock, newest first."""
    tasks: dict[tuple[str, str], Task] = {}
    for entry in entries:
        details = details_of(entry)
        key = (_text(details.get("flow_id")) or "", _text(details.get("task_id")) or "")
        if not details or flow not in (None, key[0]):
            continue
        earlier = tasks.get(key)
        history = earlier.history if earlier else []
        history.append(entry.seq)
        if earlier is None or (entry.timestamp_ms or 0) >= earlier.timestamp_ms:
            texts: dict[str, Any] = {name: _text(details.get(name)) for name in ("specialist", "model")}
            numbers: dict[str, Any] = {
                name: _number(details.get(name))
                for name in ("iterations", "tokens", "started_at_ms", "completed_at_ms")
            }
            tasks[key] = Task(
                entry.seq,
                key[0],
                key[1],
                status=_text(details.get("status")) or entry.outcome,
                **texts,
                **numbers,
                timestamp_ms=entry.timestamp_ms or 0,
                findings=sum(1 for _ in findings_in(entry)),
                history=history,
            )
    return sorted(tasks.values(), key=lambda task: -task.seq)


class FindingFilter(NamedTuple):
    flow: str | None = None
    severity: str | None = None
    category: str | None = None
    file: str | None = None

    def matches(self, finding: Finding) -> bool:
        """Severity and category ignore case; the file is matched by any part of its path."""
        named = ((self.severity, finding.severity), (self.category, finding.category))
        same = all(wanted is None or wanted.lower() == (found or "").lower() for wanted, found in named)
        return same and (self.file or "") in (finding.file or "")
