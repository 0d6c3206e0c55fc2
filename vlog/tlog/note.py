"""C2SP signed-note: notes, verifier keys and Ed25519 signatures."""

import re
from collections.abc import Iterable
from hashlib import sha256
from typing import NamedTuple

from nacl.exceptions import CryptoError
from nacl.signing import VerifyKey

from vlog.errors import InputError, LimitError
from vlog.tlog.encoding import decode_base64, decode_signed_text, encode_base64

ED25519 = 0x01
ED25519_COSIGNATURE = 0x04
ML_DSA_44_COSIGNATURE = 0x06
LOG_ALGORITHMS = (ED25519, ML_DSA_44_COSIGNATURE)
MAX_NOTE_BYTES = 1 << 20
MAX_SIGNATURES = 100

_KEY_SIZES = {ED25519: 32, ED25519_COSIGNATURE: 32, ML_DSA_44_COSIGNATURE: 1312}
_KEY_NAME = re.compile(r"[^\s+\x00-\x1f\ud800-\udfff]+")
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f]")


def check_key_name(name: str, what: str) -> str:
    if not _KEY_NAME.fullmatch(name):
        raise InputError(f"{what} must not be empty, and must have no space, '+' or control character")
    return name


class Signature(NamedTuple):
    name: str
    key_id: bytes
    value: bytes

    def line(self) -> str:
        return f"\N{EM DASH} {self.name} {encode_base64(self.key_id + self.value)}\n"


class VerifierKey(NamedTuple):
    name: str
    algorithm: int
    public_key: bytes

    @property
    def key_id(self) -> bytes:
        return sha256(self.name.encode() + b"\n" + bytes([self.algorithm]) + self.public_key).digest()[:4]

    @property
    def label(self) -> str:
        return f"{self.name}+{self.key_id.hex()}"

    def __str__(self) -> str:
        return f"{self.label}+{encode_base64(bytes([self.algorithm]) + self.public_key)}"

    def verifies_ed25519(self, message: bytes, signature: bytes) -> bool:
        try:
            VerifyKey(self.public_key).verify(message, signature)
        except CryptoError:
            return False
        return True


def parse_vkey(text: str) -> VerifierKey:
    fields = text.strip().split("+", 2)
    if len(fields) != 3:
        raise InputError("a vkey has the form NAME+KEYID+BASE64, as `vlog key` prints it")
    material = decode_base64(fields[2], "the vkey's public key")
    if not material or material[0] not in _KEY_SIZES:
        raise InputError("the vkey's signature type is not Ed25519 or ML-DSA-44")
    key = VerifierKey(check_key_name(fields[0], "the vkey's name"), material[0], material[1:])
    if len(key.public_key) != _KEY_SIZES[key.algorithm]:
        raise InputError("the vkey's public key has the wrong length")
    if key.key_id.hex() != fields[1].lower():
        raise InputError("the vkey's key ID does not match its name and public key; was it mistyped?")
    return key


class Note(NamedTuple):
    text: str
    signatures: tuple[Signature, ...]

    def encode(self) -> bytes:
        return f"{self.text}\n{''.join(signature.line() for signature in self.signatures)}".encode()

    def signatures_by(self, key: VerifierKey) -> list[Signature]:
        """The signatures that claim to be this key's. None has been verified."""
        key_id = key.key_id
        return [found for found in self.signatures if found.name == key.name and found.key_id == key_id]


def parse_signatures(lines: Iterable[str]) -> tuple[Signature, ...]:
    signatures: list[Signature] = []
    for line in lines:
        if len(signatures) == MAX_SIGNATURES:
            raise LimitError(f"the note has more than {MAX_SIGNATURES} signatures")
        fields = line.split(" ")
        if len(fields) != 3 or fields[0] != "\N{EM DASH}":
            raise InputError("a signature line must be an em dash, a key name and base64, a space apart")
        value = decode_base64(fields[2], "a signature")
        if len(value) < 5:
            raise InputError("a signature is too short")
        signatures.append(
            Signature(check_key_name(fields[1], "a signature's key name"), value[:4], value[4:])
        )
    return tuple(signatures)


def parse_note(data: bytes, what: str = "the note") -> Note:
    """Split a note into text and signatures, verifying nothing."""
    if len(data) > MAX_NOTE_BYTES:
        raise LimitError(f"{what} is larger than 1 MiB")
    whole = decode_signed_text(data, what)
    if _CONTROL.search(whole):
        raise InputError(f"{what} holds a control character")
    if whole.endswith("\n\n"):
        raise InputError(f"{what} ends with an empty line; it must end with a signature and one line end")
    text, blank, signatures = whole.rpartition("\n\n")
    if not blank:
        raise InputError(f"{what} has no signature after an empty line")
    return Note(text + "\n", parse_signatures(signatures[:-1].split("\n")))
