"""The keys that a log has had."""

from typing import NamedTuple

import base58

from vlog.tlog.note import VerifierKey
from vlog.tlog.succession import Succession

_ED25519_MULTICODEC = b"\xed\x01"


class KeyRecord(NamedTuple):
    vkey: str
    since_seq: int = 0
    retired_seq: int | None = None


class KeyHistory(NamedTuple):
    keys: list[KeyRecord]
    successions: list[Succession]
    predecessors: list[str] = []  # noqa: RUF012
    """The origins of the logs that this one has replaced."""


def describe_key(vkey: VerifierKey) -> dict[str, str]:
    did = "did:key:z" + base58.b58encode(_ED25519_MULTICODEC + vkey.public_key).decode()
    return {"origin": vkey.name, "vkey": str(vkey), "did": did}
