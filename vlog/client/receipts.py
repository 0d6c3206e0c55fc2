"""Whether the entry that a log proves is the entry that was sent."""

import re
from collections.abc import Mapping
from typing import Any

from vlog.api.receipt import Placement
from vlog.entry.disclosure import Disclosure
from vlog.entry.fields import Entry, compact_json, without
from vlog.entry.limits import MAX_DETAILS_BYTES, MAX_TEXT_BYTES, clip
from vlog.entry.texts import TEXT_FIELDS, payload
from vlog.errors import EvidenceError
from vlog.prepare.fitting import CUT, respelt
from vlog.redact import FAILED

_AS_SENT = (
    *("kind", "agent_name", "tool_name", "outcome", "agent_permissions", "session_id", "run_id"),
    *("trace_id", "duration_us", "ifc_label", "obo_sub", "act_chain", "source_seq"),
)
# A number that is replaced gains quotes, escaped if its JSON is within JSON.
# Keys that become the same marker are numbered.
_REPLACED = re.compile(r'(?:\\{0,15}")?\[REDACTED:\w+\](?:\\{0,15}")?|#\d+(?=":)')
_QUOTE = r'\\{0,15}"'
_FITTED = re.compile(
    rf"(?:(?:{_QUOTE})?\[[A-Z]{{0,8}}(?::\w{{0,40}})?|,?{_QUOTE})?{re.escape(CUT)}(?:{_QUOTE})?(?::null)?"
)
_CUT_MARKER = re.compile(r'\\{0,15}"?(?:\[[A-Z]{0,8}(?::\w*)?)?\Z')
_WHOLLY_REDACTED = (FAILED, compact_json({"_redacted": FAILED}))


def _is_redacted_form(stored: str, sent: str, clipped: bool) -> bool:
    """Whether all that stands between the markers is the sender's, in order."""
    if stored in _WHOLLY_REDACTED:
        return True
    first, *rest = _REPLACED.split(_CUT_MARKER.sub("", stored) if clipped else stored)
    position = len(first)
    for piece in rest:
        if (found := sent.find(piece, position)) < 0:
            return False
        position = found + len(piece)
    return sent.startswith(first) and (clipped or (bool(rest) and sent.endswith(rest[-1])))


def _is_same_payload(sent: Entry, whole: str, proved: Entry, name: str, kept: str | None) -> bool:
    """An older log cuts to its start what this one fits. A redacted text has a digest only if it is kept."""
    (stored, _, digest), (ours, _, our_digest) = payload(proved, name), payload(sent, name)
    if digest == our_digest and stored in (ours, ours and clip(whole)):
        return True
    if stored is None or (digest and not (kept and _is_redacted_form(kept, whole, False))):
        return False
    if _is_redacted_form(stored, whole, len(stored.encode()) > MAX_TEXT_BYTES - 4):
        return True
    fitted = _FITTED.sub("[REDACTED:cut]", stored)
    return len(whole.encode()) > MAX_TEXT_BYTES and _is_redacted_form(fitted, respelt(whole), False)


def _differences(sent: Entry, whole: Mapping[str, Any], proved: Entry, texts: Mapping[str, str]) -> list[str]:
    names = [*_AS_SENT, *["id"] * (sent.source_seq is None)]
    names += ["timestamp_ms"] * (sent.timestamp_ms is not None)
    wrong = [name for name in names if getattr(sent, name) != getattr(proved, name)]
    for name in TEXT_FIELDS:
        if not _is_same_payload(sent, whole.get(name, ""), proved, name, texts.get(name)):
            wrong.append(name)
    ours, theirs = sent.details or "", proved.details or ""
    # Markers can take large details past their limit, and the log then clips them.
    outgrown = len(ours) > MAX_DETAILS_BYTES // 16 and '"_clipped":' in theirs
    if ours != theirs and not (ours and (outgrown or _is_redacted_form(theirs, ours, False))):
        wrong.append("details")
    return wrong


def check_same(
    sent: Entry, whole: Mapping[str, Any], placed: Placement, disclosure: Disclosure, texts: Mapping[str, str]
) -> None:
    """The log may have redacted content and, of a duplicate, erased it. `whole` is `sent` before clipping."""
    if placed.removed and sent.source_seq is not None and disclosure.entry.kind == "log_event":
        return
    withheld = disclosure.withheld()
    if withheld and (not placed.duplicate or "context" in withheld):
        raise EvidenceError(f"the log's receipt withholds the entry's {', '.join(withheld)}")
    if wrong := _differences(without(sent, withheld), whole, disclosure.entry, texts):
        raise EvidenceError(f"the log's receipt is for an entry with another {wrong[0]}")
