"""Opening and closing a log, and what all work on it shares."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Self

from vlog.api.tokens import Token
from vlog.entry.fields import LOCAL_SUBMITTER
from vlog.errors import (
    EvidenceError,
    InputError,
    RollbackError,
    VlogError,
)
from vlog.log.checked.events import Config
from vlog.log.checked.rows import stored_tree
from vlog.log.state.history import History
from vlog.log.state.origins import check_origin, claim_origin
from vlog.log.state.returned import Returned, has_lost, lost_removals, still_held
from vlog.log.state.rollback import check_extends
from vlog.log.write.commit import Commit
from vlog.log.write.sealed import SealedCommit, Successors, is_sealed
from vlog.log.write.sequencer import Sequencer
from vlog.store.interface import Store
from vlog.store.location import open_store
from vlog.store.snapshot import Snapshot
from vlog.system.clock import now_ms
from vlog.tlog.checkpoint import Checkpoint
from vlog.tlog.note import VerifierKey, parse_vkey
from vlog.tlog.policy import Policy, trusting
from vlog.tlog.tree import Tree

logger = logging.getLogger(__name__)


class LogBase:
    def __init__(self, folder: Path, clock: Callable[[], int] = now_ms, database: str | None = None) -> None:
        self.clock = clock
        self.folder = folder
        self.database = database
        self.directory = folder.parent.parent
        self.store = open_store(folder, database)
        try:
            with self.store.read() as snapshot:
                stored_vkey = snapshot.head().vkey
            try:
                vkey = parse_vkey(stored_vkey)
            except InputError:
                raise EvidenceError("the key named in the database's head is malformed") from None
            self.history = History(folder, self.store, vkey)
        except BaseException:
            self.store.close()
            raise
        self.sequencer = Sequencer(self.store, self.history, clock, partial(claim_origin, folder, vkey.name))
        self.successors = None
        """Only a sealed log has them."""
        if not self.history.ring.load() and is_sealed(folder):
            self.successors = Successors(folder, vkey.name, partial(LogBase, clock=clock, database=database))
        self._returned: tuple[object, list[Returned]] = (None, [])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        try:
            self.sequencer.close()
        except (VlogError, OSError) as error:  # Every entry is safe; the next writer stores a signature.
            logger.warning(
                "The last signature was not stored in the database: %s",
                error,
                extra={"log": self.folder.name},
            )
        finally:
            if self.successors:
                self.successors.close()
            self.store.close()

    def key(self) -> VerifierKey:
        """The newest key that signs. The database may choose among those of the key file, but add none."""
        with self.store.read() as snapshot:
            named = snapshot.head().vkey
        keys = self.history.keys
        return next((key for key in keys if str(key) == named), keys[0])

    def checkpoint(self) -> Checkpoint:
        return self.sequencer.checkpoint()

    def checked_size(self) -> int:
        """Raises if a writer would refuse this log. What a sealed log has lost is on record, and no fault."""
        if self.history.ring.load():
            check_origin(self.folder, self.history.origin)
        with suppress(*[RollbackError] if self.successors and self.successors.logs() else ()):
            return self.history.current_tip().head.size
        with self.store.read() as snapshot:
            return snapshot.head().size

    def _provable_checkpoint(self) -> Checkpoint:
        """After a rollback, what is left can still be proved: under the head that the database holds."""
        try:
            return self.checkpoint()
        except RollbackError:
            with self.store.read() as snapshot:
                checkpoint = self.history.stored_checkpoint(snapshot)
                check_extends(snapshot, snapshot.head(), [checkpoint])
            return checkpoint

    @contextmanager
    def signed_tree(
        self, checkpoint: Checkpoint | None = None
    ) -> Iterator[tuple[Snapshot, Tree, Checkpoint]]:
        checkpoint = checkpoint or self._provable_checkpoint()
        with self.store.read() as snapshot:
            yield snapshot, stored_tree(snapshot, checkpoint.size, checkpoint.root), checkpoint

    def config(self) -> Config:
        """The latest that is known, in the database or outside it."""
        config, revocations = self.history.latest_config(), self.history.revocations
        if self.successors:
            config = self.successors.overlay(config)
        with suppress(OSError):  # They bind this process all the same.
            revocations.note(config.revoked_digests())
        return config.without_tokens(revocations.digests())

    def authorize(self, digest: str, scope: str) -> tuple[Token, Config]:
        """A sealed log's own tokens may be why it was sealed, so only its successor's can administer it."""
        log = self.successors.signing() if self.successors and scope == "admin" else self
        return (config := log.config()).authorize(digest, scope), config

    def policy(self) -> Policy | None:
        """The remembered policy, if it has witnesses. Whatever its log lines say, the log is this one."""
        policy = self.config().policy
        if policy is None or not policy.witnesses:
            return None
        return policy._replace(logs=trusting(self.history.known_keys()).logs)

    def returned(self) -> list[Returned]:
        """What a restore has brought back, and is still to be removed again."""
        last = self.history.events.last()
        erasures = self.config().erasures_by_successors if self.successors else []
        with self.store.read() as snapshot:
            if not ((is_behind := has_lost(snapshot, last)) or erasures):
                return []
            state = (last, snapshot.head(), snapshot.count_sealed_removals(), len(erasures))
            if self._returned[0] != state:
                removals = [*(lost_removals(self.history, snapshot) if is_behind else ()), *erasures]
                self._returned = (state, list(filter(None, map(partial(still_held, snapshot), removals))))
            return self._returned[1]

    def content(self, seq: int | None = None) -> Store:
        """The store, for showing one entry or any. Raises if that could show what was removed."""
        if any(seq is None or seq in found.seqs for found in self.returned()):
            raise RollbackError(
                "the database was restored, and holds content that has been removed since. Put the newest "
                f"database back, or run `vlog successor --log {self.folder.name}`, which removes it again"
            )
        return self.store

    @contextmanager
    def administer(self, admin: str | None) -> Iterator[tuple[Commit | SealedCommit, str]]:
        """A commit, and the name of whoever orders it: an admin token given by its digest, or `local`."""
        if self.successors:
            with self.successors.administer(self, admin) as ordered:
                yield ordered
            return
        with self.sequencer.commit() as commit:
            yield commit, LOCAL_SUBMITTER if admin is None else commit.authorize(admin, "admin").name
