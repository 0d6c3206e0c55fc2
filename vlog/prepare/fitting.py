"""Shortening JSON so that it stays JSON, and its short values, such as a path, survive."""

import json
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from vlog.entry.numbers import compact_json

CUT = "…[cut]"
"""Ends a string that was shortened, and stands last in such an array or object."""
_SHORT = 256
_SURROGATE = re.compile("[\ud800-\udfff]")
_OPENING = re.compile(r"\s*+[\[{]")
_ALL = 1 << 62


class _Literal(str):
    """A number, as it was spelt."""


class _Bounds(NamedTuple):
    characters: int = _ALL
    """What is left of a string that is longer than `spared`."""
    spared: int = _ALL
    items: int = _ALL
    members: int = _ALL
    depth: int = _ALL


# An object is a tuple of its members, so that a repeated name stays.
_parse = json.JSONDecoder(object_pairs_hook=tuple, parse_float=_Literal, parse_int=_Literal).decode


def whole_code_points(text: str) -> str:
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def _container(text: str) -> Any:
    """The object or array that the text is, or None."""
    try:
        return _parse(text) if _OPENING.match(text) else None
    except (ValueError, RecursionError):
        return None


class _Document:
    def __init__(self, text: str) -> None:
        self.value = _container(text)
        self._quoted: dict[int, Any] = {}

    def _string(self, text: str, bounds: _Bounds, depth: int) -> Iterator[str]:
        """A long one that holds JSON, as a model's arguments do, is shortened as JSON."""
        if len(text) > _SHORT and id(text) not in self._quoted:
            self._quoted[id(text)] = _container(text)
        if inner := self._quoted.get(id(text)):
            yield '"'
            yield from (compact_json(piece)[1:-1] for piece in self.pieces(inner, bounds, depth))
            yield '"'
        else:
            is_spared = len(text) <= bounds.spared + len(CUT)
            yield whole_code_points(compact_json(text if is_spared else text[: bounds.characters] + CUT))

    def pieces(self, value: Any, bounds: _Bounds, depth: int = 0) -> Iterator[str]:
        if type(value) is _Literal and len(value) <= bounds.spared + len(CUT):
            yield value
        elif isinstance(value, str):
            yield from self._string(value, bounds, depth)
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
                    yield from self._string(item[0], bounds, depth + 1)
                    yield ":"
                yield from self.pieces(item if is_array else item[1], bounds, depth + 1)
            yield "]" if is_array else "}"

    def _written(self, bounds: _Bounds, limit: int) -> str | None:
        """None as soon as it passes `limit` bytes, so a try costs no more than that."""
        pieces = []
        for piece in self.pieces(self.value, bounds):
            if (limit := limit - len(piece.encode())) < 0:
                return None
            pieces.append(piece)
        return "".join(pieces)

    def widest(self, limit: int, widths: range, bounds: Callable[[int], _Bounds]) -> str | None:
        def overflows(width: int) -> bool:
            return self._written(bounds(width), limit) is None

        if overflows(widths[0]):
            return None
        return self._written(bounds(widths[bisect_left(widths, True, 1, key=overflows) - 1]), limit)


def fit_json(text: str, limit: int, least: int = 16) -> str | None:
    """A JSON object or array in `limit` bytes, without its white space. None for other text.

    Long strings are shortened first, but to no fewer than `least` characters. Then arrays are, the short
    strings, what lies deepest, and last objects.
    """
    document, short, shortest = _Document(text), max(least, _SHORT), max(least, _SHORT // 4)
    if document.value is None:
        return None
    widest = partial(document.widest, limit)
    try:
        return (
            widest(range(least, limit + 1), lambda width: _Bounds(width, max(width, short)))
            or widest(range(1, limit // 2), lambda items: _Bounds(least, short, items))
            or widest(range(shortest, short + 1), lambda spared: _Bounds(least, spared, 1))
            or widest(range(1, 64), lambda depth: _Bounds(least, shortest, 1, depth=depth))
            or widest(range(limit // 4), lambda members: _Bounds(least, shortest, 1, members, 1))
        )
    except RecursionError:
        return None


def respelt(text: str) -> str:
    """JSON as `fit_json` spells it, but whole. Other text is left as it is."""
    document = _Document(text)
    try:
        return text if document.value is None else "".join(document.pieces(document.value, _Bounds()))
    except RecursionError:
        return text
