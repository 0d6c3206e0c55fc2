"""The tip of a log: its stored head, verified, with what is needed to extend it."""

import threading
from collections.abc import Mapping
from typing import NamedTuple

from vlog.entry.fields import ZERO_HASH
from vlog.errors import EvidenceError
from vlog.keys.key_file import KeyRing
from vlog.keys.seeds import LogKey
from vlog.log.checked.events import Config, load_config
from vlog.log.checked.rows import checked_disclosure, stored_tree
from vlog.store.snapshot import Head, Snapshot

_RECENT = 8


class Tip(NamedTuple):
    head: Head
    edge: tuple[bytes, ...]
    last_hash: str | None
    last_logged_at_ms: int
    config: Config
    authentic: bool
    """Whether its MAC was checked. Without the key it is the database's word, and is never signed."""

    def signing_vkeys(self) -> list[str]:
        """Oldest first. Until the first rotation no event names a key, but the head always does."""
        return [vkey for vkey, key in self.config.keys.items() if not key.retired_seq] or [self.head.vkey]


def load_tip(snapshot: Snapshot, head: Head, ring: Mapping[str, LogKey], known: Tip | None) -> Tip:
    """Verify a head that this process did not write: its MAC, right edge, last entry and new events."""
    if ring and not (head.vkey in ring and ring[head.vkey].made(head)):
        raise EvidenceError(
            "the database's head was altered, or not written with a key in the key file; "
            "if the key was rotated on another node, copy its `key` file here"
        )
    tree = stored_tree(snapshot, head.size, head.root)
    earlier = known.config if known and tree.extends(known.head.size, known.head.root) else Config()
    config = load_config(snapshot, tree, head.last_event, earlier)
    if head.size == 0:
        return Tip(head, (), ZERO_HASH, 0, config, bool(ring))
    last = checked_disclosure(snapshot, tree, head.size).entry
    if last.removed and not snapshot.count_sealed_removals():  # A removal's own event always follows it.
        raise EvidenceError(f"part of the last entry, seq {head.size}, is missing")
    return Tip(head, tuple(tree.frontier().hashes), last.hash, last.logged_at_ms, config, bool(ring))


class Tips:
    """The last few tips, so that a reader whose snapshot is a commit behind need not verify it all again."""

    def __init__(self, ring: KeyRing, sealed_ring: KeyRing) -> None:
        self.newest: Tip | None = None
        """The largest that is authentic. It may be stale, so it never decides anything alone."""
        self._ring = ring
        self._sealed_ring = sealed_ring
        self._recent: tuple[Tip, ...] = ()
        self._turn = threading.Lock()

    def last_config(self) -> Config | None:
        """It may be stale, or the database's word alone."""
        tip = self.newest or next(iter(self._recent), None)
        return tip.config if tip else None

    def of(self, snapshot: Snapshot) -> Tip:
        head = snapshot.head()
        if (tip := self.newest) and tip.head == head:
            return tip
        # A sealed log's key may be later than its restored database.
        ring = self._ring.load() or (sealed if head.vkey in (sealed := self._sealed_ring.load()) else {})
        usable = [tip for tip in self._recent if (tip.authentic or not ring) and tip.head.size <= head.size]
        known = max(usable, key=lambda tip: tip.head.size, default=None)
        if known and known.head == head:
            return known
        return self.keep(load_tip(snapshot, head, ring, known))

    def keep(self, tip: Tip) -> Tip:
        with self._turn:
            if not (self._recent and self._recent[0] is tip):
                self._recent = (tip, *self._recent[: _RECENT - 1])
            if tip.authentic and not (self.newest and self.newest.head.size > tip.head.size):
                self.newest = tip
        return tip
