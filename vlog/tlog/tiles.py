"""C2SP tlog-tiles: paths and entry bundles."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from vlog.errors import InputError
from vlog.tlog.encoding import HASH_SIZE
from vlog.tlog.tree import Tree

HEIGHT = 8
WIDTH = 1 << HEIGHT
IMMUTABLE = "public, max-age=31536000, immutable"
"""The Cache-Control of a tile."""
_PATH = re.compile(r"tile/(entries|[0-9]{1,2})/((?:x[0-9]{3}/){0,6}[0-9]{3})(?:\.p/([0-9]{1,3}))?")


class Tile(NamedTuple):
    """A tile of hashes or, with `level` None, the entry bundle under a tile of level 0."""

    level: int | None
    number: int
    width: int = WIDTH

    def path(self) -> str:
        groups = f"{self.number:,}".split(",")
        number = "/".join([*(f"x{group:0>3}" for group in groups[:-1]), f"{groups[-1]:0>3}"])
        partial = f".p/{self.width}" if self.width < WIDTH else ""
        return f"tile/{'entries' if self.level is None else self.level}/{number}{partial}"

    def exists_in(self, size: int) -> bool:
        return self.number * WIDTH + self.width <= size >> HEIGHT * (self.level or 0)


def tiles_between(old_size: int, new_size: int) -> Iterator[Tile]:
    """The tiles of hashes that a tree has and an earlier one lacked, level by level."""
    for level in range(-(-new_size.bit_length() // HEIGHT)):
        first, end = old_size >> level * HEIGHT, new_size >> level * HEIGHT
        for number in range(first // WIDTH, -(-end // WIDTH) if first < end else 0):
            yield Tile(level, number, min(WIDTH, end - number * WIDTH))


def tile_hashes(tree: Tree, tile: Tile) -> list[bytes]:
    start = tile.number * WIDTH
    return [tree.node((tile.level or 0) * HEIGHT, index) for index in range(start, start + tile.width)]


def parse_tile_path(path: str) -> Tile:
    if match := _PATH.fullmatch(path):
        level = None if match[1] == "entries" else int(match[1])
        tile = Tile(level, int(re.sub("[x/]", "", match[2])), int(match[3] or WIDTH))
        if tile.width and (level or 0) < 64 and tile.path() == path:
            return tile
    raise InputError("not a tlog-tiles path")


def format_bundle(leaves: Iterable[bytes]) -> bytes:
    return b"".join(len(leaf).to_bytes(2) + leaf for leaf in leaves)


def parse_bundle(data: bytes) -> list[bytes]:
    leaves: list[bytes] = []
    end = 0
    while end < len(data):
        start = end + 2
        end = start + int.from_bytes(data[end:start])
        if end > len(data):
            raise InputError("an entry bundle ends in the middle of an entry")
        if len(leaves) == WIDTH:
            raise InputError(f"an entry bundle holds more than {WIDTH} entries")
        leaves.append(data[start:end])
    return leaves


def split_hashes(data: bytes) -> list[bytes]:
    return [data[start : start + HASH_SIZE] for start in range(0, len(data), HASH_SIZE)]
