"""A sealed log cannot sign, so its successor logs what is removed from it, revoked in it and held in it."""

from collections.abc import Sequence
from typing import Any

from vlog.entry.events import SEALED_REMOVE
from vlog.entry.fields import Entry, compact_json
from vlog.errors import UnavailableError
from vlog.log.checked.events import HOLD_ADD, SEALED_EVENTS, Config
from vlog.log.checked.rows import stored_tree
from vlog.log.write.commit import Commit
from vlog.store.schema import require_format
from vlog.store.transaction import Transaction
from vlog.tlog.tree import Tree

_SEALED_NAMES = {name: sealed for sealed, name in SEALED_EVENTS.items()}
_FIRST_HOLD = 10**12  # Past any seq: the sealed log's lost entries may turn up, with holds of their own.


class SealedCommit:
    """Stands in for a commit: rows change in the sealed log's store, and events go into its successor."""

    def __init__(self, transaction: Transaction, inner: Commit, origin: str, config: Config) -> None:
        self.transaction = transaction
        self.config = config
        self.removal: tuple[int, str, int] | None = None
        self._inner = inner
        self._origin = origin

    def tree(self) -> Tree:
        head = self.transaction.head()
        return stored_tree(self.transaction, head.size, head.root)

    def log_event(self, name: str, /, **details: Any) -> Entry:
        if name not in _SEALED_NAMES:
            raise UnavailableError(
                "this log is sealed: it takes erasures, expiries, holds, revocations and settings, and no more"
            )
        if name == HOLD_ADD:
            details["id"] = max(self.config.last_hold, _FIRST_HOLD) + 1
        return self._inner.log_event(_SEALED_NAMES[name], origin=self._origin, **details)

    def next_removal(self) -> int:
        require_format(self.transaction.format(), 2, "removing from a sealed log")
        return -(self.transaction.count_sealed_removals() + 1)

    def log_removal(self, removed: Sequence[Entry], **details: Any) -> int:
        """Call it once a commit."""
        seq = self._inner.log_removal(removed, SEALED_REMOVE, origin=self._origin, **details)
        self.removal = (-self.next_removal(), compact_json(details["ranges"]), seq)
        return seq
