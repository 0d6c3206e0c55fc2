"""What an append answers."""

from typing import Any, NamedTuple

from vlog.tlog.checkpoint import Checkpoint


class Placement(NamedTuple):
    """Where a sent entry stands in the log."""

    seq: int
    hash: str | None
    duplicate: bool
    source_check: str | None = None
    removed: bool = False
    """A duplicate of a source's row that is gone; `seq` is then that of a removal event."""
    proof: bytes = b""

    def to_json(self) -> dict[str, Any]:
        fields = {"seq": self.seq, "hash": self.hash, "duplicate": self.duplicate}
        if self.removed:
            fields["removed"] = True
        return fields if self.source_check is None else {**fields, "source_check": self.source_check}


class Appended(NamedTuple):
    checkpoint: Checkpoint
    """A signed head that covers every placement."""
    placements: list[Placement]
