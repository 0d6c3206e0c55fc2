"""A follower's memory: the last good checkpoint, and that tree's hashes.

The hashes (32 bytes a leaf) are what proves a fork once the log has stopped serving the older history.
"""

from typing import NamedTuple

from vlog.system.state_file import Format, Sql
from vlog.tlog.checkpoint import Checkpoint, parse_checkpoint
from vlog.tlog.tiles import HEIGHT, split_hashes
from vlog.tlog.tree import Tree

FORMAT = Format(
    "a monitor's state",
    b"vlmo",
    1,
    """CREATE TABLE good (checkpoint BLOB NOT NULL, seen_at_ms INTEGER NOT NULL, last_leaf BLOB);
    CREATE TABLE tiles (level INTEGER, number INTEGER, hashes BLOB NOT NULL, PRIMARY KEY (level, number));
    CREATE TABLE ahead (seen_by TEXT PRIMARY KEY, checkpoint BLOB NOT NULL, seen_at_ms INTEGER NOT NULL)""",
)


class Good(NamedTuple):
    checkpoint: Checkpoint
    seen_at_ms: int
    last_leaf: bytes | None


class Sighting(NamedTuple):
    """A checkpoint that the log signed and showed to someone else."""

    seen_by: str
    checkpoint: Checkpoint
    seen_at_ms: int


class Mirror:
    """For the length of one transaction."""

    def __init__(self, sql: Sql) -> None:
        self._sql = sql

    def good(self) -> Good | None:
        rows = self._sql("SELECT checkpoint, seen_at_ms, last_leaf FROM good")
        return next((Good(parse_checkpoint(note), *rest) for note, *rest in rows), None)

    def set_good(self, good: Good) -> None:
        self._sql("DELETE FROM good; INSERT INTO good VALUES (?, ?, ?)", good.checkpoint.encode(), *good[1:])

    def tree(self, checkpoint: Checkpoint) -> Tree:
        def read_tile(level: int, number: int, width: int) -> list[bytes]:
            rows = self._sql("SELECT hashes FROM tiles WHERE level = ? AND number = ?", level, number)
            return split_hashes(rows[0][0])[:width] if rows else []

        return Tree(checkpoint.size, checkpoint.root, read_tile, HEIGHT)

    def put_tile(self, level: int, number: int, hashes: list[bytes]) -> None:
        self._sql("REPLACE INTO tiles VALUES (?, ?, ?)", level, number, b"".join(hashes))

    def ahead(self) -> list[Sighting]:
        """Sightings that were too large to check when they were made."""
        rows = self._sql("SELECT seen_by, checkpoint, seen_at_ms FROM ahead")
        return [Sighting(seen_by, parse_checkpoint(note), time) for seen_by, note, time in rows]

    def set_ahead(self, sightings: list[Sighting]) -> None:
        """Keeps the first for each witness: a log that shows it ever larger checkpoints must still reach that one."""
        self._sql("DELETE FROM ahead")
        for seen_by, checkpoint, time in sightings:
            self._sql("INSERT OR IGNORE INTO ahead VALUES (?, ?, ?)", seen_by, checkpoint.encode(), time)
