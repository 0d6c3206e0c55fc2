"""A witness's key, which makes C2SP cosignatures."""

from cryptography.exceptions import InternalError, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.mldsa import MLDSA44PrivateKey

from vlog.errors import UnavailableError
from vlog.tlog.checkpoint import Checkpoint
from vlog.tlog.cosignature import cosigned_message
from vlog.tlog.note import ED25519_COSIGNATURE, ML_DSA_44_COSIGNATURE, Signature, VerifierKey

ALGORITHMS = ("ed25519", "ml-dsa-44")


def generate_key(algorithm: str) -> bytes:
    key = Ed25519PrivateKey.generate() if algorithm == "ed25519" else MLDSA44PrivateKey.generate()
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


class WitnessKey:
    def __init__(self, name: str, pem: bytes) -> None:
        try:
            key = serialization.load_pem_private_key(pem, None)
        except (ValueError, TypeError, UnsupportedAlgorithm, InternalError):
            key = None
        if not isinstance(key, Ed25519PrivateKey | MLDSA44PrivateKey):
            raise UnavailableError("the witness's key file is not an Ed25519 or ML-DSA-44 key in PKCS#8 PEM")
        self._key = key
        algorithm = ED25519_COSIGNATURE if isinstance(key, Ed25519PrivateKey) else ML_DSA_44_COSIGNATURE
        self.vkey = VerifierKey(name, algorithm, key.public_key().public_bytes_raw())

    def cosign(self, checkpoint: Checkpoint, timestamp: int) -> Signature:
        signature = self._key.sign(cosigned_message(self.vkey, checkpoint, timestamp))
        return Signature(self.vkey.name, self.vkey.key_id, timestamp.to_bytes(8) + signature)
