"""A succession: a note in which a log's key names the key that takes over from it. Both sign it."""

from collections.abc import Iterable
from typing import NamedTuple

from vlog.errors import EvidenceError, InputError
from vlog.tlog.note import ED25519, Note, VerifierKey, parse_note, parse_vkey

# The second line is not a number, so no verifier can take this note for a checkpoint.
SUCCESSION_HEADER = "vlog-succession/1"


class Succession(NamedTuple):
    old: VerifierKey
    new: VerifierKey
    note: Note


def open_succession(data: bytes) -> Succession:
    """Read a succession and check both signatures. Whether its old key is trusted is the caller's matter."""
    note = parse_note(data, "the succession")
    match [line.split(" ") for line in note.text.split("\n")]:
        case [[header], ["old", old], ["new", new], [""]] if header == SUCCESSION_HEADER:
            succession = Succession(parse_vkey(old), parse_vkey(new), note)
        case _:
            raise InputError(f"not a {SUCCESSION_HEADER} note; a later version needs a newer vlog")
    for key in (succession.old, succession.new):
        if key.algorithm != ED25519:
            raise InputError(f"{key.label} can sign only checkpoints; a succession needs plain Ed25519 keys")
        signatures = note.signatures_by(key)
        if not any(key.verifies_ed25519(note.text.encode(), found.value) for found in signatures):
            raise EvidenceError(f"the succession is not signed by {key.label}")
    if succession.old.name != succession.new.name:
        raise InputError("a succession cannot change the log's origin")
    return succession


def successors(key: VerifierKey, successions: Iterable[Succession]) -> list[VerifierKey]:
    """The keys that followed this one, in order."""
    following: dict[VerifierKey, set[VerifierKey]] = {}
    for old, new, _ in successions:
        following.setdefault(old, set()).add(new)
    line = []
    while named := following.pop(key, None):
        if len(named) > 1:
            raise EvidenceError(f"{key.label} has named two different successors")
        line.append(key := named.pop())
    return line
