"""Evidence that a successor logged a removal from a sealed log. specs/evidence.md."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from vlog.entry.events import SEALED_REMOVE, Removal, read_removal
from vlog.entry.fields import LOG_EVENT, MAX_INTEGER
from vlog.entry.parsing import parse_disclosure
from vlog.errors import EvidenceError, InputError, TrustError, UnavailableError
from vlog.tlog.note import VerifierKey, parse_note
from vlog.tlog.policy import parse_log_vkey, trusting
from vlog.tlog.proof import parse_proof
from vlog.tlog.succession import open_succession
from vlog.verify.proof import check_proof

SEAL_HEADER = "vlog-seal/1"
_FAMILY = "vlog-sealed-removal/"


def _named_by(handover: str, trusted: Sequence[VerifierKey]) -> VerifierKey | None:
    """The key that a seal or a succession names, if a trusted one signed it."""
    note = parse_note(handover.encode(), "the seal")
    match [line.split(" ") for line in note.text.split("\n")]:
        case [[header], ["successor", named], [""]] if header == SEAL_HEADER:
            signed = (
                key.verifies_ed25519(note.text.encode(), found.value)
                for key in trusted
                for found in note.signatures_by(key)
            )
            return parse_log_vkey(named) if any(signed) else None
    succession = open_succession(handover.encode())
    return succession.new if succession.old in trusted else None


class SealedRemoval(NamedTuple):
    handovers: list[str]
    """The seals and successions, in order, that lead from the sealed log's key to the one that signed."""
    proof: str
    """Of the successor's event."""

    def encode(self) -> bytes:
        return json.dumps({"format": f"{_FAMILY}1", **self._asdict()}).encode()

    def unchecked(self) -> Removal:
        return read_removal(
            parse_disclosure(parse_proof(self.proof.encode()).extra or b"").entry, MAX_INTEGER
        )

    def check(self, origin: str, keys: Sequence[VerifierKey]) -> tuple[Removal, str]:
        """What was removed from the log of this origin, and the origin of the successor that says so."""
        trusted = list(keys)
        for handover in self.handovers:
            trusted += filter(None, [_named_by(handover, trusted)])
        try:
            disclosure, checkpoint, *_ = check_proof(self.proof.encode(), trusting(trusted))
        except TrustError:
            successor = parse_proof(self.proof.encode()).checkpoint.origin
            raise TrustError(
                f"content was removed on the word of {successor}, which no trusted key names as this log's "
                "successor. If it is, give its vkey with --vkey too"
            ) from None
        event = disclosure.entry
        removal = read_removal(event, MAX_INTEGER)
        if (event.kind, event.tool_name, removal.details.get("origin")) != (LOG_EVENT, SEALED_REMOVE, origin):
            raise EvidenceError(f"seq {event.seq} of {checkpoint.origin} logs no removal from this log")
        return removal, checkpoint.origin


def parse_sealed_removal(data: bytes) -> SealedRemoval:
    with suppress(ValueError, RecursionError):
        match json.loads(data):
            case {"format": str(form)} if form.startswith(_FAMILY) and form != f"{_FAMILY}1":
                raise UnavailableError(f"a successor's removal has format {form[:30]}. Upgrade vlog")
            case {"format": str(), "handovers": list(notes), "proof": str(proof)}:
                if all(type(note) is str for note in notes) and "".join([proof, *notes]).encode():
                    return SealedRemoval(notes, proof)
    raise InputError("the evidence of a successor's removal is malformed")
