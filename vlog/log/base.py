"""Opening and closing a log, and what all work on it shares."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from vlog.clock import now_ms
from vlog.entry.fields import LOCAL_SUBMITTER
from vlog.errors import (
    EvidenceError,
    InputError,
    RollbackError,
    VlogError,
)
from vlog.log.commit import Commit
from vlog.log.events import Config
from vlog.log.guard import Guard
from vlog.log.keyring import KeyRing
from vlog.log.location import KEY_FILE, open_store
from vlog.log.rollback import check_extends, noted_revocations
from vlog.log.sequencer import Sequencer
from vlog.log.stored import stored_tree
from vlog.store.sql import Snapshot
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
            ring = KeyRing(folder / KEY_FILE, vkey.name)
        except BaseException:
            self.store.close()
            raise
        self.sequencer = Sequencer(self.store, Guard(folder), ring, vkey, clock)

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
            self.store.close()

    def key(self) -> VerifierKey:
        """The newest key that signs. The database may choose among those of the key file, but add none."""
        with self.store.read() as snapshot:
            named = snapshot.head().vkey
        keys = self.sequencer.keys
        return next((key for key in keys if str(key) == named), keys[0])

    def checkpoint(self) -> Checkpoint:
        return self.sequencer.checkpoint()

    def _provable_checkpoint(self) -> Checkpoint:
        """After a rollback, what is left can still be proved: under the head that the database holds."""
        try:
            return self.checkpoint()
        except RollbackError:
            with self.store.read() as snapshot:
                checkpoint = self.sequencer.stored_checkpoint(snapshot)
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
        try:
            return self.sequencer.current_tip().config
        except RollbackError:
            with self.store.read() as snapshot:
                config = self.sequencer.tip(snapshot).config.copy()
        for digest in noted_revocations(self.folder):
            config.tokens.pop(digest, None)
        return config

    def policy(self) -> Policy | None:
        """The remembered policy, if it has witnesses. Whatever its log lines say, the log is this one."""
        policy = self.config().policy
        if policy is None or not policy.witnesses:
            return None
        return policy._replace(logs=trusting(self.sequencer.known_keys()).logs)

    @contextmanager
    def administer(self, admin: str | None) -> Iterator[tuple[Commit, str]]:
        """A commit, and the name of whoever orders it: an admin token given by its digest, or `local`."""
        with self.sequencer.commit() as commit:
            yield commit, LOCAL_SUBMITTER if admin is None else commit.config.authorize(admin, "admin").name
