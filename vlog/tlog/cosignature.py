"""C2SP tlog-cosignature: a timestamped signature on a checkpoint.

Witnesses make them in Ed25519 or ML-DSA-44. Other logs may sign their own checkpoints with the latter.
"""

from typing import TYPE_CHECKING

from vlog.errors import EvidenceError
from vlog.tlog.note import ED25519_COSIGNATURE, VerifierKey

if TYPE_CHECKING:
    from vlog.tlog.checkpoint import Checkpoint


def cosigned_message(key: VerifierKey, checkpoint: "Checkpoint", timestamp: int) -> bytes:
    if key.algorithm == ED25519_COSIGNATURE:
        return f"cosignature/v1\ntime {timestamp}\n{checkpoint.note.text}".encode()
    name, origin = key.name.encode(), checkpoint.origin.encode()
    if max(len(name), len(origin)) > 255:
        raise EvidenceError("ML-DSA-44 cannot cosign for a name or an origin longer than 255 bytes")
    subtree = bytes(8) + checkpoint.size.to_bytes(8) + checkpoint.root
    signer = bytes([len(name)]) + name + timestamp.to_bytes(8)
    return b"subtree/v1\n\0" + signer + bytes([len(origin)]) + origin + subtree


def _verifies(key: VerifierKey, message: bytes, signature: bytes) -> bool:
    if key.algorithm == ED25519_COSIGNATURE:
        return key.verifies_ed25519(message, signature)
    # Imported late: it would be most of the time that verifying an ordinary proof takes.
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.mldsa import MLDSA44PublicKey

    try:
        MLDSA44PublicKey.from_public_bytes(key.public_key).verify(signature, message)
    except InvalidSignature:
        return False
    return True


def cosigned_at(checkpoint: "Checkpoint", key: VerifierKey) -> int | None:
    """When this key signed, in POSIX seconds (0 if it does not say), or None if it has not."""
    times = []
    for found in checkpoint.note.signatures_by(key):
        timestamp, signature = int.from_bytes(found.value[:8]), found.value[8:]
        if timestamp >> 63 or not _verifies(key, cosigned_message(key, checkpoint, timestamp), signature):
            raise EvidenceError(f"the cosignature by {key.label} does not match the checkpoint")
        times.append(timestamp)
    return max(times, default=None)
