"""The values of OTLP attributes, read only when they are asked for, and in bounded memory."""

import base64
import json
import math
from collections.abc import Iterable
from hashlib import sha256
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

from vlog.entry.fields import compact_json
from vlog.entry.limits import MAX_BODY_BYTES, MAX_KEPT_BYTES, MAX_TEXT_BYTES, clip
from vlog.errors import LimitError
from vlog.prepare.fitting import CUT
from vlog.prepare.sending import SENT_TEXT_BYTES

LARGE_BYTES = MAX_KEPT_BYTES
_LONGEST_STRING = 2 * MAX_TEXT_BYTES  # The log must see all of a secret that straddles its own cut.
_MOST_SHOWN_BYTES = 1 << 20


def _plain(value: AnyValue) -> Any:
    match value.WhichOneof("value"):
        case "array_value":
            return list(map(_plain, value.array_value.values))
        case "kvlist_value":
            return {pair.key: _plain(pair.value) for pair in value.kvlist_value.values}
        case "bytes_value":
            return base64.b64encode(value.bytes_value).decode()
        case name:
            return name and getattr(value, name)


class LargeValue:
    """The size and digest of a value's JSON, and its start with long strings shortened.

    Whole, that JSON could take 24 times the value's size.
    """

    def __init__(self, value: object) -> None:
        self._start, self.size, self.digest = bytearray(), 0, sha256()
        self._write(value)

    def __str__(self) -> str:
        return self._start.decode()

    def _count(self, text: str) -> None:
        self.digest.update(data := text.encode())
        self.size += len(data)

    def _show(self, text: str) -> None:
        if len(self._start) < _MOST_SHOWN_BYTES:
            self._start += text.encode()

    def _add(self, text: str) -> None:
        self._count(text)
        self._show(text)

    def _write(self, value: object) -> None:
        if isinstance(value, str):
            self._show(
                compact_json(value if len(value) <= _LONGEST_STRING else value[:_LONGEST_STRING] + CUT)
            )
            self._count('"')
            for at in range(0, len(value), SENT_TEXT_BYTES):
                self._count(compact_json(value[at : at + SENT_TEXT_BYTES])[1:-1])
            self._count('"')
        elif isinstance(value, list | dict):
            opening, closing = "[]" if isinstance(value, list) else "{}"
            self._add(opening)
            for number, item in enumerate(value):
                if number:
                    self._add(",")
                self._write(item)
                if isinstance(value, dict):
                    self._add(":")
                    self._write(value[item])
            self._add(closing)
        elif isinstance(value, float) and not math.isfinite(value):
            self._write(json.dumps(value))
        else:
            self._add(json.dumps(value))


def read_value(value: AnyValue) -> Any:
    plain = _plain(value)
    return LargeValue(plain) if isinstance(plain, list | dict) and value.ByteSize() > LARGE_BYTES else plain


class Room:
    """Many records may repeat one value of their resource or parent, so each use counts against a request's size."""

    def __init__(self) -> None:
        self._left = MAX_BODY_BYTES

    def take(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise LimitError(
                "the attributes that records take from their resource or parents add up to more than 32 MiB"
            )


class Attributes:
    """Named values. Behind a record's own stand those of its resource."""

    def __init__(self, pairs: Iterable[KeyValue], room: Room, behind: "Attributes | None" = None) -> None:
        self._own = {pair.key: pair.value for pair in pairs}
        self._room, self._behind = room, behind
        self._others: dict[str, AnyValue] = behind._own if behind else {}
        self._lent: dict[str, tuple[Any, int]] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._own or name in self._others

    def first_filled(self, names: tuple[str, ...]) -> str | None:
        for name in names:
            value = self._own.get(name) or self._others.get(name)
            if value and (value.string_value or value.WhichOneof("value") not in (None, "string_value")):
                return name
        return None

    def lend(self, name: str) -> Any:
        """A value, for another record's entry."""
        if name not in self._own:
            return self._behind and self._behind.lend(name)
        if name not in self._lent:
            self._lent[name] = read_value(self._own[name]), self._own[name].ByteSize()
        value, size = self._lent[name]
        self._room.take(size)
        return value

    def get(self, *names: str) -> Any:
        """The first of these that has a value: plain data, or a `LargeValue`."""
        for name in names:
            if name in self._own or name in self._others:
                value = read_value(self._own[name]) if name in self._own else self.lend(name)
                if value is not None:
                    return value
        return None

    def text(self, *names: str) -> str | None:
        return as_text(self.get(*names))

    def count(self, *names: str) -> int | None:
        text = self.text(*names) or ""
        return int(text) if text.isascii() and text.isdigit() and len(text) < 16 else None

    def under(self, prefix: str) -> dict[str, Any]:
        """Its own values whose names start so, by the rest of their names."""
        found = ((name, value) for name, value in self._own.items() if name.startswith(prefix))
        return {name.removeprefix(prefix): read_value(value) for name, value in found}


def as_text(value: object) -> str | None:
    return None if value is None else clip(str(value), SENT_TEXT_BYTES)
