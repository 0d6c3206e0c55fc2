"""Which log a spooled entry is for, and whether the log that answers is that one."""

import json
from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import TYPE_CHECKING, NamedTuple

from vlog.errors import TrustError, UnavailableError

if TYPE_CHECKING:  # A hook must start without the signature libraries.
    from vlog.api.keys import KeyHistory
    from vlog.tlog.note import VerifierKey

_ORIGINS_IN_KEY = 6  # A key goes into the names of files.


class Address(NamedTuple):
    key: str
    """Stands for what the sender was told: the place, and the first origins or else the token."""
    place: str
    """A URL, or a log's folder."""
    origins: list[str]
    """The log has one of these. Empty until a key names it, or it takes an entry."""

    def __str__(self) -> str:
        return f"{' or '.join(self.origins)} at {self.place}" if self.origins else self.place

    def leads_to(self, place: str, lineage: Sequence[str]) -> bool:
        """Whether it names the log that answers at `place`. A known origin outranks the place."""
        return not set(self.origins).isdisjoint(lineage) if self.origins else self.place == place


def short_digest(value: object) -> str:
    return sha256(json.dumps(value).encode()).hexdigest()[:16]


def address_of(place: str, origins: Iterable[str], token: str | None = None) -> Address:
    """With no origin the token counts too, so that one for a new log at an old place starts a new address."""
    names = sorted(set(origins))
    told = "".join(map(short_digest, names[:_ORIGINS_IN_KEY])) or "t" + short_digest((token or "").strip())
    return Address(short_digest(place) + told, place, names)


def address_known_only_by(key: str, place: str, lineage: Sequence[str]) -> Address:
    """For a count of losses that was made while the spool could not be opened. Its key has only digests."""
    where = place if key.startswith(short_digest(place)) else "another place"
    if "t" in key:
        return Address(key, where, [])
    return Address(key, where, [name for name in lineage if short_digest(name) in key] or ["another log"])


def lineage_of(history: "KeyHistory", keys: Sequence["VerifierKey"]) -> list[str]:
    """A log's origin, then those of the logs that it replaced. If there are `keys`, one must be its own.

    It is the log's unsigned word, which guards against a mistake. Checkpoints are checked once they are signed.
    """
    vkeys = [record.vkey for record in history.keys]
    if not vkeys:
        raise UnavailableError("the log names no key")
    origin = str(vkeys[-1]).partition("+")[0]
    if keys and not any(str(key) in vkeys for key in keys):
        raise TrustError(f"the log is {origin[:255]}, and has none of the given keys, so it is sent nothing")
    return [origin, *history.predecessors]
