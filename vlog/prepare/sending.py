"""How vlog's own senders stay under every limit: payloads as strings, details clipped, batches split."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from vlog.entry import limits
from vlog.entry.limits import (
    MAX_DEPTH,
    MAX_DETAILS_BYTES,
    MAX_ID_BYTES,
    MAX_KEPT_BYTES,
    MAX_TEXT_BYTES,
    clip,
    clip_payload,
    too_deep,
)
from vlog.entry.numbers import ascii_json, exact_json, has_digits, parse_fraction
from vlog.entry.texts import TEXT_FIELDS
from vlog.prepare.fitting import fit_json, whole_code_points
from vlog.text.reading import most_values

if TYPE_CHECKING:
    from vlog.redact.redactor import Redactor

# Far more than the log keeps, so that it can redact a secret that straddles its own cut.
SENT_TEXT_BYTES = 64 << 10
_LONGEST_INTEGER_BITS = 14_000  # Python writes no more than 4,300 decimal digits.
_MOST_FITTED_VALUES = 500_000  # Parsed, each takes some fifty bytes.
_LONGEST_LINE = 12 << 20
_parse = json.JSONDecoder(parse_float=parse_fraction).decode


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
        return whole_code_points(value if isinstance(value, str) else exact_json(value))
    except Exception:  # A container may run code of its own, or change while it is read.
        try:
            return whole_code_points(exact_json(_plain(value)))
        except Exception:
            return whole_code_points(_described(value))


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
        return text if isinstance(value, str) else _parse(text)
    except (ValueError, RecursionError):
        return text


def _fit_details(given: Mapping[Any, Any], redactor: "Redactor | None") -> dict[str, Any]:
    """Keep the members that fit, shorten the others, and say so under `_clipped`."""
    details: dict[str, Any] = {_as_text(name): _as_json(value) for name, value in given.items()}
    if redactor:
        details = _parse(redactor.details(_as_text(details)))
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


def travels_whole(text: str, most_bytes: int = MAX_KEPT_BYTES) -> bool:
    """Whether a log could keep this text, and would fit it if it is JSON."""
    if len(text) > most_bytes or len(text.encode()) > most_bytes:
        return False
    return len(text) <= _MOST_FITTED_VALUES or most_values(text) <= _MOST_FITTED_VALUES


def _ready_payload(
    fields: dict[str, Any], name: str, redactor: "Redactor | None", fits: bool, most_bytes: int
) -> None:
    """Leave args or a result as whole as it can travel, so that the log redacts before it cuts.

    With `fits`, a long one brings its size, which asks the log to fit it. An older log cuts it to its start.
    """
    names = (name, f"{name}_size", f"{name}_sha256")
    text, size, digest = fields[name], fields.pop(names[1], None), fields.pop(names[2], None)
    is_read = len(text) <= most_bytes
    if redactor and is_read and (clean := redactor.text(text)) != text:
        text, digest = clean, None
    if not travels_whole(text, most_bytes):
        start, size, digest = clip_payload(text, size, digest, SENT_TEXT_BYTES)
        text = (fits and fit_json(text, SENT_TEXT_BYTES, 2 * MAX_TEXT_BYTES)) or start
    elif fits:
        _, size, digest = clip_payload(text, size, digest)
    if redactor and not is_read:  # What is left out may hold a secret, which the digest would confirm.
        text, digest = redactor.text(text), None
    fields.update(
        (field, it) for field, it in zip(names, (text, size, digest), strict=True) if it is not None
    )


def _shows_digits(value: object, text: str) -> bool:
    """Such a value of an import goes as JSON, so that the log knows it for one that it once stored rounded."""
    if type(value) not in (dict, list) or len(text) > SENT_TEXT_BYTES:
        return False
    return not too_deep(parsed := _as_json(value)) and has_digits(parsed)


def encode_entry(entry: Mapping[str, Any], redactor: "Redactor | None" = None, fits: bool = True) -> bytes:
    """One line of JSON, without its line end, that no limit refuses.

    Long JSON is to be fitted, unless `fits` is false or the entry is another chain's row.
    """
    fields = {name: value for name, value in entry.items() if value is not None}
    fits = fits and "source_seq" not in fields and "seq" not in fields
    for name, value in list(fields.items()):
        if name in TEXT_FIELDS:
            fields[name] = _as_text(value)
        elif name == "details" and isinstance(value, Mapping):
            fields[name] = _fit_details(value, redactor)
        elif name == "id" and isinstance(value, str):
            fields[name] = fit_id(whole_code_points(value))
        elif name == "act_chain" or isinstance(value, str):
            fields[name] = clip(_as_text(value), SENT_TEXT_BYTES)
        elif type(value) is not int or value.bit_length() > 64:
            fields[name] = _as_json(value)  # A UUID, say; or a wrong type, which the log will name.
    for name in TEXT_FIELDS:
        if (text := fields.get(name)) is not None:
            _ready_payload(fields, name, redactor, fits, MAX_KEPT_BYTES)
            if not fits and fields[name] is text and _shows_digits(entry[name], text):
                fields[name] = _parse(text)
    line = exact_json(fields, ascii_json).encode()
    return line if len(line) <= _LONGEST_LINE else shortened(line)


def shortened(line: bytes) -> bytes:
    """The line with no text over 64 KiB, for when there is no room for the whole."""
    fields = _parse(line.decode())
    for name in TEXT_FIELDS:
        if isinstance(text := fields.get(name), str) and not travels_whole(text, SENT_TEXT_BYTES):
            _ready_payload(fields, name, None, f"{name}_size" in fields, SENT_TEXT_BYTES)
    return exact_json(fields, ascii_json).encode()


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
