"""The only code that signs. It signs a head once that is durable and extends every head signed before."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from vlog.errors import EvidenceError, InputError, RollbackError, TrustError, UnavailableError
from vlog.log.commit import Commit
from vlog.log.guard import Guard
from vlog.log.keys import LogKey
from vlog.log.stored import stored_tree
from vlog.log.tip import Tip, load_tip
from vlog.store.interface import Store
from vlog.store.sql import Head, Snapshot
from vlog.tlog.checkpoint import Checkpoint, check_signed, parse_checkpoint, sign_checkpoint
from vlog.tlog.note import VerifierKey


def _newest(checkpoints: Iterable[Checkpoint]) -> Checkpoint | None:
    return max(checkpoints, key=lambda checkpoint: checkpoint.size, default=None)


def _check_extends(snapshot: Snapshot, head: Head, signed: Iterable[Checkpoint]) -> None:
    for checkpoint in signed:
        if checkpoint.size > head.size:
            problem = f"has {head.size:,} entries, but the log has signed a head of {checkpoint.size:,}"
        elif (checkpoint.size, checkpoint.root) == (head.size, head.root):
            continue
        elif not stored_tree(snapshot, head.size, head.root).extends(checkpoint.size, checkpoint.root):
            problem = f"does not extend the head of {checkpoint.size:,} entries that the log has signed"
        else:
            continue
        raise RollbackError(
            f"the database {problem}. It was rolled back or replaced, so the log refuses to sign"
        )


class Sequencer:
    """Safe across threads, and beside any number of other processes."""

    def __init__(
        self, store: Store, guard: Guard, key: LogKey | None, vkey: VerifierKey, clock: Callable[[], int]
    ) -> None:
        self.keys = [vkey]
        self.last_tip: Tip | None = None
        """The tip last verified. It may be stale, so it never decides anything alone."""
        self._store = store
        self._guard = guard
        self._key = key
        self._clock = clock
        self._turn = threading.RLock()
        self._signed: Checkpoint | None = None
        self._vetted: list[Checkpoint] = []
        self._unstored = False

    def tip(self, snapshot: Snapshot) -> Tip:
        head = snapshot.head()
        tip = self.last_tip
        if tip is None or tip.head != head:
            tip = self.last_tip = load_tip(snapshot, head, self._key, tip)
        return tip

    def current_tip(self) -> Tip:
        """The tip, unless it was rolled back: an older head has a valid MAC, and lacks later revocations."""
        newest = _newest(self.signed_heads())
        with self._store.read() as snapshot:
            tip = self.tip(snapshot)
            _check_extends(snapshot, tip.head, [newest] if newest else [])
        return tip

    def signed_heads(self) -> list[Checkpoint]:
        """Heads known from outside the database. Read them first: then the database cannot be behind."""
        own = self._signed
        return self._guard.read(self.keys) + ([own] if own else [])

    def stored_checkpoint(self, snapshot: Snapshot) -> Checkpoint:
        try:
            checkpoint = parse_checkpoint(snapshot.stored_checkpoint())
            check_signed(checkpoint, self.keys)
        except (InputError, TrustError) as error:
            raise EvidenceError(f"the signed head in the database is not this log's: {error}") from None
        return checkpoint

    @contextmanager
    def commit(self, closing: bool = False) -> Iterator[Commit]:
        """Run one transaction under the write lock, then sign its head and record that outside."""
        key = self._key
        if key is None:
            raise UnavailableError("this copy of the log has no signing key, so it can only be read")
        with self._turn:
            with self._store.write() as transaction:
                signed = self.signed_heads()
                if self._signed is None:  # The database's own signature binds too, if the files are lost.
                    with suppress(EvidenceError):
                        signed.append(self.stored_checkpoint(transaction))
                before = self.tip(transaction)
                self._vet(transaction, before.head, signed)
                commit = Commit(transaction, before, self._clock())
                yield commit
                tip = commit.finish(key)
                newest = _newest(signed)
                # Always a synced write: an earlier writer may have died before syncing this head.
                transaction.set_head(tip.head, newest.encode() if newest else None)
            self.last_tip = tip
            checkpoint = sign_checkpoint(tip.head.size, tip.head.root, [key])
            self._guard.advance(
                checkpoint, self.keys, lambda old: self._vet_rival(old, signed, checkpoint), closing
            )
            self._unstored = checkpoint != newest
            self._signed = commit.checkpoint = checkpoint
            self._vetted = signed

    def _vet(self, snapshot: Snapshot, head: Head, signed: list[Checkpoint]) -> None:
        # A head that extends this process's last one also extends all that that one was checked against.
        _check_extends(
            snapshot, head, [old for old in signed if old is self._signed or old not in self._vetted]
        )

    def _vet_rival(self, rival: Checkpoint, signed: list[Checkpoint], own: Checkpoint) -> None:
        """Another process signed since this commit began. Both heads must be of one history."""
        if rival not in signed:
            with self._store.read() as snapshot:
                _check_extends(snapshot, self.tip(snapshot).head, [rival, own])

    def checkpoint(self) -> Checkpoint:
        """The newest signed head. It covers every entry that any process has acknowledged."""
        signed = self.signed_heads()
        with self._store.read() as snapshot:
            head = self.tip(snapshot).head
            if self._key is None:
                signed.append(self.stored_checkpoint(snapshot))
            _check_extends(snapshot, head, signed)
        newest = _newest(signed)
        if newest is None:
            return self.sign_head()
        # The head is ahead when its writer died before signing, or is about to sign it.
        if newest.size < head.size and self._turn.acquire(blocking=False):
            try:
                with suppress(UnavailableError):
                    return self.sign_head()
            finally:
                self._turn.release()
        return newest

    def sign_head(self, closing: bool = False) -> Checkpoint:
        with self.commit(closing) as commit:
            pass
        return commit.checkpoint

    def close(self) -> None:
        """Store the last signature, so that a copy can be audited without the key."""
        if self._unstored:
            self.sign_head(closing=True)
