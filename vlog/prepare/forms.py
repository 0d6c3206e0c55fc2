"""An entry's stored forms: redacted or not, cut to its fields, and with the whole texts that the log keeps."""

import json
import zlib
from hashlib import sha256
from operator import itemgetter
from typing import Any, NamedTuple

from vlog.entry.fields import Entry
from vlog.entry.limits import MAX_DETAILS_BYTES, MAX_TEXT_BYTES, clip, clip_payload
from vlog.entry.numbers import exact_json, parse_fraction
from vlog.entry.texts import TEXT_FIELDS, payload
from vlog.prepare.fitting import fit_json
from vlog.prepare.prepared import KeptTexts
from vlog.prepare.sending import encode_entry, travels_whole
from vlog.redact.redactor import Redactor

_CLIPPABLE = (
    *("agent_name", "tool_name", "outcome", "agent_permissions", "session_id", "run_id", "trace_id"),
    *("ifc_label", "source", "obo_sub", "act_chain", "tool_args", "tool_result"),
    *("source_prev_hash", "source_hash"),
)
_clippable = itemgetter(*map(Entry._fields.index, _CLIPPABLE))


class Redaction(NamedTuple):
    """For a log that has, or once had, redaction on."""

    redactor: Redactor
    active: bool
    reach: int | None = None
    """How many characters of a text the redactor is sure to read, if not all."""


def _with_payload(name: str, text: str, size: int | None, digest: str | None) -> dict[str, Any]:
    return {name: text, f"{name}_size": size, f"{name}_sha256": digest}


def _cut(text: str, size: int | None, digest: str | None, fits: bool) -> tuple[str, int | None, str | None]:
    start, size, digest = clip_payload(text, size, digest)
    fits = fits and len(start) < len(text) and travels_whole(text)
    return (fits and fit_json(text, MAX_TEXT_BYTES)) or start, size, digest


def clipped(entry: Entry, fits: bool = True) -> Entry:
    """A text that comes with its size is fitted if it is JSON. Any other is cut to its start."""
    together = "".join(filter(None, _clippable(entry)))
    if len(together) * (1 if together.isascii() else 4) <= MAX_TEXT_BYTES:
        return entry
    changes: dict[str, Any] = {}
    for name, text in zip(_CLIPPABLE, _clippable(entry), strict=True):
        if text is None or len(text) * 4 <= MAX_TEXT_BYTES:
            continue
        if name in TEXT_FIELDS:
            _, size, digest = payload(entry, name)
            changes |= _with_payload(name, *_cut(text, size, digest, fits and size is not None))
        else:
            changes[name] = clip(text)
    return entry._replace(**changes) if changes else entry


def _is_whole(data: bytes, size: int | None, digest: str | None) -> bool:
    return len(data) == size and sha256(data).hexdigest() == digest


def _within_limit(details: str) -> str:
    """Markers can be longer than what they replace, and that must not block the record."""
    if len(details.encode()) <= MAX_DETAILS_BYTES:
        return details
    line = encode_entry({"details": json.loads(details, parse_float=parse_fraction)})
    return exact_json(json.loads(line, parse_float=parse_fraction)["details"])


def cleaned(entry: Entry, redactor: Redactor) -> Entry:
    """Redacted, and still whole. Sizes and digests are left as they were sent."""
    changes: dict[str, Any] = {}
    for name in TEXT_FIELDS:
        if (clean := redactor.text(text := getattr(entry, name))) != text:
            changes[name] = clean
    if entry.details is not None and (clean := redactor.details(entry.details)) != entry.details:
        changes["details"] = _within_limit(clean)
    if entry.source is not None:
        changes.update(source_prev_hash=None, source_hash=None)
    return entry._replace(**changes) if changes else entry


def redacted(sent: Entry, clean: Entry, redaction: Redaction, most_kept: int) -> Entry:
    """The clean entry, clipped. A changed text loses its digest, which would confirm a guess at what was
    redacted; if it is to be kept, it gets that of the redacted text."""
    changes: dict[str, Any] = {}
    for name in TEXT_FIELDS:
        (text, size, digest), new = payload(sent, name), getattr(clean, name)
        is_unread = size is not None and len(text) > (redaction.reach or len(text))
        # What a sender has left out of a long text may hold a secret too.
        is_partial = size is not None and size > len(text.encode()) > MAX_TEXT_BYTES
        if new == text and not (is_unread or is_partial):
            continue
        short, new_size, _ = _cut(new, size, None, size is not None)
        if is_unread and (again := redaction.redactor.text(short)) != short:  # Fitting keeps late values.
            short = _cut(again, new_size, None, True)[0]
        elif new == text and not is_partial:
            continue
        is_kept = MAX_TEXT_BYTES < len(data := new.encode()) <= most_kept and not is_unread
        if is_kept and (size is None or _is_whole(text.encode(), size, digest)):
            changes |= _with_payload(name, short, len(data), sha256(data).hexdigest())
        else:
            changes |= _with_payload(name, short, new_size, None)
    return clipped(clean._replace(**changes) if changes else clean)


def kept_texts(whole: Entry, stored: Entry, most_kept: int) -> KeptTexts | None:
    """Each text that was cut, if the stored entry has its size and digest."""

    def kept(name: str) -> bytes | None:
        _, size, digest = payload(stored, name)
        if not size or not MAX_TEXT_BYTES < size <= most_kept:
            return None
        data = getattr(whole, name).encode()
        return zlib.compress(data, 1) if _is_whole(data, size, digest) else None

    args, result = map(kept, TEXT_FIELDS)
    return (args, result) if args or result else None
