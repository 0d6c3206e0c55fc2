"""What a sender may write, and how it becomes a draft: an entry that has no place in the log yet."""

import json
from collections.abc import Iterable
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from vlog.entry.fields import LOCAL_SUBMITTER, SENDER_KINDS, Entry, compact_json, link_hash
from vlog.entry.kinds import DETAILS, Integer
from vlog.entry.limits import (
    MAX_BATCH,
    MAX_DEPTH,
    MAX_DETAILS_BYTES,
    MAX_ID_BYTES,
    clip,
    clip_payload,
    too_deep,
)
from vlog.entry.redaction import Redactor
from vlog.entry.sending import encode_entry
from vlog.errors import InputError, LimitError

Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
_SPELLINGS = {
    "agent_permissions": "agent_perms",
    "source_seq": "seq",
    "source_prev_hash": "prev_hash",
    "source_hash": "hash",
}


def _either(name: str) -> Any:
    return Field(None, validation_alias=AliasChoices(name, _SPELLINGS[name]))


class SentEntry(BaseModel):
    """Null means the same as leaving a field out."""

    model_config = ConfigDict(strict=True, extra="forbid")

    tool_name: str | None = None
    outcome: str | None = None
    kind: Literal[*SENDER_KINDS] | None = None  # type: ignore[valid-type]
    timestamp_ms: Integer | None = None
    agent_name: str | None = None
    id: str | None = None
    agent_permissions: str | None = _either("agent_permissions")
    session_id: str | None = None
    run_id: str | None = None
    trace_id: str | None = None
    duration_us: Integer | None = None
    ifc_label: str | None = None
    source: str | None = None
    source_seq: Integer | None = _either("source_seq")
    source_prev_hash: str | None = _either("source_prev_hash")
    source_hash: str | None = _either("source_hash")
    obo_sub: str | None = None
    act_chain: Any = None
    tool_args: Any = None
    tool_args_size: Integer | None = None
    tool_args_sha256: Digest | None = None
    tool_result: Any = None
    tool_result_size: Integer | None = None
    tool_result_sha256: Digest | None = None
    details: dict[str, Any] | None = None


class SourceLink(NamedTuple):
    """A row's place in navra's chain, as it was sent."""

    seq: int
    prev_hash: str
    hash: str
    holds: bool
    """Whether the hash matched the text before any redaction or clipping."""


class Draft(NamedTuple):
    entry: Entry
    """Without seq, log time and chain. `timestamp_ms` is None where the sender left it out."""
    link: SourceLink | None = None
    other_form: Entry | None = None
    """What it would be with redaction switched the other way, so that a switch doubles no retry."""


class Redaction(NamedTuple):
    """For a log that has, or once had, redaction on."""

    redactor: Redactor
    active: bool


def _explain(error: ValidationError) -> InputError:
    first = error.errors(include_input=False, include_url=False)[0]
    if not first["loc"]:
        return InputError("must be a JSON object")
    name = str(first["loc"][0])
    if first["type"] != "extra_forbidden":
        return InputError(f"{name}: {first['msg'].replace('Input should', 'must')}")
    if name in _SPELLINGS.values():
        return InputError(f"{name} is given twice, under both of its names")
    if name in Entry._fields:
        return InputError(f"{name} is set by the log, never by the sender")
    return InputError(f"unknown field {name[:60]!r}; other data belongs in details")


def _as_text(name: str, value: object) -> str:
    if isinstance(value, str):
        return value
    try:
        text = compact_json(value)
        if text.count("[") + text.count("{") <= MAX_DEPTH or not too_deep(value):
            return text
    except RecursionError:
        pass
    raise LimitError(f"{name} is nested more than {MAX_DEPTH} levels deep")


def _name_and_outcome(sent: SentEntry) -> tuple[str, str]:
    """Also checks the details of its kind. Those of a call outside any run are the sender's own."""
    name, outcome, details = sent.tool_name, sent.outcome, sent.details or {}
    if sent.kind not in (None, "tool_call") or (details and sent.run_id is not None):
        shape = DETAILS[sent.kind or "tool_call"]
        try:
            typed = shape.model_validate(details)
        except ValidationError as error:
            if "_clipped" not in details:  # Clipping may have turned a list into text.
                raise InputError(f"details.{_explain(error)}") from None
            typed = shape()
        if defaults := typed.defaults():
            name, outcome = defaults[0] if name is None else name, defaults[1] if outcome is None else outcome
    if name is None or outcome is None:
        raise InputError(f"{'tool_name' if name is None else 'outcome'} is required")
    return name, outcome


