"""RFC 6962 (section 2.1) and the C2SP signatures, transcribed slowly. Shares no code with vlog."""

import struct
from base64 import b64encode
from functools import cache
from hashlib import sha256

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.mldsa import MLDSA44PrivateKey

LOG, WITNESS, ML_DSA_WITNESS = 1, 4, 6


def b64(data):
    return b64encode(data).decode()


def _power_of_two_below(n):
    k = 1
    while 2 * k < n:
        k *= 2
    return k


@cache
def mth(d):
    """The Merkle Tree Hash of a tuple of leaves."""
    if len(d) == 0:
        return sha256(b"").digest()
    if len(d) == 1:
        return sha256(b"\x00" + d[0]).digest()
    k = _power_of_two_below(len(d))
    return sha256(b"\x01" + mth(d[:k]) + mth(d[k:])).digest()


def path(m, d):
    if len(d) == 1:
        return []
    k = _power_of_two_below(len(d))
    if m < k:
        return [*path(m, d[:k]), mth(d[k:])]
    return [*path(m - k, d[k:]), mth(d[:k])]


def subproof(m, d, b=True):
    if m == len(d):
        return [] if b else [mth(d)]
    k = _power_of_two_below(len(d))
    if m <= k:
        return [*subproof(m, d[:k], b), mth(d[k:])]
    return [*subproof(m - k, d[k:], False), mth(d[:k])]


class Key:
    """A test key, whose secret follows from its name."""

    def __init__(self, name, kind=LOG, secret=None):
        self.name, self.kind = name, kind
        self.seed = sha256((secret or name).encode()).digest()
        if kind == ML_DSA_WITNESS:
            self.private = MLDSA44PrivateKey.from_seed_bytes(self.seed)
        else:
            self.private = Ed25519PrivateKey.from_private_bytes(self.seed)
        material = bytes([kind]) + self.private.public_key().public_bytes_raw()
        self.id = sha256(name.encode() + b"\n" + material).digest()[:4]
        self.vkey = f"{name}+{self.id.hex()}+{b64(material)}"

    def line(self, signature):
        return f"\N{EM DASH} {self.name} {b64(self.id + signature)}\n"

    def sign(self, text):
        return self.line(self.private.sign(text.encode()))

    def cosign(self, head, time):
        """Cosign a head, which is (origin, size, root)."""
        origin, size, root = head
        if self.kind == WITNESS:
            message = f"cosignature/v1\ntime {time}\n{head_text(head)}".encode()
        else:
            name, origin = self.name.encode(), origin.encode()
            layout = f">12s{len(name) + 1}pQ{len(origin) + 1}pQQ32s"
            message = struct.pack(layout, b"subtree/v1\n\0", name, time, origin, 0, size, root)
        return self.line(struct.pack(">Q", time) + self.private.sign(message))


def head_text(head):
    origin, size, root = head
    return f"{origin}\n{size}\n{b64(root)}\n"
