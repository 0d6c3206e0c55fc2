"""The signing key: its files, and the MAC over a stored head that is keyed from it."""

import codecs
import hmac
from pathlib import Path

import base58
from cryptography.exceptions import InternalError, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from vlog.errors import InputError
from vlog.store.snapshot import Head
from vlog.tlog.note import Signer, VerifierKey

SEED_SIZE = 32
_MAX_KEY_FILE_BYTES = 64 << 10
_ED25519_MULTICODEC = b"\xed\x01"


def read_seed(path: Path) -> bytes:
    """The Ed25519 seed in navra's identity file (32 raw bytes), a PKCS#8 PEM file or an OpenSSH key."""
    with path.open("rb") as file:
        return parse_seed(file.read(_MAX_KEY_FILE_BYTES), path)


def parse_seed(data: bytes, path: Path) -> bytes:
    if len(data) == SEED_SIZE:
        return data
    data = data.removeprefix(codecs.BOM_UTF8)
    if b"PRIVATE KEY-----" not in data:
        raise InputError(
            f"{path} is not a private key: it has {len(data)} bytes where a raw seed has {SEED_SIZE}, "
            "and it is neither PKCS#8 PEM nor an OpenSSH private key"
        )
    load = serialization.load_ssh_private_key if b"OPENSSH" in data else serialization.load_pem_private_key
    try:
        key = load(data, None)
    except TypeError:
        raise InputError(f"{path} is protected by a passphrase; give a decrypted copy") from None
    except (ValueError, UnsupportedAlgorithm, InternalError):
        raise InputError(
            f"{path} is a damaged key file, or holds a kind of key that is not supported"
        ) from None
    if not isinstance(key, Ed25519PrivateKey):
        raise InputError(f"{path} holds a key that is not Ed25519")
    return key.private_bytes_raw()


def format_seed(seed: bytes) -> bytes:
    return Ed25519PrivateKey.from_private_bytes(seed).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def describe_key(vkey: VerifierKey) -> dict[str, str]:
    did = "did:key:z" + base58.b58encode(_ED25519_MULTICODEC + vkey.public_key).decode()
    return {"origin": vkey.name, "vkey": str(vkey), "did": did}


def pseudonym(key: bytes, on: str, value: str | None) -> str:
    return hmac.digest(key, f"{on}\n{value}".encode(), "sha256").hex()[:32]


def xor(key: bytes, mask: bytes) -> bytes:
    """An empty mask changes nothing."""
    return (int.from_bytes(key) ^ int.from_bytes(mask)).to_bytes(len(key))


def fingerprint_key(pseudonym_key: bytes, mask: bytes) -> bytes:
    """A successor logs the mask that gives it its predecessor's key."""
    return xor(hmac.digest(pseudonym_key, b"vlog/1 fingerprints", "sha256"), mask)


class LogKey(Signer):
    def __init__(self, origin: str, seed: bytes) -> None:
        super().__init__(origin, seed)
        self.seed = seed
        self._mac_key = hmac.digest(seed, b"vlog/1 head mac", "sha256")
        self._vkey_text = str(self.vkey)

    def make_head(self, size: int, root: bytes, last_event: int) -> Head:
        """A head that only this key's holder can make, yet which convinces nobody else.

        It can be stored before the commit is known to be durable; a signature cannot.
        """
        text = f"{self._vkey_text}\n{size}\n{root.hex()}\n{last_event}\n"
        return Head(
            self._vkey_text, size, root, last_event, hmac.digest(self._mac_key, text.encode(), "sha256")
        )

    def unmask(self, mask: bytes) -> bytes:
        """The key for pseudonyms. It outlives rotations: each logs the mask that suits the new key."""
        return xor(hmac.digest(self.seed, b"vlog/1 pseudonyms", "sha256"), mask)

    def made(self, head: Head) -> bool:
        expected = self.make_head(head.size, head.root, head.last_event)
        return hmac.compare_digest(head.mac, expected.mac) and head.vkey == expected.vkey
