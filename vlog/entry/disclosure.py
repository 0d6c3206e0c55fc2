"""The leaf, which commits to an entry, and the disclosure, which opens it in whole or in part."""

from binascii import hexlify, unhexlify
from collections.abc import Collection, Sequence
from hashlib import sha256, shake_256
from operator import itemgetter
from typing import NamedTuple

import orjson

from vlog.entry.fields import (
    CHAIN,
    PARTS,
    Entry,
    without,
)
from vlog.errors import EvidenceError
from vlog.tlog.merkle import leaf_hash

SEED_SIZE = 16
HEADER = b"vlog/1 %d %d"
SHOWN = ord("[")
"""The first byte of a part line, and of no digest."""
_SALT_BYTES = 16
_PLACES = range(len(Entry._fields))
_LINES = [itemgetter(len(_PLACES) + at, *_PLACES[part]) for at, part in enumerate(PARTS.values())][:-1]
"""For each part but `chain`, its salt and its fields, out of an entry that is followed by its salts."""


class Leaf(NamedTuple):
    seq: int
    logged_at_ms: int
    commitment: bytes

    def encode(self) -> bytes:
        return encode_leaf(*self)


def encode_leaf(seq: int, logged_at_ms: int, commitment: bytes) -> bytes:
    return f"vlog/1 {seq} {logged_at_ms} {commitment.hex()}\n".encode()


def derive_salts(*seeds: bytes) -> list[str]:
    """For each seed, one salt a part. They are outputs of an XOF, so one tells nothing of another."""
    stream = b"".join([shake_256(seed).digest(_SALT_BYTES * len(PARTS)) for seed in seeds])
    return stream.hex(" ", _SALT_BYTES).split(" ")


PartDigests = tuple[bytes, str]
"""The digests of the first six parts, and the salt of the seventh."""


def open_commitment(entry: Entry, seed: bytes) -> PartDigests:
    """Hash all parts but `chain`, which is known only under the write lock. It is quicker than `disclose`."""
    fields = (*entry, *(salts := derive_salts(seed)))
    return b"".join([sha256(orjson.dumps(line(fields))).digest() for line in _LINES]), salts[-1]


def rehash_part(digests: PartDigests, fields: Sequence[object], seed: bytes, part: str) -> PartDigests:
    """After the log has set one of this part's fields."""
    at = list(PARTS).index(part)
    salt = derive_salts(seed)[at]
    digest = sha256(orjson.dumps((salt, *fields[PARTS[part]]))).digest()
    return digests[0][: 32 * at] + digest + digests[0][32 * (at + 1) :], digests[1]


def close_commitment(digests: PartDigests, fields: Sequence[object]) -> bytes:
    """Finish the commitment with the `chain` part of an entry's fields."""
    return sha256(digests[0] + sha256(orjson.dumps((digests[1], *fields[CHAIN]))).digest()).digest()


def _digests(lines: Sequence[bytes]) -> list[bytes]:
    return [sha256(line).digest() if line[0] == SHOWN else unhexlify(line) for line in lines]


class Disclosure(NamedTuple):
    entry: Entry
    lines: Sequence[bytes]
    """Seven, each a part line or its digest in hex; or one, the commitment in hex."""

    def _commitment(self) -> bytes:
        digests = b"".join(_digests(self.lines))
        return sha256(digests).digest() if len(self.lines) > 1 else digests

    def leaf(self) -> Leaf:
        return Leaf(self.entry.seq, self.entry.logged_at_ms, self._commitment())

    def leaf_hash(self) -> bytes:
        return leaf_hash(encode_leaf(self.entry.seq, self.entry.logged_at_ms, self._commitment()))

    def withheld(self) -> list[str]:
        if len(self.lines) == 1:
            return list(PARTS)
        return [part for part, line in zip(PARTS, self.lines, strict=True) if line[0] != SHOWN]

    def hide(self, parts: Collection[str]) -> "Disclosure":
        hidden = {*parts, *self.withheld()}
        if len(hidden) == len(PARTS):
            return bare(self.leaf())
        lines = [
            hexlify(digest) if part in hidden else line
            for part, line, digest in zip(PARTS, self.lines, _digests(self.lines), strict=True)
        ]
        return Disclosure(without(self.entry, hidden), lines)

    def encode(self) -> bytes:
        return b"\n".join([HEADER % self.entry[:2], *self.lines, b""])


def bare(leaf: Leaf) -> Disclosure:
    """What is left of an expired entry."""
    return Disclosure(without(Entry(leaf.seq, leaf.logged_at_ms), PARTS), [leaf.commitment.hex().encode()])


def disclose(entry: Entry, salts: Sequence[str]) -> Disclosure:
    """The whole entry. For strings, integers and null, orjson writes exactly RFC 8785."""
    values: tuple[object, ...] = entry
    try:
        lines = [
            orjson.dumps((salt, *values[part])) for salt, part in zip(salts, PARTS.values(), strict=True)
        ]
    except TypeError:
        raise EvidenceError(f"seq {entry.seq} holds a value of the wrong type") from None
    return Disclosure(entry, lines)
