"""Proofs and tiles, each checked against a signed root on its way out."""

from collections.abc import Collection, Iterable

from vlog.errors import (
    EvidenceError,
    InputError,
    NotFoundError,
    TrustError,
)
from vlog.log.checked.rows import prove_entry
from vlog.log.state.state import LogBase
from vlog.log.state.witnessed import read_witnessed
from vlog.store.snapshot import Snapshot
from vlog.tlog.checkpoint import Checkpoint
from vlog.tlog.merkle import leaf_hash
from vlog.tlog.tiles import WIDTH, Tile, format_bundle, tile_hashes
from vlog.tlog.tree import Tree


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


class Proving(LogBase):
    def witnessed_checkpoint(self) -> Checkpoint:
        policy = self.policy()
        if policy is None:
            raise NotFoundError("this log has no witnesses; `vlog serve --policy FILE` gives it some")
        checkpoint = read_witnessed(self.folder, policy)
        if checkpoint is None:
            raise NotFoundError("no head of this log has met its policy's quorum yet")
        return checkpoint

    def prove(self, seq: int, hide: Collection[str] = (), witnessed: bool = False) -> bytes:
        """A witnessed proof raises TrustError while the quorum has not yet covered the entry."""
        self.content(seq)
        [proof] = self.prove_all([(seq, hide)])
        if witnessed:
            policy = self.policy()
            if policy is None:
                raise InputError("this log has no witnesses; `vlog serve --policy FILE` gives it some")
            checkpoint = read_witnessed(self.folder, policy)
            if checkpoint is None or checkpoint.size < seq:
                raise TrustError(f"no head that covers seq {seq} has met the quorum yet")
            [proof] = self.prove_all([(seq, hide)], checkpoint)
        return proof

    def prove_all(
        self, wanted: Iterable[tuple[int, Collection[str]]], checkpoint: Checkpoint | None = None
    ) -> list[bytes]:
        """`wanted` holds each seq with the parts to withhold."""
        with self.signed_tree(checkpoint) as view:
            return [prove_entry(*view, seq, hide) for seq, hide in wanted]

    def sealed_removals(self, cursor: int, limit: int) -> list[tuple[int, bytes]]:
        """The evidence of what successors have removed, each with the cursor that follows it."""
        with self.store.read() as snapshot:
            return snapshot.sealed_removals(cursor, limit)

    def inclusion_proof(self, seq: int, size: int | None) -> tuple[int, list[bytes]]:
        with self.signed_tree() as (_, tree, _):
            size = published_size(tree, size)
            if not 1 <= seq <= size:
                raise NotFoundError(f"a tree of size {size} has no seq {seq}")
            return size, tree.prove_inclusion(seq - 1, size)

    def consistency_proof(self, old_size: int, new_size: int | None) -> tuple[int, list[bytes]]:
        with self.signed_tree() as (_, tree, _):
            new_size = published_size(tree, new_size)
            if old_size > new_size:
                raise InputError(f"from ({old_size}) is larger than to ({new_size})")
            return new_size, tree.prove_consistency(old_size, new_size)

    def tile(self, tile: Tile) -> bytes:
        with self.signed_tree() as (snapshot, tree, _):
            return read_tile(snapshot, tree, tile)
