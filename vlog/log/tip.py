"""The tip of a log: its stored head, verified, with what is needed to extend it."""

from collections.abc import Mapping
from typing import NamedTuple

from vlog.entry.fields import ZERO_HASH
from vlog.errors import EvidenceError
from vlog.log.events import Config, load_config
from vlog.log.keys import LogKey
from vlog.log.stored import checked_disclosure, stored_tree
from vlog.store.sql import Head, Snapshot


class Tip(NamedTuple):
    head: Head
    edge: tuple[bytes, ...]
    last_hash: str | None
    last_logged_at_ms: int
    config: Config

    def signing_vkeys(self) -> list[str]:
        """Oldest first. Until the first rotation no event names a key, but the head always does."""
        return [vkey for vkey, key in self.config.keys.items() if not key.retired_seq] or [self.head.vkey]


def load_tip(snapshot: Snapshot, head: Head, ring: Mapping[str, LogKey], known: Tip | None) -> Tip:
    """Verify a head that this process did not write: its MAC, right edge, last entry and new events.

    Without the key there is no MAC to check, and nothing can be signed either.
    """
    if ring and not (head.vkey in ring and ring[head.vkey].made(head)):
        raise EvidenceError(
            "the database's head was altered, or not written with a key in the key file; "
            "if the key was rotated on another node, copy its `key` file here"
        )
    tree = stored_tree(snapshot, head.size, head.root)
    extends_known = known is not None and tree.extends(known.head.size, known.head.root)
    config = load_config(
        snapshot, tree, head.last_event, known.config if known and extends_known else Config()
    )
    if head.size == 0:
        return Tip(head, (), ZERO_HASH, 0, config)
    last = checked_disclosure(snapshot, tree, head.size).entry
    if last.removed:  # A removal's own event always follows it.
        raise EvidenceError(f"part of the last entry, seq {head.size}, is missing")
    return Tip(head, tuple(tree.frontier().hashes), last.hash, last.logged_at_ms, config)
