"""The bundle: an export that proves its rows, and that no matching row was left out. specs/bundle.md."""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, NamedTuple

from vlog.entry.disclosure import Disclosure
from vlog.entry.events import removal_in
from vlog.entry.fields import MAX_INTEGER, PARTS, Entry, in_order
from vlog.entry.parsing import parse_disclosure, parse_disclosures
from vlog.entry.ranges import Ranges
from vlog.errors import EvidenceError, InputError, LimitError
from vlog.tlog.checkpoint import Checkpoint, parse_checkpoint
from vlog.tlog.encoding import decode_base64, decode_decimal, decode_signed_text, encode_base64
from vlog.tlog.merkle import Frontier, check_consistency, check_inclusion
from vlog.tlog.policy import Policy, Verdict
from vlog.tlog.proof import parse_hash_lines
from vlog.verify.bundle_filter import BundleFilter, parse_bundle_filter
from vlog.verify.rules import broken_rule

FAMILY = b"vlog-bundle/"
MAX_LINE_BYTES = 8 << 20
_CR = ord("\r")
_RECORD = b"vlog/"
_BYTES_AT_ONCE = 128 << 10


def hashes_line(start: str, hashes: Iterable[bytes]) -> bytes:
    return " ".join([start, *map(encode_base64, hashes)]).encode() + b"\n"


def bundle_start(
    wanted: BundleFilter, hide: Collection[str], checkpoint: Checkpoint, before: Frontier
) -> bytes:
    lines = [
        f"filter {wanted.text()}",
        " ".join(["hide", *in_order(hide)]),
        f"checkpoint {encode_base64(checkpoint.encode())}",
    ]
    return FAMILY + "\n".join(["1", *lines, ""]).encode() + hashes_line(f"after {before.size}", before.hashes)


class Judge:
    """Judges the entries of a range, for writer and verifier alike.

    A part that is needed but withheld is owed: a removal event must name it before the bundle ends.
    """

    def __init__(self, wanted: BundleFilter, hide: Collection[str]) -> None:
        self.filter = wanted
        self.matches = self.unjudged = 0
        self._due = [part for part in PARTS if part not in hide]
        self._owed = {part: Ranges() for part in PARTS}
        self._removed = {part: Ranges() for part in PARTS}

    def is_match(self, entry: Entry, withheld: Collection[str]) -> bool:
        """Also counts the entry, and notes what it owes."""
        if self.filter.refuted_by(entry, withheld):
            return False
        if not withheld:
            self.matches += 1
            return True
        unread = [part for part in self.filter.reads if part in withheld]
        for part in unread or [part for part in self._due if part in withheld]:
            self._owed[part].add(entry.seq, entry.seq)
        matches = not unread and len(withheld) < len(PARTS)
        self.matches += matches
        self.unjudged += not matches
        return matches

    def settle(self, disclosure: Disclosure) -> bool:
        """Returns whether this is a removal event that names something owed."""
        if disclosure.entry.details is None or not (removal := removal_in(disclosure.entry)):
            return False
        needed = False
        for part in removal.parts:
            for first, last in removal.ranges:
                if self._owed[part].overlaps(first, last):
                    self._removed[part].add(first, last)
                    needed = True
        return needed

    def first_unsettled(self) -> tuple[int, str] | None:
        found = ((self._owed[part].first_outside(self._removed[part]), part) for part in PARTS)
        return min(((seq, part) for seq, part in found if seq), default=None)


class Completeness(NamedTuple):
    """What a bundle proves."""

    filter: BundleFilter
    hidden: list[str]
    checkpoint: Checkpoint
    verdict: Verdict
    first_seq: int
    last_seq: int
    first_logged_at_ms: int | None
    last_logged_at_ms: int | None
    matches: int
    unjudged: int

    def to_json(self) -> dict[str, Any]:
        result = self._asdict()
        chosen, checkpoint, verdict = (result.pop(name) for name in ("filter", "checkpoint", "verdict"))
        signed = {"origin": checkpoint.origin, "tree_size": checkpoint.size}
        return {**signed, "witnesses": list(verdict.cosigned), "filter": chosen.terms, **result}


class _Lines:
    def __init__(self, read_line: Callable[[int], bytes], first: bytes) -> None:
        self._read_line = read_line
        self._number = 1
        self.next = first

    def take(self, count: int = 1) -> bytes:
        lines = [self.next]
        for _ in range(count):
            lines.append(self._read_line(MAX_LINE_BYTES + 1))
        self.next = lines.pop()
        taken = b"".join(lines)
        if len(taken) > MAX_LINE_BYTES or not self.next or taken[-1:] != b"\n" or _CR in taken:
            for number, line in enumerate(lines, self._number):
                if len(line) > MAX_LINE_BYTES:
                    raise LimitError(f"line {number:,} of the bundle is longer than 8 MiB")
                if line.endswith(b"\r\n"):
                    decode_signed_text(line, "the bundle")
                if not line.endswith(b"\n"):
                    cause = ", or its LF line ends were changed to CR" * (_CR in line)
                    raise EvidenceError(f"the bundle is cut short at line {number:,}{cause}")
        self._number += count
        return taken

    def words(self, keyword: str) -> list[str]:
        first, *words = decode_signed_text(self.take(), "the bundle")[:-1].split(" ")
        if first != keyword:
            raise InputError(f"line {self._number - 1:,} of the bundle should start with `{keyword}`")
        return words

    def _take_record(self) -> bytes:
        text = self.take(2)
        if self.next.startswith(b"[") or (len(self.next) == 65 and b" " not in self.next):
            text += self.take(len(PARTS) - 1)
        return text

    def disclosure(self) -> Disclosure:
        return _parse_record(self._take_record(), self._number)

    def records(self) -> Iterator[Disclosure]:
        """Many are read and parsed at once, but a fault is raised only after the records before it."""
        while self.next.startswith(_RECORD):
            texts, ends, room = [], [], _BYTES_AT_ONCE
            try:
                while room > 0 and self.next.startswith(_RECORD):
                    texts.append(text := self._take_record())
                    ends.append(self._number)
                    room -= len(text)
            finally:
                try:
                    parsed: Iterable[Disclosure] = parse_disclosures(texts)
                except InputError:
                    parsed = map(_parse_record, texts, ends)
                yield from parsed


