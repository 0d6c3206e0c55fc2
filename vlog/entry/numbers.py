"""Numbers that keep the digits they were sent with, which a float does not."""

import json
import math
from collections.abc import Callable
from typing import Any

compact_json = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, allow_nan=False).encode
ascii_json = json.JSONEncoder(separators=(",", ":")).encode


class Digits(float):
    """A number that Python would spell otherwise, such as 10.50. Only `exact_json` writes its `text`."""

    text: str


def parse_fraction(text: str) -> float | str:
    """One that overflows becomes a string: content must not block a record, and must stay JSON."""
    if repr(number := float(text)) == text:
        return number
    digits = Digits(number)
    digits.text = text
    return digits if math.isfinite(number) else text


def has_digits(value: Any) -> bool:
    """The value must have no cycle."""
    waiting = [value]
    for item in waiting:
        if (kind := type(item)) is Digits:
            return True
        if kind is dict or kind is list:
            waiting += item.values() if kind is dict else item
    return False


def _spelt(value: Any, encode: Callable[[Any], str]) -> str:
    if type(value) is dict:
        members = [f"{encode({name: 0})[1:-2]}{_spelt(item, encode)}" for name, item in value.items()]
        return f"{{{','.join(members)}}}"
    if type(value) is list:
        return f"[{','.join([_spelt(item, encode) for item in value])}]"
    return value.text if type(value) is Digits else encode(value)


def exact_json(value: object, encode: Callable[[Any], str] = compact_json) -> str:
    """As `encode` writes it, but for the digits."""
    text = encode(value)  # It refuses a cycle.
    return _spelt(value, encode) if has_digits(value) else text
