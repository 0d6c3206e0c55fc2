"""Reading and writing an Ed25519 seed."""

import codecs
from pathlib import Path

from cryptography.exceptions import InternalError, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from vlog.errors import InputError

KEY_SIZE = 32
_MAX_KEY_FILE_BYTES = 64 << 10


def read_seed(path: Path) -> bytes:
    """The Ed25519 seed in navra's identity file (32 raw bytes), a PKCS#8 PEM file or an OpenSSH key."""
    with path.open("rb") as file:
        return parse_seed(file.read(_MAX_KEY_FILE_BYTES), path)


def parse_seed(data: bytes, path: Path) -> bytes:
    if len(data) == KEY_SIZE:
        return data
    data = data.removeprefix(codecs.BOM_UTF8)
    if b"PRIVATE KEY-----" not in data:
        raise InputError(
            f"{path} is not a private key: it has {len(data)} bytes where a raw seed has {KEY_SIZE}, "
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
