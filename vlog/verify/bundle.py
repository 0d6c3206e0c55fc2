"""The bundle: an export that proves its rows, and that no matching row was left out. specs/bundle.md."""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, NamedTuple

from vlog.entry.disclosure import Disclosure, parse_disclosure
from vlog.entry.events import removal_in
from vlog.entry.fields import PARTS, in_order
from vlog.entry.ranges import Ranges
from vlog.errors import EvidenceError, InputError, LimitError
from vlog.tlog.checkpoint import Checkpoint, parse_checkpoint
from vlog.tlog.encoding import decode_base64, decode_decimal, decode_signed_text, encode_base64
from vlog.tlog.merkle import Frontier, check_consistency, check_inclusion, leaf_hash
from vlog.tlog.policy import Policy, Verdict
from vlog.tlog.proof import parse_hash_lines
from vlog.verify.bundle_filter import BundleFilter, parse_bundle_filter
from vlog.verify.rules import broken_rule

FAMILY = b"vlog-bundle/"
MAX_LINE_BYTES = 8 << 20
_RECORD = b"vlog/"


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

    def is_match(self, disclosure: Disclosure) -> bool:
        """Also counts the entry, and notes what it owes."""
        withheld, seq = disclosure.withheld(), disclosure.entry.seq
        if self.filter.refuted_by(disclosure.entry, withheld):
            return False
        unread = [part for part in self.filter.reads if part in withheld]
        for part in unread or [part for part in self._due if part in withheld]:
            self._owed[part].add(seq, seq)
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

    def take(self) -> bytes:
        line = self.next
        if len(line) > MAX_LINE_BYTES:
            raise LimitError(f"line {self._number:,} of the bundle is longer than 8 MiB")
        if line.endswith(b"\r\n"):
            decode_signed_text(line, "the bundle")
        if not line.endswith(b"\n"):
            raise EvidenceError(f"the bundle is cut short at line {self._number:,}")
        self.next = self._read_line(MAX_LINE_BYTES + 1)
        self._number += 1
        return line

    def words(self, keyword: str) -> list[str]:
        first, *words = decode_signed_text(self.take(), "the bundle")[:-1].split(" ")
        if first != keyword:
            raise InputError(f"line {self._number - 1:,} of the bundle should start with `{keyword}`")
        return words

    def disclosure(self) -> Disclosure:
        lines = [self.take(), self.take()]
        if self.next.startswith(b"[") or (len(self.next) == 65 and b" " not in self.next):
            lines += [self.take() for _ in range(len(PARTS) - 1)]
        try:
            return parse_disclosure(b"".join(lines))
        except InputError as error:
            raise InputError(f"before line {self._number:,} of the bundle: {error}") from None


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


def _walk(lines: _Lines, frontier: Frontier) -> Iterator[Disclosure]:
    last_hash, last_time = None, 0
    while lines.next.startswith(_RECORD):
        entry = (disclosure := lines.disclosure()).entry
        if entry.seq != frontier.size + 1:
            raise EvidenceError(f"the bundle leaves out seq {frontier.size + 1}")
        if rule := broken_rule(entry, disclosure.withheld(), last_hash, last_time):
            fault = "the log's clock goes back" if rule == "clock" else "the hash chain is broken"
            raise EvidenceError(f"{fault} at seq {entry.seq}")
        frontier.append(leaf_hash(disclosure.leaf().encode()))
        last_hash, last_time = entry.hash, entry.logged_at_ms
        yield disclosure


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
    for disclosure in _walk(lines, frontier):
        seq, time = disclosure.entry[:2]
        is_early = time < wanted.terms.get("logged_since", 0)
        is_late = time >= wanted.terms.get("logged_until", time + 1)
        early, late = early or is_early, late or is_late
        if not (is_early or is_late):
            inside[1:] = [(seq, time)]
        if judge.is_match(disclosure):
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
        check_inclusion(
            leaf_hash(event.leaf().encode()), event.entry.seq - 1, checkpoint.size, checkpoint.root, proof
        )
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
