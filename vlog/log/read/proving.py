"""Proofs and tiles, each checked against a signed root on its way out."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager

from vlog.api.paging import Page
from vlog.api.removals import SealedEvidence
from vlog.errors import EvidenceError, InputError, NotFoundError, RollbackError, TrustError
from vlog.log.checked.rows import prove_entries, stored_tree
from vlog.log.state.rollback import check_extends
from vlog.log.state.state import LogState
from vlog.log.state.witnessed import read_witnessed
from vlog.store.snapshot import Snapshot
from vlog.tlog.checkpoint import Checkpoint
from vlog.tlog.merkle import leaf_hash
from vlog.tlog.tiles import WIDTH, Tile, format_bundle, tile_hashes
from vlog.tlog.tree import Tree

_SEALED_AT_ONCE = 100
"""The most removals in a page. Each is of one step, and so of some tens of kilobytes."""


def published_size(tree: Tree, size: int | None) -> int:
    if size is not None and size > tree.size:
        raise NotFoundError(f"the log has signed no tree of size {size}: it has {tree.size:,} entries")
    return tree.size if size is None else size


def read_tile(snapshot: Snapshot, tree: Tree, tile: Tile) -> bytes:
    if not tile.exists_in(tree.size):
        raise NotFoundError("the signed tree has no such tile")
    start, hashes = tile.number * WIDTH, tile_hashes(tree, tile)
    if tile.level is not None:
        return b"".join(hashes)
    leaves = [leaf.encode() for leaf in snapshot.leaves(start + 1, start + tile.width)]
    if list(map(leaf_hash, leaves)) != hashes:
        raise EvidenceError("the stored leaves do not match the tree")
    return format_bundle(leaves)


class Proving:
    def __init__(self, state: LogState, newest: Callable[[], Checkpoint]) -> None:
        """`newest` gives the log's newest checkpoint."""
        self._state, self._newest = state, newest

    def provable_checkpoint(self) -> Checkpoint:
        """The newest or, after a rollback, the one that the database holds, so that what is left can be proved."""
        try:
            return self._newest()
        except RollbackError:
            with self._state.store.read() as snapshot:
                checkpoint = self._state.history.stored_checkpoint(snapshot)
                check_extends(snapshot, snapshot.head(), [checkpoint])
            return checkpoint

    @contextmanager
    def _signed_tree(self) -> Iterator[tuple[Snapshot, Tree]]:
        checkpoint = self.provable_checkpoint()
        with self._state.store.read() as snapshot:
            yield snapshot, stored_tree(snapshot, checkpoint.size, checkpoint.root)

    def witnessed_checkpoint(self) -> Checkpoint:
        policy = self._state.policy()
        if policy is None:
            raise NotFoundError("this log has no witnesses; `vlog serve --policy FILE` gives it some")
        checkpoint = read_witnessed(self._state.folder, policy)
        if checkpoint is None:
            raise NotFoundError("no head of this log has met its policy's quorum yet")
        return checkpoint

    def prove(self, seq: int, hide: Collection[str] = (), witnessed: bool = False) -> bytes:
        """A witnessed proof raises TrustError while the quorum has not yet covered the entry."""
        self._state.content(seq)
        [proof] = self.prove_all([(seq, hide)], carries=bool)
        if witnessed:
            policy = self._state.policy()
            if policy is None:
                raise InputError("this log has no witnesses; `vlog serve --policy FILE` gives it some")
            checkpoint = read_witnessed(self._state.folder, policy)
            if checkpoint is None or checkpoint.size < seq:
                raise TrustError(f"no head that covers seq {seq} has met the quorum yet")
            [proof] = self.prove_all([(seq, hide)], checkpoint, bool)
        return proof

    def prove_all(
        self,
        wanted: Iterable[tuple[int, Collection[str]]],
        checkpoint: Checkpoint | None = None,
        carries: Callable[[str], bool] | None = None,
    ) -> list[bytes]:
        """A proof for each seq, with those parts withheld, and the kept texts that `carries` chooses."""
        return prove_entries(self._state.store, checkpoint or self.provable_checkpoint(), wanted, carries)

    def sealed_removals(self, cursor: int | None, limit: int) -> Page[SealedEvidence]:
        limit = min(limit, _SEALED_AT_ONCE)
        with self._state.store.read() as snapshot:
            found = list(map(SealedEvidence._make, snapshot.sealed_removals(cursor or 0, limit)))
        return Page(found, found[-1].id if len(found) == limit else None)

    def inclusion_proof(self, seq: int, size: int | None) -> tuple[int, list[bytes]]:
        with self._signed_tree() as (_, tree):
            size = published_size(tree, size)
            if not 1 <= seq <= size:
                raise NotFoundError(f"a tree of size {size} has no seq {seq}")
            return size, tree.prove_inclusion(seq - 1, size)

    def consistency_proof(self, old_size: int, new_size: int | None) -> tuple[int, list[bytes]]:
        with self._signed_tree() as (_, tree):
            new_size = published_size(tree, new_size)
            if old_size > new_size:
                raise InputError(f"from ({old_size}) is larger than to ({new_size})")
            return new_size, tree.prove_consistency(old_size, new_size)

    def tile(self, tile: Tile) -> bytes:
        with self._signed_tree() as (snapshot, tree):
            return read_tile(snapshot, tree, tile)
