"""Telling that a database has fallen behind what its log has signed."""

import os
from collections.abc import Iterable
from pathlib import Path

from vlog.errors import RollbackError
from vlog.log.stored import stored_tree
from vlog.store.sql import Head, Snapshot
from vlog.tlog.checkpoint import Checkpoint

_REVOKED_FILE = "revoked"


def newest_of(checkpoints: Iterable[Checkpoint]) -> Checkpoint | None:
    return max(checkpoints, key=lambda checkpoint: checkpoint.size, default=None)


def check_extends(snapshot: Snapshot, head: Head, signed: Iterable[Checkpoint]) -> None:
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
            f"the database {problem}. It was rolled back or replaced, so the log refuses to sign. "
            "Put the newest database back or, if that is lost, run `vlog successor` to start a log "
            "that records the loss"
        )


def note_revocation(folder: Path, digest: str) -> None:
    """Keep a revocation outside the database too: a restored one is still read, and may predate it."""
    with open(folder / _REVOKED_FILE, "a", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.write(f"\n{digest}")
        file.flush()
        os.fsync(file.fileno())


def noted_revocations(folder: Path) -> set[str]:
    path = folder / _REVOKED_FILE
    return set(path.read_text(errors="replace").split()) if path.exists() else set()
