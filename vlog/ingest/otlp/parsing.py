"""Parsing an OTLP request. It is counted first: two bytes make a span, which takes hundreds once parsed."""

import json
from itertools import count
from typing import Any

from google.protobuf import json_format
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import DecodeError, Message

from vlog.entry.fields import compact_json
from vlog.errors import InputError, LimitError
from vlog.text.reading import check_value_count, read_values

MAX_RECORDS = 50_000
MAX_OTLP_VALUES = 2_000_000
"""JSON values, or protobuf fields. An attribute is four of either."""
_RECORD_DEPTH = 3
"""Both signals have their records in scopes, and those in resources."""
_DEEPEST = 90
"""protobuf refuses a whole request that nests 100 messages, so a value that lies deeper than this is kept flat."""
_CONTAINERS = frozenset({"arrayValue", "array_value", "kvlistValue", "kvlist_value"})
_VARINT, _LENGTH = 0, 2
_BYTES_VALUE = 7 << 3 | _LENGTH  # The tag of that field of an AnyValue.
_FIXED_BYTES = {1: 8, 3: 0, 4: 0, 5: 4}  # By wire type. The fields of a group follow its tag.


def _check_records(records: int) -> None:
    if records > MAX_RECORDS:
        raise LimitError(
            f"the request holds more than {MAX_RECORDS:,} spans or log records; send smaller batches"
        )


def _varint(body: bytes, at: int) -> tuple[int, int]:
    number = 0
    for length, byte in enumerate(body[at : at + 10]):
        number |= (byte & 127) << 7 * length
        if byte < 128:
            return number, at + length + 1
    raise ValueError


def _as_varint(number: int) -> bytes:
    return bytes([number & 127 | 128]) + _as_varint(number >> 7) if number > 127 else bytes([number])


def _count_fields(body: bytes, root: Descriptor, most: int) -> bytes:
    """Walks the wire format, and builds nothing. Returns the body, with values that lie too deep as bytes."""
    flat = None
    outer: list[tuple[Any, int]] = []
    fields, end = root.fields_by_number, len(body)
    at = records = 0
    for _ in range(most + 1):
        while at >= end:
            if not outer:
                return body if flat is None else bytes(flat)
            fields, end = outer.pop()
        start = at
        tag, at = (body[at], at + 1) if body[at] < 128 else _varint(body, at)
        if tag & 7 not in (_VARINT, _LENGTH):
            at += _FIXED_BYTES[tag & 7]
            continue
        size, at = (body[at], at + 1) if body[at] < 128 else _varint(body, at)
        if tag & 7 == _VARINT:
            continue
        if (field := fields.get(tag >> 3)) is None or (inner := field.message_type) is None:
            at += size
            continue
        if len(outer) >= _DEEPEST and inner.name in ("ArrayValue", "KeyValueList"):
            flat = flat or bytearray(body)
            flat[start] = flat[start] & 128 | _BYTES_VALUE
            at += size
            continue
        outer.append((fields, end))
        fields, end = inner.fields_by_number, at + size
        if len(outer) == _RECORD_DEPTH and inner.name in ("Span", "LogRecord"):
            _check_records(records := records + 1)
    raise LimitError(f"the request holds more than {most:,} protobuf fields; send smaller batches")


def _with_whole_characters(body: bytes, shape: Any) -> bytes:
    """A counted message, with U+FFFD for each broken character, as an exporter leaves when it cuts by bytes."""
    mended, at = bytearray(), 0
    while at < len(body):
        start = at
        tag, at = _varint(body, at)
        if tag & 7 != _LENGTH:
            at = _varint(body, at)[1] if tag & 7 == _VARINT else at + _FIXED_BYTES[tag & 7]
            mended += body[start:at]
            continue
        mended += body[start:at]
        size, at = _varint(body, at)
        value, at = body[at : at + size], at + size
        if at > len(body):
            raise ValueError
        if (field := shape.fields_by_number.get(tag >> 3)) and field.message_type:
            value = _with_whole_characters(value, field.message_type)
        elif field and field.type == FieldDescriptor.TYPE_STRING:
            value = value.decode(errors="replace").encode()
        mended += _as_varint(len(value)) + value
    return bytes(mended)


def _count_records(document: object, root: Descriptor) -> None:
    level, shape = [document], root
    for number in (1, 2, 2):  # The fields that lead to the records, in both signals.
        field = shape.fields_by_number[number]
        names = {field.name, field.json_name}
        lists = (item.get(name) for item in level if isinstance(item, dict) for name in names)
        level = [item for items in lists if isinstance(items, list) for item in items]
        shape = field.message_type  # type: ignore[assignment]
    _check_records(len(level))


def _flatten(document: dict[str, Any]) -> None:
    """Turn the values that lie too deep into strings of their JSON."""
    level: list[Any] = [document]
    for depth in count():
        for item in level if depth >= _DEEPEST else ():
            if type(item) is dict and not _CONTAINERS.isdisjoint(item):
                text = compact_json(item)
                item.clear()
                item["stringValue"] = text
        children = (item.values() if type(item) is dict else item for item in level)
        if not (level := [child for items in children for child in items if type(child) in (dict, list)]):
            return


def _document(body: bytes, most_values: int) -> dict[str, Any]:
    """Not by protobuf's own reader, which refuses a whole batch for one lone surrogate."""
    check_value_count(text := body.decode(json.detect_encoding(body), "replace"), most_values)
    try:
        [document] = read_values(text)
    except InputError as error:  # Its message quotes no content.
        raise InputError(str(error)) from None
    return {**document}  # type: ignore[dict-item]


def parse_request(request: Message, body: bytes, is_json: bool, most_values: int) -> None:
    """Fills `request`, or raises LimitError before that takes much memory or time."""
    shape: Any = request.DESCRIPTOR
    try:
        if is_json:
            _count_records(document := _document(body, most_values), shape)
            _flatten(document)
            json_format.ParseDict(document, request, ignore_unknown_fields=True)
        else:
            body = _count_fields(body, shape, most_values)
            try:
                request.ParseFromString(body)
            except DecodeError:
                request.ParseFromString(_with_whole_characters(body, shape))
    except InputError:
        raise
    except Exception:  # The parsers raise many kinds, and their messages quote content.
        raise InputError(f"the body is not an {shape.name} in {'JSON' if is_json else 'protobuf'}") from None
