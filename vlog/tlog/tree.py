"""A tree read from untrusted tiles. Every hash that comes out has been checked against the root."""

from collections.abc import Callable, Sequence

from vlog.errors import EvidenceError
from vlog.tlog import merkle
from vlog.tlog.encoding import HASH_SIZE

ReadTile = Callable[[int, int, int], Sequence[bytes]]
"""Takes a tile's level, number and width, and returns its hashes."""

_CACHED_TILES = 256


class Tree:
    """The tree with a trusted size and root, stored in tiles of 2**height hashes.

    The partial tiles, one a level at most, are checked together against the root; a full tile is
    checked against its hash in the tile above. So a proof reads O(log n) hashes.
    """

    def __init__(self, size: int, root: bytes, read_tile: ReadTile, height: int) -> None:
        self.size = size
        self.root = root
        self._read_tile = read_tile
        self._height = height
        self._full: dict[tuple[int, int], list[list[bytes]]] = {}
        self._partial: dict[tuple[int, int], list[list[bytes]]] = {}
        for level in range(-(-size.bit_length() // height)):
            number, width = divmod(size >> level * height, 1 << height)
            if width:
                self._partial[level, number] = self._load(level, number, width)
        if self.root_at(size) != root:
            raise EvidenceError(f"the tree's right edge does not hash to its root at size {size:,}")

    def node(self, level: int, index: int) -> bytes:
        if not 0 <= index < self.size >> level:
            raise ValueError("the node lies outside the tree")
        tile_level, layer = divmod(level, self._height)
        number, offset = divmod(index, 1 << self._height - layer)
        return self._tile(tile_level, number)[layer][offset]

    def root_at(self, size: int) -> bytes:
        return self._span_hash(0, size)

    def extends(self, size: int, root: bytes) -> bool:
        return size <= self.size and self.root_at(size) == root

    def frontier(self, size: int | None = None) -> merkle.Frontier:
        size = self.size if size is None else size
        return merkle.Frontier(size, (self.node(*node) for node in merkle.span_nodes(0, size)))

    def prove_inclusion(self, index: int, size: int) -> list[bytes]:
        return [self._span_hash(*span) for span in merkle.inclusion_spans(index, size)]

    def prove_consistency(self, old_size: int, new_size: int) -> list[bytes]:
        return [self._span_hash(*span) for span in merkle.consistency_spans(old_size, new_size)]

    def _span_hash(self, start: int, end: int) -> bytes:
        return merkle.join_nodes([self.node(*node) for node in merkle.span_nodes(start, end)])

    def _tile(self, level: int, number: int) -> list[list[bytes]]:
        layers = self._partial.get((level, number)) or self._full.get((level, number))
        if layers is None:
            layers = self._load(level, number, 1 << self._height)
            if layers[-1][0] != self.node((level + 1) * self._height, number):
                raise EvidenceError(f"{self._describe(level, number)} do not hash to the tree's root")
            if len(self._full) >= _CACHED_TILES:
                self._full.clear()
            self._full[level, number] = layers
        return layers

    def _load(self, level: int, number: int, width: int) -> list[list[bytes]]:
        """A tile's hashes, and above them each layer of nodes that they complete."""
        layer = list(self._read_tile(level, number, width))
        if len(layer) != width or any(type(item) is not bytes or len(item) != HASH_SIZE for item in layer):
            raise EvidenceError(f"{self._describe(level, number)} are missing or malformed")
        layers = [layer]
        while len(layer) > 1:
            layer = list(map(merkle.node_hash, layer[::2], layer[1::2]))
            layers.append(layer)
        return layers

    def _describe(self, level: int, number: int) -> str:
        span = 1 << (level + 1) * self._height
        return f"the hashes over leaves {number * span:,} to {min((number + 1) * span, self.size) - 1:,}"
