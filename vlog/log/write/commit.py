"""One commit in the making: entries get their places, and the chain and the tree grow."""

import os
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from vlog.api.receipt import Placement
from vlog.api.tokens import Token
from vlog.entry.disclosure import (
    SEED_SIZE,
    Opening,
    close_commitment,
    encode_leaf,
    open_commitment,
)
from vlog.entry.events import REMOVE
from vlog.entry.fields import PARTS, Entry, link_hash
from vlog.keys.seeds import LogKey, fingerprint_key
from vlog.log.checked.events import Config, draft_event
from vlog.log.checked.fingerprints import find_events, index_events, members, of_place, of_removed
from vlog.log.checked.rows import STORED_HEIGHT, stored_tree
from vlog.log.checked.tip import Tip
from vlog.log.write.duplicates import Earlier, Identity, identity, retry_tag
from vlog.log.write.source_chains import SentLinks, SourceChains
from vlog.prepare.schema import Draft
from vlog.store.snapshot import Node, Transaction
from vlog.tlog.checkpoint import Checkpoint
from vlog.tlog.merkle import Frontier, leaf_hash
from vlog.tlog.tree import Tree


class Salted(NamedTuple):
    """A draft with as much of the commit's work done as needs no lock."""

    draft: Draft
    seed: bytes
    opening: Opening | None
    """None where the log has yet to set a field: the timestamp, or `source_check`."""
    identity: Identity | None
    retry_tag: int | None


def salt(drafts: Sequence[Draft]) -> list[Salted]:
    seeds = os.urandom(
        SEED_SIZE * len(drafts)
    )  # One system call, since each lets other threads take the GIL.
    salted = []
    for start, draft in zip(range(0, len(seeds), SEED_SIZE), drafts, strict=True):
        entry, seed = draft.entry, seeds[start : start + SEED_SIZE]
        opening = None if draft.link or entry.timestamp_ms is None else open_commitment(entry, seed)
        key = identity(entry)
        salted.append(tuple.__new__(Salted, (draft, seed, opening, key, key and retry_tag(key))))
    return salted


