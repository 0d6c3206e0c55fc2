"""The commit in which an administrator's order is carried out."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Protocol

from vlog.entry.fields import LOCAL_SUBMITTER
from vlog.log.checked.rows import prove_entries
from vlog.log.state.state import LogState
from vlog.log.state.successors import OpenLog, Successors
from vlog.log.write.commit import Commit
from vlog.log.write.sealed import SealedCommit
from vlog.log.write.sequencer import Sequencer
from vlog.store.interface import Store
from vlog.verify.sealing import SealedRemoval


class _Writable(OpenLog, Protocol):
    sequencer: Sequencer


Ordered = AbstractContextManager[tuple[Commit | SealedCommit, str]]
Administer = Callable[[str | None], Ordered]
"""Takes an admin token's digest, or None for `local`. Gives a commit, and the name of whoever orders it."""


@contextmanager
def _own(sequencer: Sequencer, admin: str | None) -> Iterator[tuple[Commit, str]]:
    with sequencer.commit() as commit:
        yield commit, LOCAL_SUBMITTER if admin is None else commit.authorize(admin, "admin").name


@contextmanager
def _sealed(
    state: LogState, store: Store, successors: Successors[Any], admin: str | None
) -> Iterator[tuple[SealedCommit, str]]:
    """The successor commits first. After a crash in between, the same command finishes the work."""
    successor: _Writable = successors.signing()
    successor.sequencer.inquire()
    with store.write() as transaction:
        with _own(successor.sequencer, admin) as (inner, by):
            yield (commit := SealedCommit(transaction, inner, state.history.origin, state.config())), by
        if commit.removal:
            number, ranges, seq = commit.removal
            [proof] = prove_entries(successor.state.store, inner.checkpoint, [(seq, ())])
            evidence = SealedRemoval(successors.handovers(), proof.decode())
            transaction.add_sealed_removal(number, ranges, evidence.encode())


def administer(state: LogState, store: Store, sequencer: Sequencer, admin: str | None) -> Ordered:
    return _sealed(state, store, state.successors, admin) if state.successors else _own(sequencer, admin)
