"""How vlog's own senders stay under every limit: payloads as strings, details clipped, batches split."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from vlog.entry import limits
from vlog.entry.limits import MAX_DEPTH, MAX_DETAILS_BYTES, MAX_ID_BYTES, clip, clip_payload, too_deep
from vlog.text.reading import most_values

if TYPE_CHECKING:
    from vlog.redact.redactor import Redactor

# Far more than the log keeps, so that it can redact a secret that straddles its own cut.
SENT_TEXT_BYTES = 64 << 10
_LONGEST_INTEGER_BITS = 14_000  # Python writes no more than 4,300 decimal digits.
_json = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, allow_nan=False).encode
_SURROGATE = re.compile("[\ud800-\udfff]")


def _whole_code_points(text: str) -> str:
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def _described(value: object) -> str:
    try:
        return str(value)
    except Exception:
        return f"<{type(value).__name__}>"


def _plain(value: object, within: tuple[int, ...] = ()) -> object:
    """The value with each piece that JSON lacks as text. `within` are the containers around it."""
    if isinstance(value, Mapping | list | tuple | set | frozenset):
        if id(value) in within or len(within) > MAX_DEPTH:
            return "..."
        within = (*within, id(value))
        if isinstance(value, Mapping):
            return {_described(name): _plain(item, within) for name, item in value.items()}
        return [_plain(item, within) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    if isinstance(value, int) and value.bit_length() > _LONGEST_INTEGER_BITS:
        return hex(value)
    return value if isinstance(value, str | int | float | None) else _described(value)


def _as_text(value: object) -> str:
    """Content never blocks a record, so what is not JSON becomes its `str`."""
    try:
        return _whole_code_points(value if isinstance(value, str) else _json(value))
    except Exception:  # A container may run code of its own, or change while it is read.
        try:
            return _whole_code_points(_json(_plain(value)))
        except Exception:
            return _whole_code_points(_described(value))


def fit_id(text: str) -> str:
    """A long id ends in its digest, so that ids which differ only past the cut stay apart."""
    whole = text.encode()
    if len(whole) <= MAX_ID_BYTES:
        return text
    suffix = f"#{sha256(whole).hexdigest()}"
    return clip(text, MAX_ID_BYTES - len(suffix)) + suffix


def _as_json(value: object) -> Any:
    text = _as_text(value)
    try:
        return text if isinstance(value, str) else json.loads(text)
    except (ValueError, RecursionError):
        return text


def _fit_details(given: Mapping[Any, Any], redactor: "Redactor | None") -> dict[str, Any]:
    """Keep the members that fit, shorten the others, and say so under `_clipped`."""
    details: dict[str, Any] = {_as_text(name): _as_json(value) for name, value in given.items()}
    if redactor:
        details = json.loads(redactor.details(_as_text(details)))
    whole = _as_text(details).encode()
    if len(whole) <= MAX_DETAILS_BYTES and not too_deep(details):
        return details
    kept = {}
    room = MAX_DETAILS_BYTES - 200
    for name, value in details.items():
        member = {name: value}
        if len(_as_text(member).encode()) > room // 2 or too_deep(member):
            member = {name: clip(_as_text(value), SENT_TEXT_BYTES)}
        if (size := len(_as_text(member).encode())) <= room:
            kept.update(member)
            room -= size
    return {**kept, "_clipped": {"size": len(whole)}}  # A digest would outlive the log's redaction.


def encode_entry(entry: Mapping[str, Any], redactor: "Redactor | None" = None) -> bytes:
    """One line of JSON, without its line end, that no limit refuses."""
    fields = {name: value for name, value in entry.items() if value is not None}
    for name, value in list(fields.items()):
        if name in ("tool_args", "tool_result"):
            size, digest = f"{name}_size", f"{name}_sha256"
            clipped = clip_payload(_as_text(value), fields.get(size), fields.get(digest), SENT_TEXT_BYTES)
            fields[name] = clipped[0]
            if clipped[1] is not None:
                fields[size], fields[digest] = clipped[1:]
            if redactor and (clean := redactor.text(clipped[0])) != clipped[0]:
                fields[name], fields[digest] = clean, None
        elif name == "details" and isinstance(value, Mapping):
            fields[name] = _fit_details(value, redactor)
        elif name == "id" and isinstance(value, str):
            fields[name] = fit_id(_whole_code_points(value))
        elif name == "act_chain" or isinstance(value, str):
            fields[name] = clip(_as_text(value), SENT_TEXT_BYTES)
        elif type(value) is not int or value.bit_length() > 64:
            fields[name] = _as_json(value)  # A UUID, say; or a wrong type, which the log will name.
    return json.dumps(fields, separators=(",", ":")).encode()


def batches(
    lines: Iterable[bytes], most_entries: int = 1000, most_bytes: int = 4 << 20
) -> Iterator[list[bytes]]:
    """Group encoded entries, in order, into requests that are within these bounds and the server's limit on values."""
    batch: list[bytes] = []
    size = values = 0
    for line in lines:
        more = most_values(line.decode())
        if batch and (
            len(batch) == most_entries or size + len(line) > most_bytes or values + more > limits.MAX_VALUES
        ):
            yield batch
            batch, size, values = [], 0, 0
        batch.append(line)
        size, values = size + len(line) + 1, values + more
    if batch:
        yield batch
