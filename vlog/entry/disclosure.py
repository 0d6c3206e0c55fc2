"""The leaf, which commits to an entry, and the disclosure, which opens it in whole or in part."""

import re
from collections.abc import Collection, Sequence
from hashlib import sha256, shake_256
from operator import itemgetter
from typing import Any, NamedTuple

import orjson

from vlog.entry.fields import (
    CHAIN,
    MAX_INTEGER,
    PARTS,
    Entry,
    fits_field,
    without,
)
from vlog.errors import EvidenceError, InputError

SEED_SIZE = 16
_NUMBER = rb"(0|[1-9][0-9]{0,15})"
_HEADER = re.compile(rb"vlog/1 %b %b" % (_NUMBER, _NUMBER))
_VERSION = re.compile(rb"vlog/([1-9][0-9]{0,8}) ")
_DIGEST = re.compile(rb"[0-9a-f]{64}")
_SALT = re.compile(r"[0-9a-f]{32}")
_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_PART_LINE = re.compile(rb"\[%b(?:,(?:null|%b|%b)){1,10}\]" % (_STRING, _NUMBER, _STRING))
_SALT_SLICES = [slice(32 * number, 32 * number + 32) for number in range(len(PARTS))]
_cut_salts = itemgetter(*_SALT_SLICES)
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


def derive_salts(seed: bytes) -> list[str]:
    """One salt a part. They are outputs of an XOF, so one tells nothing of another."""
    stream = shake_256(seed).hexdigest(16 * len(PARTS))
    return [stream[place] for place in _SALT_SLICES]


PartDigests = tuple[bytes, str]
"""The digests of the first six parts, and the salt of the seventh."""


def open_commitment(entry: Entry, seed: bytes) -> PartDigests:
    """Hash all parts but `chain`, which is known only under the write lock. It is quicker than `disclose`."""
    salts, dumps = shake_256(seed).hexdigest(16 * len(PARTS)), orjson.dumps
    fields, digests = entry + _cut_salts(salts), b""
    for line in _LINES:
        digests += sha256(dumps(line(fields))).digest()
    return digests, fields[-1]


def rehash_part(digests: PartDigests, fields: Sequence[object], seed: bytes, part: str) -> PartDigests:
    """After the log has set one of this part's fields."""
    at = list(PARTS).index(part)
    salt = shake_256(seed).hexdigest(16 * (at + 1))[_SALT_SLICES[at]]
    digest = sha256(orjson.dumps((salt, *fields[PARTS[part]]))).digest()
    return digests[0][: 32 * at] + digest + digests[0][32 * (at + 1) :], digests[1]


def close_commitment(digests: PartDigests, fields: Sequence[object]) -> bytes:
    """Finish the commitment with the `chain` part of an entry's fields."""
    return sha256(digests[0] + sha256(orjson.dumps((digests[1], *fields[CHAIN]))).digest()).digest()


def _digest(line: bytes) -> bytes:
    return sha256(line).digest() if line[0] == 0x5B else bytes.fromhex(line.decode())


class Disclosure(NamedTuple):
    entry: Entry
    lines: Sequence[bytes]
    """Seven, each a part line or its digest in hex; or one, the commitment in hex."""

    def leaf(self) -> Leaf:
        digests = b"".join(map(_digest, self.lines))
        commitment = sha256(digests).digest() if len(self.lines) > 1 else digests
        return Leaf(self.entry.seq, self.entry.logged_at_ms, commitment)

    def withheld(self) -> list[str]:
        if len(self.lines) == 1:
            return list(PARTS)
        return [part for part, line in zip(PARTS, self.lines, strict=True) if line[0] != 0x5B]

    def hide(self, parts: Collection[str]) -> "Disclosure":
        hidden = {*parts, *self.withheld()}
        if len(hidden) == len(PARTS):
            return bare(self.leaf())
        lines = [
            _digest(line).hex().encode() if part in hidden else line
            for part, line in zip(PARTS, self.lines, strict=True)
        ]
        return Disclosure(without(self.entry, hidden), lines)

    def encode(self) -> bytes:
        header = f"vlog/1 {self.entry.seq} {self.entry.logged_at_ms}".encode()
        return b"\n".join([header, *self.lines, b""])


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


def _parse_header(line: bytes, what: str) -> tuple[int, int]:
    if (match := _HEADER.fullmatch(line)) and 1 <= int(match[1]) <= MAX_INTEGER >= int(match[2]):
        return int(match[1]), int(match[2])
    if (version := _VERSION.match(line)) and version[1] != b"1":
        raise InputError(f"{what} has format vlog/{int(version[1])}; this vlog reads vlog/1. Upgrade vlog")
    raise InputError(f"{what} does not start with `vlog/1 SEQ LOGGED_AT_MS`")


def parse_leaf(data: bytes) -> Leaf:
    header, _, commitment = data.rpartition(b" ")
    seq, logged_at_ms = _parse_header(header, "the leaf")
    if commitment[-1:] != b"\n" or not _DIGEST.fullmatch(commitment[:-1]):
        raise InputError("the leaf does not end with a commitment and a line end")
    return Leaf(seq, logged_at_ms, _digest(commitment[:-1]))


def _parse_part(part: str, line: bytes) -> list[Any]:
    names = Entry._fields[PARTS[part]]
    if _DIGEST.fullmatch(line):
        return [None] * len(names)
    malformed = InputError(f"the disclosure's {part} line is neither a digest nor a well-formed part")
    if not _PART_LINE.fullmatch(line):
        raise malformed
    try:
        salt, *values = orjson.loads(line)
    except ValueError:
        raise malformed from None
    if not _SALT.fullmatch(salt) or len(values) != len(names):
        raise malformed
    for name, value in zip(names, values, strict=True):
        if not fits_field(name, value):
            raise InputError(f"the disclosure's {name} has the wrong type")
    return list(values)


def parse_disclosure(data: bytes) -> Disclosure:
    """Read a disclosure strictly. Its lines are kept as they stand, and are never encoded again."""
    header, *lines = data.split(b"\n", len(PARTS) + 1)
    seq, logged_at_ms = _parse_header(header, "the disclosure")
    if not lines or lines.pop() or len(lines) not in (1, len(PARTS)):
        raise InputError("a disclosure has a header and then seven lines, or one, each ending in LF")
    if len(lines) == 1:
        if not _DIGEST.fullmatch(lines[0]):
            raise InputError("the disclosure's only line is not a commitment")
        return Disclosure(Entry(seq, logged_at_ms), lines)
    values = [value for part, line in zip(PARTS, lines, strict=True) for value in _parse_part(part, line)]
    disclosure = Disclosure(Entry(seq, logged_at_ms, *values), lines)
    if len(disclosure.withheld()) == len(PARTS):
        raise InputError("a disclosure that shows no part must give the commitment alone")
    return disclosure
