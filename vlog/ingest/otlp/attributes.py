"""The values of OTLP attributes, read only when they are asked for, and in bounded memory."""

import base64
import json
import math
from collections.abc import Iterable
from hashlib import sha256
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

from vlog.entry.fields import compact_json
from vlog.entry.limits import MAX_BODY_BYTES
from vlog.errors import LimitError
from vlog.prepare.sending import SENT_TEXT_BYTES

LARGE_BYTES = 1 << 20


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
    """The start, size and digest of a value's JSON. Whole, that could take 24 times the value's size."""

    def __init__(self, value: object) -> None:
        self._start, self.size, self.digest = bytearray(), 0, sha256()
        self._write(value)

    def __str__(self) -> str:
        return self._start[:SENT_TEXT_BYTES].decode(errors="ignore")

    def _add(self, text: str) -> None:
        self.digest.update(data := text.encode())
        if self.size < SENT_TEXT_BYTES:
            self._start += data
        self.size += len(data)

    def _write(self, value: object) -> None:
        if isinstance(value, str):
            self._add('"')
            for at in range(0, len(value), SENT_TEXT_BYTES):
                self._add(compact_json(value[at : at + SENT_TEXT_BYTES])[1:-1])
            self._add('"')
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


def _value(value: AnyValue) -> Any:
    plain = _plain(value)
    return LargeValue(plain) if isinstance(plain, list | dict) and value.ByteSize() > LARGE_BYTES else plain


class Attributes:
    """The attributes of the record at hand, and behind them those of its resource.

    Every record may repeat a value of its resource, so each use counts against the size of a request.
    """

    def __init__(self) -> None:
        self._own: dict[str, AnyValue] = {}
        self._resource: dict[str, AnyValue] = {}
        self._shared: dict[str, tuple[Any, int]] = {}
        self._room = MAX_BODY_BYTES

    def enter_resource(self, pairs: Iterable[KeyValue]) -> None:
        self._resource, self._shared = {pair.key: pair.value for pair in pairs}, {}

    def enter_record(self, pairs: Iterable[KeyValue]) -> None:
        self._own = {pair.key: pair.value for pair in pairs}

    def __contains__(self, name: str) -> bool:
        return name in self._own or name in self._resource

    def get(self, name: str, default: str | None = None) -> Any:
        if name in self._own:
            return _value(self._own[name])
        if name not in self._resource:
            return default
        if name not in self._shared:
            self._shared[name] = _value(self._resource[name]), self._resource[name].ByteSize()
        value, size = self._shared[name]
        self._room -= size
        if self._room < 0:
            raise LimitError(
                "the attributes that records take from their resource add up to more than 32 MiB"
            )
        return value
