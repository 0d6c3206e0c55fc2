"""The only code that signs. It signs a head once that is durable and extends every head signed before."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from vlog.errors import EvidenceError, InputError, RollbackError, TrustError, UnavailableError, VlogError
from vlog.log.commit import Commit
from vlog.log.guard import Guard
from vlog.log.inquiry import check_no_later_key, heads_at_witnesses
from vlog.log.keyring import KeyRing
from vlog.log.keys import LogKey
from vlog.log.rollback import check_extends, newest_of
from vlog.log.tip import Tip, load_tip
from vlog.store.interface import Store
from vlog.store.sql import Snapshot
from vlog.tlog.checkpoint import Checkpoint, check_signed, parse_checkpoint, sign_checkpoint
from vlog.tlog.note import VerifierKey, parse_vkey
from vlog.tlog.policy import Policy


class Sequencer:
    """Safe across threads, and beside any number of other processes."""

    def __init__(
        self, store: Store, guard: Guard, ring: KeyRing, stored_vkey: VerifierKey, clock: Callable[[], int]
    ) -> None:
        self.ring = ring
        self.last_tip: Tip | None = None
        """The tip last verified. It may be stale, so it never decides anything alone."""
        self._store = store
        self._guard = guard
        self._stored_vkey = stored_vkey
        self._clock = clock
        self._turn = threading.RLock()
        self._signed: Checkpoint | None = None
        self._vetted: list[Checkpoint] = []
        self._inquired = False
        self._unstored = False

    @property
    def keys(self) -> list[VerifierKey]:
        """Those in the key file. A copy without one has only the database's word."""
        return [key.vkey for key in self.ring.load().values()] or [self._stored_vkey]

    def known_keys(self) -> list[VerifierKey]:
        """Also the retired keys, as far as the log events have been read."""
        return self.keys + list(map(parse_vkey, self.last_tip.config.keys if self.last_tip else ()))

    def tip(self, snapshot: Snapshot) -> Tip:
        head = snapshot.head()
        tip = self.last_tip
        if tip is None or tip.head != head:
            tip = self.last_tip = load_tip(snapshot, head, self.ring.load(), tip)
        return tip

    def current_tip(self) -> Tip:
        """The tip, unless it was rolled back: an older head has a valid MAC too."""
        newest = newest_of(self.signed_heads())
        with self._store.read() as snapshot:
            tip = self.tip(snapshot)
            check_extends(snapshot, tip.head, [newest] if newest else [])
        return tip

    def signed_heads(self) -> list[Checkpoint]:
        """Heads known from outside the database. Read them first: then the database cannot be behind."""
        own = self._signed
        return self._guard.read(self.keys) + ([own] if own else [])

    def stored_checkpoint(self, snapshot: Snapshot) -> Checkpoint:
        try:
            checkpoint = parse_checkpoint(snapshot.stored_checkpoint())
            check_signed(checkpoint, self.known_keys())
        except (InputError, TrustError) as error:
            raise EvidenceError(f"the signed head in the database is not this log's: {error}") from None
        return checkpoint

    def witness_heads(self, also: Policy | None = None) -> list[Checkpoint]:
        """This log's heads at the witnesses in reach: those of its remembered policy, and of `also`."""
        with self._store.read() as snapshot:
            tip = self.tip(snapshot)
        policies = list(filter(None, [tip.config.policy, also]))
        origin = self._stored_vkey.name
        found = [head for head in heads_at_witnesses(policies, origin) if head.origin == origin]
        with self._store.read() as snapshot:  # Again: another process may have rotated the key meanwhile.
            size = snapshot.head().size
        for policy in policies:
            check_no_later_key(policy, [head for head in found if not self._is_own(head)], size)
        return list(filter(self._is_own, found))

    def _is_own(self, checkpoint: Checkpoint) -> bool:
        with suppress(VlogError):
            return bool(check_signed(checkpoint, self.keys))
        return False

    def inquire(self, also: Policy | None = None) -> None:
        """Ask the witnesses, once a process, before it first signs."""
        with self._turn:
            if not self._inquired:
                for checkpoint in self.witness_heads(also):
                    self.learn(checkpoint)
                self._inquired = True

    def learn(self, checkpoint: Checkpoint) -> None:
        """Take note of a head from elsewhere. If the log signed it and has lost it, it never signs again."""
        if self._is_own(checkpoint):
            try:
                with self._store.read() as snapshot:
                    check_extends(snapshot, self.tip(snapshot).head, [checkpoint])
            except RollbackError:
                self._guard.record_lost(checkpoint, self.keys)
                raise

    def _signers(self, tip: Tip) -> list[LogKey]:
        ring = self.ring.load()
        if not all(vkey in ring for vkey in tip.signing_vkeys()):
            raise UnavailableError("this copy of the log lacks its signing key, so it can only be read")
        return [ring[vkey] for vkey in tip.signing_vkeys()]

    def check_keys(self) -> None:
        self._signers(self.current_tip())

    @contextmanager
    def commit(self, closing: bool = False) -> Iterator[Commit]:
        """Run one transaction under the write lock, then sign its head and record that outside."""
        with self._turn:
            self.inquire()
            with self._store.write() as transaction:
                signed = self.signed_heads()
                if self._signed is None:  # The database's own signature binds too, if the files are lost.
                    with suppress(EvidenceError):
                        signed.append(self.stored_checkpoint(transaction))
                before = self.tip(transaction)
                # A head that extends this process's last one extends all that that one was checked against.
                unvetted = [old for old in signed if old is self._signed or old not in self._vetted]
                check_extends(transaction, before.head, unvetted)
                signers = self._signers(before)
                commit = Commit(transaction, before, self._clock())
                yield commit
                if commit.config is not before.config:
                    signers = self._signers(before._replace(config=commit.config))
                tip = commit.finish(signers[-1])
                newest = newest_of(signed)
                # Always a synced write: an earlier writer may have died before syncing this head.
                transaction.set_head(tip.head, newest.encode() if newest else None)
            self.last_tip = tip
            checkpoint = sign_checkpoint(tip.head.size, tip.head.root, signers)
            self._guard.advance(
                checkpoint, self.keys, lambda old: self._vet_rival(old, signed, checkpoint), closing
            )
            self._unstored = checkpoint != newest
            self._signed = commit.checkpoint = checkpoint
            self._vetted = signed

    def _vet_rival(self, rival: Checkpoint, signed: list[Checkpoint], own: Checkpoint) -> None:
        """Another process signed since this commit began. Both heads must be of one history."""
        if rival not in signed:
            with self._store.read() as snapshot:
                check_extends(snapshot, self.tip(snapshot).head, [rival, own])

    def checkpoint(self) -> Checkpoint:
        """The newest signed head. It covers every entry that any process has acknowledged."""
        signed = self.signed_heads()
        with self._store.read() as snapshot:
            head = self.tip(snapshot).head
            if not self.ring.load():
                signed.append(self.stored_checkpoint(snapshot))
            check_extends(snapshot, head, signed)
        newest = newest_of(signed)
        if newest is None:
            return self.sign_head()
        # The head is ahead when its writer died before signing, is about to sign it, or is another node.
        if newest.size < head.size and self._turn.acquire(blocking=self._store.shared):
            try:
                if self._signed and self._signed.size >= head.size:
                    return self._signed
                with suppress(UnavailableError):
                    return self.sign_head()
            finally:
                self._turn.release()
        return newest

    def sign_head(self, closing: bool = False) -> Checkpoint:
        with self.commit(closing) as commit:
            pass
        return commit.checkpoint

    def sign_copy(self, copy: Snapshot) -> Checkpoint:
        """Sign the head of a copy of the database, once a signed head of the log is seen to extend it."""
        tip = load_tip(copy, copy.head(), self.ring.load(), None)
        newest = self.checkpoint()
        if (newest.size, newest.root) == (tip.head.size, tip.head.root):
            return newest
        with self.commit() as commit:
            if not commit.tree().extends(tip.head.size, tip.head.root):
                raise EvidenceError("the copy is not of this log's history")
        return sign_checkpoint(tip.head.size, tip.head.root, self._signers(tip))

    def seal(self) -> None:
        """Stop every process from extending this database, for good. Its head is signed first."""
        with self._turn:
            while True:
                signed = self.sign_head(closing=True)
                with self._store.write() as transaction:
                    if (head := transaction.head()).size == signed.size:
                        transaction.seal(head, signed.encode())
                        break
            self._unstored = False

    def close(self) -> None:
        """Store the last signature, so that a copy can be audited without the key."""
        if self._unstored:
            self.sign_head(closing=True)
