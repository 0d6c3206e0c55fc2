"""Shortening JSON so that it stays JSON, and its short values, such as a path, survive."""

import json
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from vlog.entry.numbers import compact_json

CUT = "…[cut]"
"""Ends a string that was shortened, and stands last in such an array or object."""
_SHORT = 256
_SURROGATE = re.compile("[\ud800-\udfff]")
_ALL = 1 << 62


class _Literal(str):
    """A number, as it was spelt."""


class _Bounds(NamedTuple):
    characters: int = _ALL
    items: int = _ALL
    members: int = _ALL
    depth: int = _ALL


# An object is a tuple of its members, so that a repeated name stays.
_parse = json.JSONDecoder(object_pairs_hook=tuple, parse_float=_Literal, parse_int=_Literal).decode


def whole_code_points(text: str) -> str:
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def _pieces(value: Any, bounds: _Bounds, depth: int = 0) -> Iterator[str]:
    if type(value) is _Literal:
        yield value if len(value) <= bounds.characters else compact_json(value[: bounds.characters] + CUT)
    elif type(value) is str:
        short = value if len(value) <= bounds.characters + len(CUT) else value[: bounds.characters] + CUT
        yield whole_code_points(compact_json(short))
    elif type(value) not in (list, tuple):
        yield json.dumps(value)
    else:
        is_array = type(value) is list
        most = 0 if depth >= bounds.depth else bounds.items if is_array else bounds.members
        yield "[" if is_array else "{"
        for at, item in enumerate(value):
            if at:
                yield ","
            if at == most:
                yield f'"{CUT}"' if is_array else f'"{CUT}":null'
                break
            if not is_array:
                yield from _pieces(item[0], bounds)
                yield ":"
            yield from _pieces(item if is_array else item[1], bounds, depth + 1)
        yield "]" if is_array else "}"


def _written(value: object, bounds: _Bounds, limit: int) -> str | None:
    """None as soon as it passes `limit` bytes, so a try costs no more than that."""
    pieces = []
    for piece in _pieces(value, bounds):
        if (limit := limit - len(piece.encode())) < 0:
            return None
        pieces.append(piece)
    return "".join(pieces)


def _widest(value: object, limit: int, widths: range, bounds: Callable[[int], _Bounds]) -> str | None:
    def overflows(width: int) -> bool:
        return _written(value, bounds(width), limit) is None

    if overflows(widths[0]):
        return None
    return _written(value, bounds(widths[bisect_left(widths, True, 1, key=overflows) - 1]), limit)


def fit_json(text: str, limit: int, short: int = _SHORT) -> str | None:
    """A JSON object or array in `limit` bytes, without its white space. None for other text.

    Strings are shortened, longest first, but to no fewer than `short` characters. Then arrays are, then
    what lies deepest, and last objects.
    """
    try:
        value = _parse(text)
        if type(value) not in (list, tuple):
            return None
        return (
            _widest(value, limit, range(short, limit + 1), _Bounds)
            or _widest(value, limit, range(1, limit // 2), lambda items: _Bounds(short, items))
            or _widest(value, limit, range(1, 64), lambda depth: _Bounds(short, 1, depth=depth))
            or _widest(value, limit, range(limit // 4), lambda members: _Bounds(short, 1, members, 1))
        )
    except (ValueError, RecursionError):
        return None


def respelt(text: str) -> str:
    """JSON as `fit_json` spells it, but whole. Other text is left as it is."""
    try:
        return "".join(_pieces(_parse(text), _Bounds()))
    except (ValueError, RecursionError):
        return text
