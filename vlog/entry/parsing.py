"""Reading leaves and disclosures strictly. Their lines are kept as they stand, and only those are hashed."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain
from operator import eq
from typing import Any

import orjson

from vlog.entry.disclosure import SHOWN, Disclosure, Leaf
from vlog.entry.fields import MAX_INTEGER, PARTS, Entry, fits_field
from vlog.errors import InputError

_NUMBER = rb"(0|[1-9][0-9]{0,15})"
_HEADER = re.compile(rb"vlog/1 %b %b" % (_NUMBER, _NUMBER))
_VERSION = re.compile(rb"vlog/([1-9][0-9]{0,8}) ")
_DIGEST = re.compile(rb"[0-9a-f]{64}")
_SALTS = re.compile(r"[0-9a-f]*")
_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_PART_LINE = re.compile(rb"\[%b(?:,(?:null|%b|%b)){1,10}\]" % (_STRING, _NUMBER, _STRING))
_as_entry = partial(tuple.__new__, Entry)


def _parse_header(line: bytes, what: str) -> tuple[int, int]:
    if match := _HEADER.fullmatch(line):
        seq, logged_at_ms = int(match[1]), int(match[2])
        if 1 <= seq <= MAX_INTEGER >= logged_at_ms:
            return seq, logged_at_ms
    if (version := _VERSION.match(line)) and version[1] != b"1":
        raise InputError(f"{what} has format vlog/{int(version[1])}; this vlog reads vlog/1. Upgrade vlog")
    raise InputError(f"{what} does not start with `vlog/1 SEQ LOGGED_AT_MS`")


def parse_leaf(data: bytes) -> Leaf:
    header, _, commitment = data.rpartition(b" ")
    seq, logged_at_ms = _parse_header(header, "the leaf")
    if commitment[-1:] != b"\n" or not _DIGEST.fullmatch(commitment[:-1]):
        raise InputError("the leaf does not end with a commitment and a line end")
    return Leaf(seq, logged_at_ms, bytes.fromhex(commitment[:-1].decode()))


def _all_fit(name: str, values: Sequence[Any]) -> bool:
    """A blank value of each type stands for the rest of that type, and the extremes for the integers."""
    types = set(map(type, values))
    if not all(fits_field(name, kind()) for kind in types):
        return False
    numbers = [0, *filter(None, values)] if int in types else [0]
    return min(numbers) >= 0 and max(numbers) <= MAX_INTEGER


def _parse_part(part: str, lines: Sequence[bytes]) -> Sequence[Sequence[Any]]:
    """One part of many entries: for each of its fields, the values."""
    names = Entry._fields[PARTS[part]]
    malformed = InputError(f"the disclosure's {part} line is neither a digest nor a well-formed part")
    shown = [line for line in lines if line and line[0] == SHOWN]
    if len(shown) < len(lines) and len(shown) + len([*filter(_DIGEST.fullmatch, lines)]) < len(lines):
        raise malformed
    if not shown:
        return [[None] * len(lines)] * len(names)
    try:
        rows = list(map(orjson.loads, shown))
        salts, *columns = zip(*rows, strict=True)
        are_salts = set(map(len, salts)) == {32} and _SALTS.fullmatch("".join(salts))
    except (ValueError, TypeError):
        raise malformed from None
    if not are_salts or len(columns) != len(names):
        raise malformed
    for name, values in zip(names, columns, strict=True):
        if not _all_fit(name, values):
            raise InputError(f"the disclosure's {name} has the wrong type")
    # The log's own spelling is well formed, and far quicker to tell.
    if not all(map(eq, map(orjson.dumps, rows), shown)) and not all(map(_PART_LINE.fullmatch, shown)):
        raise malformed
    if len(shown) == len(lines):
        return columns
    blank, unused = [None] * len(names), zip(*columns, strict=True)
    return list(zip(*[next(unused) if line[0] == SHOWN else blank for line in lines], strict=True))


def _split(data: bytes) -> tuple[tuple[int, int], list[bytes]]:
    lines = data.split(b"\n", len(PARTS) + 1)
    place = _parse_header(lines.pop(0), "the disclosure")
    if not lines or lines.pop() or len(lines) not in (1, len(PARTS)):
        raise InputError("a disclosure has a header and then seven lines, or one, each ending in LF")
    if len(lines) == 1 and not _DIGEST.fullmatch(lines[0]):
        raise InputError("the disclosure's only line is not a commitment")
    if len(lines) > 1 and SHOWN not in data:
        raise InputError("a disclosure that shows no part must give the commitment alone")
    return place, lines


def parse_disclosures(texts: Iterable[bytes]) -> list[Disclosure]:
    """Part by part, which for many is several times as quick. An error does not say which text it is about."""
    split = list(map(_split, texts))
    opened = [lines for _, lines in split if len(lines) > 1]
    columns = chain.from_iterable(map(_parse_part, PARTS, zip(*opened, strict=True)))
    fields = zip(*columns, strict=True)
    return [
        Disclosure(_as_entry(place + next(fields)) if len(lines) > 1 else Entry(*place), lines)
        for place, lines in split
    ]


def parse_disclosure(data: bytes) -> Disclosure:
    return parse_disclosures([data])[0]
