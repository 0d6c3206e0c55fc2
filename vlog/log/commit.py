"""One commit in the making: entries get their places, and the chain and the tree grow."""

import os
from collections.abc import Sequence
from typing import Any

from vlog.entry.disclosure import SEED_SIZE, Leaf, derive_salts, disclose
from vlog.entry.fields import Entry, link_hash
from vlog.entry.receipt import Placement
from vlog.entry.schema import Draft
from vlog.log.events import draft_event
from vlog.log.keys import LogKey
from vlog.log.retries import Earlier, SentHashes, SourceChains
from vlog.log.stored import STORED_HEIGHT, stored_tree
from vlog.log.tip import Tip
from vlog.store.sql import Node, Row, Transaction
from vlog.tlog.checkpoint import Checkpoint
from vlog.tlog.merkle import Frontier, leaf_hash
from vlog.tlog.tree import Tree

_TIMESTAMP, _SOURCE_CHECK, _PREV_HASH = map(
    Entry._fields.index, ("timestamp_ms", "source_check", "prev_hash")
)


class Commit:
    """All new state is held here, so a commit that fails leaves the old tip untouched."""

    checkpoint: Checkpoint
    """Set once the commit is durable and signed."""

    def __init__(self, transaction: Transaction, tip: Tip, now_ms: int) -> None:
        self.transaction = transaction
        self.config = tip.config
        self.now_ms = max(now_ms, tip.last_logged_at_ms)
        self._tip = tip
        self._frontier = Frontier(tip.head.size, tip.edge)
        self._last_hash = tip.last_hash
        self._tree: Tree | None = None
        self._rows: list[Row] = []
        self._leaves: list[Leaf] = []
        self._nodes: list[Node] = []

    def signing_vkeys(self) -> list[str]:
        return self._tip._replace(config=self.config).signing_vkeys()

    def next_seq(self) -> int:
        return self._frontier.size + 1

    def tree(self) -> Tree:
        """The tree as it was before this commit."""
        self._tree = self._tree or stored_tree(self.transaction, self._tip.head.size, self._tip.head.root)
        return self._tree

    def place(self, drafts: Sequence[Draft], sent_hashes: SentHashes) -> list[Placement]:
        """Append the drafts that are not duplicates. Call it once a commit."""
        earlier = Earlier(self.transaction, self.tree, self.config, drafts)
        chains = SourceChains(self.transaction, self.config.marks, drafts, sent_hashes)
        # One system call, since each lets other threads take the GIL.
        seeds = os.urandom(SEED_SIZE * len(drafts))
        placements = []
        for number, (draft, key, tag) in enumerate(
            zip(drafts, earlier.identities, earlier.tags, strict=True)
        ):
            placement = None if key is None else earlier.find(key, draft)
            if placement is None:
                seed = seeds[number * SEED_SIZE : (number + 1) * SEED_SIZE]
                entry = self._append(draft.entry, seed, tag, chains.check(draft))
                placement = Placement(entry.seq, entry.hash, False, entry.source_check)
                if key is not None:
                    earlier.add(key, entry)
            chains.add(draft, placement.duplicate)
            placements.append(placement)
        return placements

    def log_event(self, name: str, /, **details: Any) -> Entry:
        event = self._append(draft_event(name, self.config.last_event, details), os.urandom(SEED_SIZE))
        self.config = self.config.copy()
        self.config.apply(event)
        return event

    def _append(
        self, draft: Entry, seed: bytes, tag: int | None = None, source_check: str | None = None
    ) -> Entry:
        seq = self.next_seq()
        values: list[Any] = [seq, self.now_ms, *draft[2:]]
        if draft.timestamp_ms is None:
            values[_TIMESTAMP] = self.now_ms
        values[_SOURCE_CHECK] = source_check
        values[_PREV_HASH] = self._last_hash
        values[_PREV_HASH + 1] = self._last_hash = link_hash(draft, seq, self._last_hash)
        entry = Entry._make(values)
        leaf = disclose(entry, derive_salts(seed)).leaf()
        completed = self._frontier.append(leaf_hash(leaf.encode()))
        for level in range(STORED_HEIGHT, len(completed), STORED_HEIGHT):
            self._nodes.append(Node(level, (seq >> level) - 1, completed[level]))
        self._rows.append(Row(entry, seed, tag))
        self._leaves.append(leaf)
        return entry

    def finish(self, key: LogKey) -> Tip:
        """Write the entries. The caller stores the head that this returns."""
        if not self._rows:
            return self._tip
        self.transaction.insert(self._rows, self._leaves, self._nodes)
        head = key.make_head(self._frontier.size, self._frontier.root(), self.config.last_event)
        return Tip(head, tuple(self._frontier.hashes), self._last_hash, self.now_ms, self.config)
