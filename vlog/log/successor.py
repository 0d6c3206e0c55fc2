"""Starting again after a loss. The old log cannot go on without forking, so a new one names it."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from vlog.entry.fields import LOCAL_SUBMITTER
from vlog.errors import EvidenceError, InputError, UnavailableError, VlogError
from vlog.files import building, holds_files, sync_folder
from vlog.log.events import SUCCESSOR
from vlog.log.folder import fill_new_log
from vlog.log.guard import Guard
from vlog.log.keyring import KeyRing
from vlog.log.location import KEY_FILE, MissingDatabaseError
from vlog.log.log import Log
from vlog.log.stored import stored_tree
from vlog.tlog.checkpoint import Checkpoint, check_signed
from vlog.tlog.note import VerifierKey
from vlog.tlog.policy import Policy


class Loss(NamedTuple):
    keys: list[VerifierKey]
    last_head: Checkpoint
    """The largest head that the old log is known to have signed."""
    kept: int
    """How many entries its database still has under a signed head."""
    diverged: bool
    """Whether the database also contradicts a signed head, rather than just falling short of it."""
    can_sign: bool

    def details(self) -> dict[str, Any]:
        return {
            "origin": self.last_head.origin,
            "vkeys": list(map(str, self.keys)),
            "last_head": self.last_head.encode().decode(),
            "kept": self.kept,
            "lost": [self.kept + 1, self.last_head.size] if self.kept < self.last_head.size else None,
            "diverged": self.diverged,
        }


def _largest(heads: Sequence[Checkpoint]) -> Checkpoint:
    if not heads:
        raise UnavailableError("no signed head of the old log is left; give one with --checkpoint")
    return max(heads, key=lambda head: head.size)


def _assess_database(log: Log, saved: Sequence[Checkpoint], policy: Policy | None) -> Loss:
    sequencer = log.sequencer
    for checkpoint in saved:
        check_signed(checkpoint, sequencer.keys)
    heard = list(saved)
    can_sign, kept, diverged = bool(sequencer.ring.load()), 0, False
    try:
        heard += sequencer.witness_heads(policy)
    except VlogError:  # A damaged database may not yield its policy.
        can_sign = False
    for checkpoint in heard:
        with suppress(EvidenceError):
            sequencer.learn(checkpoint)
    heads = [*sequencer.signed_heads(), *heard]
    try:
        heads.append(log.checkpoint())
    except EvidenceError:
        can_sign = False
    with suppress(EvidenceError), log.store.read() as snapshot:
        head = sequencer.tip(snapshot).head
        tree = stored_tree(snapshot, head.size, head.root)
        heads.append(sequencer.stored_checkpoint(snapshot))
        kept = head.size
        diverged = any(old.size <= kept and not tree.extends(old.size, old.root) for old in heads)
    return Loss(sequencer.keys, _largest(heads), kept, diverged, can_sign)


def _assess_remains(folder: Path, saved: Sequence[Checkpoint]) -> Loss:
    """The database is gone or unreadable, so the origin comes from a head that the key signed."""
    guard = Guard(folder)
    origin = _largest([*guard.read_unverified(), *saved]).origin
    keys = [key.vkey for key in KeyRing(folder / KEY_FILE, origin).load().values()]
    if not keys:
        raise UnavailableError(f"{folder} has neither a database nor a key; `vlog init` starts a new log")
    for checkpoint in saved:
        check_signed(checkpoint, keys)
    return Loss(keys, _largest([*guard.read(keys), *saved]), 0, False, False)


def assess_loss(
    folder: Path, database: str | None, saved: Sequence[Checkpoint], policy: Policy | None
) -> Loss:
    if not holds_files(folder):
        raise UnavailableError(f"there is no log in {folder}")
    try:
        log = Log(folder, database=database)
    except (EvidenceError, MissingDatabaseError):
        return _assess_remains(folder, saved)
    with log:
        return _assess_database(log, saved, policy)


def start_successor(
    folder: Path, database: str | None, loss: Loss, origin: str | None, seed: bytes | None, reason: str
) -> Path:
    """Put a new log in the old one's place. Returns where the old one now is, unable to sign."""
    if origin == loss.last_head.origin:
        raise InputError("the successor needs a new origin: witnesses hold the old one's history")
    names = (folder.with_name(f"{folder.name[:50]}.old-{number}") for number in count(1))
    aside = next(name for name in names if not name.exists())
    with building(folder) as draft:
        fill_new_log(draft, folder.name, origin, seed, database)
        with Log(draft, database=database) as log, log.sequencer.commit() as commit:
            if any(key.public_key == log.key().public_key for key in loss.keys):
                raise InputError("the successor needs a new key")
            commit.log_event(SUCCESSOR, by=LOCAL_SUBMITTER, reason=reason, **loss.details())
        with suppress(FileNotFoundError):
            (folder / KEY_FILE).rename(folder / f"{KEY_FILE}.sealed")
        sync_folder(folder)
        folder.rename(aside)
    return aside
