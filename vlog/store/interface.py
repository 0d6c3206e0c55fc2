"""What the log needs of a database: consistent snapshots, and one durable writer at a time."""

from contextlib import AbstractContextManager
from typing import Protocol

from vlog.store.snapshot import Snapshot, Transaction


class Store(Protocol):
    shared: bool
    """Whether nodes with folders of their own write to it."""

    def read(self) -> AbstractContextManager[Snapshot]:
        """A consistent view, from any thread. It never blocks a writer."""

    def write(self) -> AbstractContextManager[Transaction]:
        """Hold the log's write lock. A clean exit means that all up to here is durable.

        If the exit itself raises, the outcome is unknown. An older format is migrated first, if that is allowed.
        """

    def upgrade(self) -> int:
        """Migrate to the newest format, or raise. Returns the format that was found."""

    def check_structure(self) -> None:
        """Raise EvidenceError if an index or a table's definition could hide rows from queries."""

    def scrub(self) -> None:
        """Clear what is left of removed rows from the store's files, as far as the engine allows."""

    def close(self) -> None: ...
