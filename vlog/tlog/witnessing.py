"""C2SP tlog-witness: the body of an add-checkpoint request, and the name of the monitoring route."""

from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

from vlog.errors import InputError
from vlog.tlog.checkpoint import Checkpoint, parse_checkpoint
from vlog.tlog.encoding import decode_decimal, decode_signed_text, encode_base64
from vlog.tlog.proof import parse_hash_lines

SIZE_CONTENT_TYPE = "text/x.tlog.size"


class AddCheckpoint(NamedTuple):
    old_size: int
    proof: Sequence[bytes]
    checkpoint: Checkpoint

    def encode(self) -> bytes:
        lines = [f"old {self.old_size}", *map(encode_base64, self.proof)]
        return "\n".join(lines).encode() + b"\n\n" + self.checkpoint.encode()


def parse_add_checkpoint(data: bytes) -> AddCheckpoint:
    body, _, checkpoint = decode_signed_text(data, "the request").partition("\n\n")
    first, *lines = body.split("\n")
    if not first.startswith("old "):
        raise InputError("the request does not start with `old SIZE`")
    old_size = decode_decimal(first.removeprefix("old "), "the old size")
    return AddCheckpoint(old_size, parse_hash_lines(lines), parse_checkpoint(checkpoint.encode()))


def origin_hash(origin: str) -> str:
    return sha256(origin.encode()).hexdigest()
