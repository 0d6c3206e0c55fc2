"""Commitments of many whole entries at once. By column, Python's own loops are few."""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from typing import Any

import orjson

from vlog.entry.disclosure import derive_salts
from vlog.entry.fields import PARTS

_fresh_sha256 = sha256().copy
Columns = Sequence[Sequence[Any]]
"""For each field, in the order of an entry, its value in each entry."""


def part_lines(columns: Columns, seeds: Iterable[bytes]) -> list[Iterator[bytes]]:
    """For each part, its line in each entry. Reading one raises TypeError at a value that JSON lacks."""
    salts = derive_salts(*seeds)
    return [
        map(orjson.dumps, zip(salts[place :: len(PARTS)], *columns[part], strict=True))
        for place, part in enumerate(PARTS.values())
    ]


def digests_of(lines: Iterable[bytes | bytearray]) -> list[bytes]:
    """To copy a hash's state is quicker than to start one."""
    digests = []
    for line in lines:
        (state := _fresh_sha256()).update(line)
        digests.append(state.digest())
    return digests


def commitments_of(digests: Iterable[Sequence[bytes]]) -> list[bytes]:
    """From each part's digests."""
    return digests_of(map(b"".join, zip(*digests, strict=True)))