def _unclipped(sent: SentEntry, submitter: str) -> Entry:
    tool_name, outcome = _name_and_outcome(sent)
    if sent.id is not None and len(sent.id.encode()) > MAX_ID_BYTES:
        raise InputError(f"id is longer than {MAX_ID_BYTES} bytes")
    details = None if sent.details is None else _as_text("details", sent.details)
    if details is not None and len(details.encode()) > MAX_DETAILS_BYTES:
        raise LimitError("details is larger than 1 MiB")
    source = sent.source
    if source is None and (sent.source_seq, sent.source_prev_hash, sent.source_hash) != (None, None, None):
        source = "navra" if submitter == LOCAL_SUBMITTER else submitter
    return Entry(
        seq=0,
        logged_at_ms=0,
        kind=sent.kind or "tool_call",
        timestamp_ms=sent.timestamp_ms,
        submitter=submitter,
        agent_name="anonymous" if sent.agent_name is None else sent.agent_name,
        tool_name=tool_name,
        outcome=outcome,
        id=sent.id,
        agent_permissions=sent.agent_permissions or "",
        session_id=sent.session_id or "",
        run_id=sent.run_id,
        trace_id=sent.trace_id,
        duration_us=sent.duration_us or 0,
        ifc_label=sent.ifc_label or "",
        source=source,
        source_seq=sent.source_seq,
        obo_sub=sent.obo_sub,
        act_chain=None if sent.act_chain is None else _as_text("act_chain", sent.act_chain),
        tool_args="" if sent.tool_args is None else _as_text("tool_args", sent.tool_args),
        tool_args_size=sent.tool_args_size,
        tool_args_sha256=sent.tool_args_sha256,
        tool_result="" if sent.tool_result is None else _as_text("tool_result", sent.tool_result),
        tool_result_size=sent.tool_result_size,
        tool_result_sha256=sent.tool_result_sha256,
        details=details,
        source_prev_hash=sent.source_prev_hash,
        source_hash=sent.source_hash,
    )


def _clipped(entry: Entry) -> Entry:
    long = [
        name
        for name, value in zip(Entry._fields, entry, strict=True)
        if type(value) is str and len(value) > 1024
    ]
    changes: dict[str, Any] = {}
    for name in long:
        if name in ("tool_args", "tool_result"):
            names = (name, f"{name}_size", f"{name}_sha256")
            changes.update(zip(names, clip_payload(*(getattr(entry, field) for field in names)), strict=True))
        elif name != "details":
            changes[name] = clip(getattr(entry, name))
    return entry._replace(**changes) if changes else entry


def _redacted(entry: Entry, redactor: Redactor) -> Entry:
    """Clipped too. What would confirm a guess at the redacted text goes with it."""
    changes: dict[str, Any] = {}
    for name in ("tool_args", "tool_result"):
        text = getattr(entry, name)
        if (clean := redactor.text(text)) != text:
            changes[name], changes[f"{name}_size"], _ = clip_payload(
                clean, getattr(entry, f"{name}_size"), None
            )
            changes[f"{name}_sha256"] = None
    if entry.details is not None and (clean := redactor.details(entry.details)) != entry.details:
        changes["details"] = _within_limit(clean)
    if entry.source is not None:
        changes.update(source_prev_hash=None, source_hash=None)
    return _clipped(entry._replace(**changes) if changes else entry)


def _within_limit(details: str) -> str:
    """Markers can be longer than what they replace, and that must not block the record."""
    if len(details.encode()) <= MAX_DETAILS_BYTES:
        return details
    return compact_json(json.loads(encode_entry({"details": json.loads(details)}))["details"])


def _source_link(entry: Entry) -> SourceLink | None:
    seq, prev_hash, sent_hash = entry.source_seq, entry.source_prev_hash, entry.source_hash
    if seq is None or prev_hash is None or sent_hash is None or entry.kind != "tool_call":
        return None
    return SourceLink(seq, clip(prev_hash), clip(sent_hash), sent_hash == link_hash(entry, seq, prev_hash))


def make_draft(value: object, submitter: str, number: int, redaction: Redaction | None = None) -> Draft:
    """Check one sent entry. Errors name it by its `number`, counted from 1."""
    try:
        try:
            entry = _unclipped(SentEntry.model_validate(value), submitter)
        except ValidationError as error:
            raise _explain(error) from None
    except InputError as error:
        raise type(error)(f"entry {number}: {error}") from None
    link = _source_link(entry)
    may_repeat = entry.id is not None or entry.source_seq is not None
    if redaction is None or not (redaction.active or may_repeat):
        return Draft(_clipped(entry), link)
    redacted = _redacted(entry, redaction.redactor)
    if not may_repeat or redacted is entry:
        return Draft(redacted, link)
    return (
        Draft(redacted, link, _clipped(entry)) if redaction.active else Draft(_clipped(entry), link, redacted)
    )


def make_drafts(values: Iterable[object], submitter: str, redaction: Redaction | None = None) -> list[Draft]:
    """Check one request's entries: all of them, or none."""
    drafts = []
    for number, value in enumerate(values, 1):
        if number > MAX_BATCH:
            raise LimitError(f"more than {MAX_BATCH:,} entries in one request")
        drafts.append(make_draft(value, submitter, number, redaction))
    return drafts
