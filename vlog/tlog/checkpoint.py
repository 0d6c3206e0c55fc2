"""C2SP tlog-checkpoint: a tree head in a signed note."""

from collections.abc import Sequence
from typing import NamedTuple

from vlog.errors import EvidenceError, InputError, TrustError
from vlog.tlog.encoding import decode_decimal, decode_hash, encode_base64
from vlog.tlog.note import ED25519, Note, Signer, VerifierKey, parse_note


class Checkpoint(NamedTuple):
    origin: str
    size: int
    root: bytes
    note: Note

    def encode(self) -> bytes:
        return self.note.encode()


def sign_checkpoint(size: int, root: bytes, signers: Sequence[Signer]) -> Checkpoint:
    origin = signers[0].vkey.name
    text = f"{origin}\n{size}\n{encode_base64(root)}\n"
    return Checkpoint(origin, size, root, Note(text, tuple(signer.sign(text) for signer in signers)))


def parse_checkpoint(data: bytes) -> Checkpoint:
    """Read a checkpoint, verifying nothing. Other logs' extension lines stay in its note."""
    note = parse_note(data, "the checkpoint")
    lines = note.text[:-1].split("\n")
    if len(lines) < 3 or not all(lines):
        raise InputError("a checkpoint starts with three non-empty lines: origin, size and root hash")
    size = decode_decimal(lines[1], "the checkpoint's size")
    return Checkpoint(lines[0], size, decode_hash(lines[2], "the checkpoint's root hash"), note)


def check_signed(checkpoint: Checkpoint, keys: Sequence[VerifierKey]) -> list[VerifierKey]:
    """Return those of the log keys that signed it, at least one. A key signs only for its own name."""
    candidates = [key for key in keys if key.name == checkpoint.origin and key.algorithm == ED25519]
    if not candidates:
        names = ", ".join(sorted({key.name for key in keys}))
        raise TrustError(f"the checkpoint's origin is {checkpoint.origin}, but the key given is for {names}")
    signed = []
    for key in candidates:
        signatures = checkpoint.note.signatures_by(key)
        if not all(key.verifies_ed25519(checkpoint.note.text.encode(), found.value) for found in signatures):
            raise EvidenceError(f"the signature by {key.label} does not match the checkpoint")
        if signatures:
            signed.append(key)
    if not signed:
        problem = f"the checkpoint has no signature by {' or '.join(key.label for key in candidates)}"
        raise TrustError(". ".join(filter(None, [problem, other_key_notice(checkpoint, keys)])))
    return signed


def other_key_notice(checkpoint: Checkpoint, keys: Sequence[VerifierKey]) -> str | None:
    """Advice, if the log's last signature is by an unknown key. A successor signs last; so could anyone."""
    claimed = [found.key_id for found in checkpoint.note.signatures if found.name == checkpoint.origin]
    if not claimed or claimed[-1] in [key.key_id for key in keys]:
        return None
    return (
        f"Another key of that name, with ID {claimed[-1].hex()}, has signed it. If the log has rotated "
        "its key, `vlog key follow --vkey VKEY --url URL` checks the succession and prints the new one"
    )
