"""What a sender may write, and how it becomes a draft: an entry that has no place in the log yet."""

import json
from collections.abc import Iterable
from operator import itemgetter
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AliasChoices, ConfigDict, Field, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

from vlog.entry import limits
from vlog.entry.fields import BLANK, LOCAL_SUBMITTER, SENDER_KINDS, Entry, compact_json, link_hash
from vlog.entry.limits import MAX_DEPTH, MAX_DETAILS_BYTES, MAX_TEXT_BYTES, clip, clip_payload, too_deep
from vlog.errors import InputError, LimitError
from vlog.prepare.kinds import DETAILS, Integer
from vlog.prepare.prepared import Draft, SourceLink
from vlog.prepare.sending import encode_entry
from vlog.redact.redactor import Redactor

Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
_CLIPPABLE = (
    *("agent_name", "tool_name", "outcome", "agent_permissions", "session_id", "run_id", "trace_id"),
    *("ifc_label", "source", "obo_sub", "act_chain", "tool_args", "tool_result"),
    *("source_prev_hash", "source_hash"),
)
_clippable = itemgetter(*map(Entry._fields.index, _CLIPPABLE))
_SPELLINGS = {
    "agent_permissions": "agent_perms",
    "source_seq": "seq",
    "source_prev_hash": "prev_hash",
    "source_hash": "hash",
}


def _either(name: str) -> Any:
    return Field(validation_alias=AliasChoices(name, _SPELLINGS[name]))


@with_config(ConfigDict(strict=True, extra="forbid"))
class SentEntry(TypedDict, total=False):
    """Null means the same as leaving a field out. A model would take four times as long to check."""

    tool_name: str | None
    outcome: str | None
    kind: Literal[*SENDER_KINDS] | None  # type: ignore[valid-type]
    timestamp_ms: Integer | None
    agent_name: str | None
    id: str | None
    agent_permissions: Annotated[str | None, _either("agent_permissions")]
    session_id: str | None
    run_id: str | None
    trace_id: str | None
    duration_us: Integer | None
    ifc_label: str | None
    source: str | None
    source_seq: Annotated[Integer | None, _either("source_seq")]
    source_prev_hash: Annotated[str | None, _either("source_prev_hash")]
    source_hash: Annotated[str | None, _either("source_hash")]
    obo_sub: str | None
    act_chain: Any
    tool_args: Any
    tool_args_size: Integer | None
    tool_args_sha256: Digest | None
    tool_result: Any
    tool_result_size: Integer | None
    tool_result_sha256: Digest | None
    details: dict[str, Any] | None


_check_shape = TypeAdapter(SentEntry).validator.validate_python
_BLANK: dict[str, Any] = BLANK._asdict()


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
    try:
        text = compact_json(value)
        if text.count("[") + text.count("{") <= MAX_DEPTH or not too_deep(value):
            return text
    except RecursionError:
        pass
    raise LimitError(f"{name} is nested more than {MAX_DEPTH} levels deep")


def _defaults(kind: str, details: dict[str, Any]) -> tuple[str | None, str | None]:
    """The kind's tool name and outcome, once its details are checked."""
    try:
        typed = DETAILS[kind].model_validate(details)
    except ValidationError as error:
        if "_clipped" not in details:  # Clipping may have turned a list into text.
            raise InputError(f"details.{_explain(error)}") from None
        typed = DETAILS[kind]()
    return typed.defaults() or (None, None)


def _unclipped(sent: dict[str, Any], submitter: str) -> Entry:
    if None in sent.values():
        sent = {name: value for name, value in sent.items() if value is not None}
    row = _BLANK | sent  # In the order of the entry's fields.
    row["submitter"], details = submitter, row["details"]
    # Outside a run, a call's details are the sender's own.
    if row["kind"] != "tool_call" or (details and "run_id" in sent):
        name, outcome = _defaults(row["kind"], details or {})
        row |= {"tool_name": sent.get("tool_name", name), "outcome": sent.get("outcome", outcome)}
    if row["tool_name"] is None or row["outcome"] is None:
        raise InputError(f"{'tool_name' if row['tool_name'] is None else 'outcome'} is required")
    if "id" in sent and len(sent["id"].encode()) > limits.MAX_ID_BYTES:
        raise InputError(f"id is longer than {limits.MAX_ID_BYTES} bytes")
    for name in ("details", "act_chain", "tool_args", "tool_result"):
        if name in sent and type(sent[name]) is not str:
            row[name] = _as_text(name, sent[name])
    if details is not None and len(row["details"].encode()) > MAX_DETAILS_BYTES:
        raise LimitError("details is larger than 1 MiB")
    if "source" not in sent and ("source_seq" in sent or "source_prev_hash" in sent or "source_hash" in sent):
        row["source"] = "navra" if submitter == LOCAL_SUBMITTER else submitter
    return tuple.__new__(Entry, row.values())


def _clipped(entry: Entry) -> Entry:
    together = "".join(filter(None, _clippable(entry)))
    if len(together) * (1 if together.isascii() else 4) <= MAX_TEXT_BYTES:
        return entry
    changes: dict[str, Any] = {}
    for name, text in zip(_CLIPPABLE, _clippable(entry), strict=True):
        if text is None or len(text) * 4 <= MAX_TEXT_BYTES:
            continue
        if name in ("tool_args", "tool_result"):
            names = (name, f"{name}_size", f"{name}_sha256")
            changes.update(zip(names, clip_payload(*(getattr(entry, field) for field in names)), strict=True))
        else:
            changes[name] = clip(text)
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
            entry = _unclipped(_check_shape(value), submitter)
        except ValidationError as error:
            raise _explain(error) from None
    except InputError as error:
        named = type(error)(f"entry {number}: {error}")  # Release 1's shippers look for this prefix.
        named.entry = number
        raise named from None
    link = None if entry.source_seq is None else _source_link(entry)
    may_repeat = entry.id is not None or entry.source_seq is not None
    if redaction is None or not (redaction.active or may_repeat):
        return tuple.__new__(Draft, (_clipped(entry), link, None))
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
        if number > limits.MAX_BATCH:
            raise LimitError(f"more than {limits.MAX_BATCH:,} entries in one request")
        drafts.append(make_draft(value, submitter, number, redaction))
    return drafts
