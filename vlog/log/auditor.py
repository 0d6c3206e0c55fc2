"""The walk of a full audit: every entry against the chain, its leaf and the signed heads."""

from collections.abc import Iterable

from vlog.entry.disclosure import Disclosure, Leaf
from vlog.entry.fields import LOG_EVENT, ZERO_HASH
from vlog.errors import EvidenceError
from vlog.log.events import previous_event
from vlog.tlog.checkpoint import Checkpoint
from vlog.tlog.merkle import Frontier, leaf_hash


class AuditError(EvidenceError):
    """An audit's finding. `seq` is the first entry that it may affect."""

    def __init__(self, message: str, seq: int | None = None, *more: str) -> None:
        self.lines = (message, *more)
        super().__init__(" ".join(self.lines))
        self.seq = seq


def count_entries(count: int) -> str:
    return f"{count:,} {'entry' if count == 1 else 'entries'}"


class Auditor:
    """Takes a log's entries in order, in constant memory, and raises AuditError at the first fault."""

    def __init__(self, signed: Iterable[Checkpoint]) -> None:
        self.frontier = Frontier()
        self.last_event = 0
        self._waiting = sorted(signed, key=lambda checkpoint: -checkpoint.size)
        self._covered = 0
        self._last_hash: str | None = ZERO_HASH
        self._last_logged_at_ms = 0
        self._check_heads()

    def fault(self, cause: str) -> AuditError:
        """A finding at the next entry."""
        valid = self.frontier.size
        return AuditError(
            f"Audit failed at seq {valid + 1}: {cause}. {count_entries(valid)} before it.", valid + 1
        )

    def _broken(self, cause: str) -> AuditError:
        valid = self.frontier.size
        summary = f"Hash chain broken at seq {valid + 1}. {count_entries(valid)} valid before break."
        return AuditError(summary, valid + 1, f"Seq {valid + 1} {cause}.")

    def add(self, disclosure: Disclosure, stored_leaf: Leaf | None) -> list[bytes]:
        """Returns the nodes that the entry completes."""
        entry = disclosure.entry
        if entry.seq != self.frontier.size + 1:
            raise self._broken("is missing")
        if withheld := disclosure.withheld():
            raise self.fault(f"its {withheld[0]} part is missing, and no removal was logged")
        if entry.prev_hash != self._last_hash:
            raise self._broken("does not link to the entry before it")
        if not disclosure.link_holds():
            raise self._broken("does not match its own hash")
        leaf = disclosure.leaf()
        if leaf != stored_leaf:
            raise self.fault("the entry does not match its leaf" if stored_leaf else "its leaf is missing")
        if entry.logged_at_ms < self._last_logged_at_ms:
            raise self.fault("the log's clock goes back")
        if entry.kind == LOG_EVENT:
            if previous_event(entry) != self.last_event:
                raise self.fault("this log event does not name the one before it")
            self.last_event = entry.seq
        self._last_hash, self._last_logged_at_ms = entry.hash, entry.logged_at_ms
        completed = self.frontier.append(leaf_hash(leaf.encode()))
        self._check_heads()
        return completed

    def _check_heads(self) -> None:
        size = self.frontier.size
        while self._waiting and self._waiting[-1].size == size:
            if self._waiting.pop().root != self.frontier.root():
                first = min(self._covered + 1, size)
                raise AuditError(
                    f"Audit failed: the entries do not hash to the signed head of size {size}. "
                    f"History was rewritten at or after seq {first}.",
                    first,
                )
            self._covered = size

    def finish(self) -> None:
        if self._waiting:
            size = self._waiting[0].size
            raise self.fault(f"it is missing, though the log has signed a head of {count_entries(size)}")