class Commit:
    """All new state is held here, so a commit that fails leaves the old tip untouched."""

    checkpoint: Checkpoint
    """Set once the commit is durable and signed."""

    def __init__(
        self, transaction: Transaction, tip: Tip, now_ms: int, key: LogKey, revoked: Collection[str]
    ) -> None:
        """`key` is the newest that signs, and `revoked` the tokens that are known outside to be dead."""
        self.transaction = transaction
        self.config = tip.config
        self.now_ms = max(now_ms, tip.last_logged_at_ms)
        self._key = key
        self._revoked = revoked
        self._tip = tip
        self._frontier = Frontier(tip.head.size, tip.edge)
        self._last_hash = tip.last_hash
        self._tree: Tree | None = None
        self._fingerprint_key = b""
        self._has_fingerprints = False
        self._rows: list[tuple[object, ...]] = []
        self._leaves: list[tuple[int, int, bytes]] = []
        self._nodes: list[Node] = []
        self.chains: SourceChains | None = None

    def signing_vkeys(self) -> list[str]:
        return self._tip._replace(config=self.config).signing_vkeys()

    def authorize(self, digest: str, scope: str) -> Token:
        return (Config() if digest in self._revoked else self.config).authorize(digest, scope)

    def pseudonym_key(self) -> bytes:
        return self._key.unmask(self.config.pseudonym_mask)

    def fingerprint_key(self) -> bytes:
        self._fingerprint_key = self._fingerprint_key or fingerprint_key(
            self.pseudonym_key(), self.config.fingerprint_mask
        )
        return self._fingerprint_key

    def tree(self) -> Tree:
        """The tree as it was before this commit."""
        self._tree = self._tree or stored_tree(self.transaction, self._tip.head.size, self._tip.head.root)
        return self._tree

    def place(
        self, salted: Sequence[Salted], sent_links: SentLinks, despite_marks: Collection[int] = ()
    ) -> list[Placement]:
        """Append the drafts that are not duplicates. Call it once a commit. `despite_marks` holds indexes."""
        keyed = [(item.draft, item.retry_tag) for item in salted if item.retry_tag is not None]
        if not keyed:
            return [self._append(draft.entry, seed, opening) for draft, seed, opening, _, _ in salted]
        earlier = Earlier(
            self.transaction, self.tree, self.config, keyed, self.fingerprint_key, self._find_fingerprints
        )
        drafts = [draft for draft, _ in keyed]
        chains = self.chains = SourceChains(
            self.transaction, self.tree, drafts, sent_links, self._was_removed
        )
        placements = []
        for index, (draft, seed, opening, key, tag) in enumerate(salted):
            placement = None if key is None else earlier.find(key, draft, index in despite_marks)
            if placement is None:
                entry = draft.entry
                if check := chains.check(draft):
                    entry, opening = entry._replace(source_check=check), None
                placement = self._append(entry, seed, opening, tag)
                if key is not None:
                    time = self.now_ms if entry.timestamp_ms is None else entry.timestamp_ms
                    earlier.add(key, time, placement, entry)
            chains.add(draft, placement)
            placements.append(placement)
        return placements

    def _find_fingerprints(self, wanted: Collection[str]) -> dict[str, int]:
        while index_events(self.transaction, self.tree()):
            pass
        return find_events(self.transaction, self.tree(), wanted)

    def _was_removed(self, source: str | None, source_seq: int) -> bool:
        if self.config.marks.expired_through(source) == source_seq:
            return True
        return bool(
            self.config.fingerprinted_until_ms
            and self._find_fingerprints([of_place(self.fingerprint_key(), source, source_seq)])
        )

    def log_event(self, name: str, /, **details: Any) -> Entry:
        draft = draft_event(name, self.config.last_event, details)
        seq = self._append(draft, os.urandom(SEED_SIZE), None).seq
        self.config = self.config.copy()
        self.config.apply(event := draft._replace(seq=seq, logged_at_ms=self.now_ms))
        self._has_fingerprints |= bool(details.get("fingerprints"))
        return event

    def next_removal(self) -> int:
        """What `expiries` is to hold for the removal that is logged next: its event's seq."""
        return self._frontier.size + 1

    def log_removal(self, removed: Sequence[Entry], name: str = REMOVE, /, **details: Any) -> int:
        """Log that these entries lose parts. Returns the event's seq."""
        found, until_ms = of_removed(self.fingerprint_key(), removed)
        is_whole = len(details["parts"]) == len(PARTS)
        if found or is_whole:
            details |= members(found, until_ms, self.config.fingerprinted_until_ms)
        if is_whole:  # Nothing of it is needed later but what the next repeats.
            details["skip_to"] = self.config.last_needed
        return self.log_event(name, **details).seq

    def _append(
        self, draft: Entry, seed: bytes, opening: Opening | None, tag: int | None = None
    ) -> Placement:
        seq, now = self._frontier.size + 1, self.now_ms
        if opening is None:
            draft = draft._replace(timestamp_ms=now) if draft.timestamp_ms is None else draft
            opening = open_commitment(draft, seed)
        link = link_hash(draft, seq, self._last_hash)
        chain = (self._last_hash, link, draft.source_prev_hash, draft.source_hash)
        commitment = close_commitment(opening, chain)
        completed = self._frontier.append(leaf_hash(encode_leaf(seq, now, commitment)))
        if len(completed) > STORED_HEIGHT:
            for level in range(STORED_HEIGHT, len(completed), STORED_HEIGHT):
                self._nodes.append(Node(level, (seq >> level) - 1, completed[level]))
        self._rows.append((seq, now, *draft[2:-4], *chain, seed, tag))
        self._leaves.append((seq, now, commitment))
        self._last_hash = link
        return tuple.__new__(
            Placement, (seq, link, False, draft.source_check, False, b"", False, False, False)
        )

    def finish(self, key: LogKey) -> Tip:
        """Write the entries. The caller stores the head that this returns."""
        if not self._rows:
            return self._tip
        self.transaction.insert(self._rows, self._leaves, self._nodes)
        head = key.make_head(self._frontier.size, self._frontier.root(), self.config.last_event)
        if self._has_fingerprints:
            index_events(self.transaction, stored_tree(self.transaction, head.size, head.root))
        return Tip(head, tuple(self._frontier.hashes), self._last_hash, self.now_ms, self.config, True)