def _parse_record(text: bytes, next_line: int) -> Disclosure:
    try:
        return parse_disclosure(text)
    except InputError as error:
        raise InputError(f"before line {next_line:,} of the bundle: {error}") from None


def _parse_start(lines: _Lines) -> tuple[BundleFilter, list[str], Checkpoint, Frontier]:
    if not lines.next:
        raise InputError("the bundle is empty")
    version = decode_signed_text(lines.take(), "the bundle")[:-1]
    if version != FAMILY.decode() + "1":
        raise InputError(
            f"the bundle has format {version[:30]}; this vlog reads {FAMILY.decode()}1. Upgrade vlog"
        )
    wanted = parse_bundle_filter(" ".join(lines.words("filter")))
    hidden = lines.words("hide")
    if in_order(hidden) != hidden or len(hidden) == len(PARTS):
        raise InputError("the bundle's hide line is malformed")
    checkpoint = parse_checkpoint(
        decode_base64(" ".join(lines.words("checkpoint")), "the bundle's checkpoint")
    )
    size, *hashes = lines.words("after") or [""]
    before = Frontier(decode_decimal(size, "the bundle's start"), parse_hash_lines(hashes))
    if len(before.hashes) != before.size.bit_count():
        raise EvidenceError("the bundle has the wrong number of hashes for the entries before its range")
    return wanted, hidden, checkpoint, before


def _walk(lines: _Lines, frontier: Frontier) -> Iterator[tuple[Disclosure, list[str]]]:
    """Each record, with what it withholds."""
    last_hash, last_time = None, 0
    for disclosure in lines.records():
        entry, withheld = disclosure.entry, disclosure.withheld()
        if entry.seq != frontier.size + 1:
            raise EvidenceError(f"the bundle leaves out seq {frontier.size + 1}")
        if rule := broken_rule(entry, withheld, last_hash, last_time):
            fault = "the log's clock goes back" if rule == "clock" else "the hash chain is broken"
            raise EvidenceError(f"{fault} at seq {entry.seq}")
        frontier.append(disclosure.leaf_hash())
        last_hash, last_time = entry.hash, entry.logged_at_ms
        yield disclosure, withheld


def check_bundle(
    first_line: bytes,
    read_line: Callable[[int], bytes],
    policy: Policy,
    on_match: Callable[[Disclosure], object],
) -> Completeness:
    """Verify in bounded memory. What `on_match` was given counts only if this returns."""
    lines = _Lines(read_line, first_line)
    wanted, hidden, checkpoint, frontier = _parse_start(lines)
    verdict = policy.check(checkpoint)
    judge, start = Judge(wanted, hidden), frontier.size
    # The seq and time of the first and last entry within the logged times.
    inside: list[tuple[int, int]] = []
    early = late = False
    since, until = wanted.terms.get("logged_since", 0), wanted.terms.get("logged_until", MAX_INTEGER + 1)
    for disclosure, withheld in _walk(lines, frontier):
        seq, time = disclosure.entry[:2]
        is_early, is_late = time < since, time >= until
        early, late = early or is_early, late or is_late
        if not (is_early or is_late):
            inside[1:] = [(seq, time)]
        if judge.is_match(disclosure.entry, withheld):
            on_match(disclosure)
        judge.settle(disclosure)
    proof = parse_hash_lines(lines.words("consistency"))
    if (start and not early) or (frontier.size < checkpoint.size and not late):
        raise EvidenceError(
            f"the bundle covers only seq {start + 1} to {frontier.size}, less than its filter asks for"
        )
    try:
        check_consistency(frontier.size, frontier.root(), checkpoint.size, checkpoint.root, proof)
    except EvidenceError:
        raise EvidenceError("the bundle's entries do not hash to its signed head: one was altered") from None
    while lines.next.startswith(b"removal"):
        proof, event = parse_hash_lines(lines.words("removal")), lines.disclosure()
        check_inclusion(event.leaf_hash(), event.entry.seq - 1, checkpoint.size, checkpoint.root, proof)
        judge.settle(event)
    if lines.words("end") or lines.next:
        raise InputError("the bundle goes on after its end")
    if owed := judge.first_unsettled():
        raise EvidenceError(
            f"the bundle withholds the {owed[1]} part of seq {owed[0]}, and no removal event accounts for that"
        )
    (first, first_time), (last, last_time) = (inside[0], inside[-1]) if inside else ((0, None), (0, None))
    return Completeness(
        wanted, hidden, checkpoint, verdict, first, last, first_time, last_time, judge.matches, judge.unjudged
    )
