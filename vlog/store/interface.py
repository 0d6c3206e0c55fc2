"""What the log needs of a database: consistent snapshots, and one durable writer at a time."""

from contextlib import AbstractContextManager
from typing import Protocol

from vlog.store.snapshot import ReadStore
from vlog.store.transaction import Transaction


class Store(ReadStore, Protocol):
    def write(self) -> AbstractContextManager[Transaction]:
        """Hold the log's write lock. A clean exit means that all up to here is durable.

        If the exit itself raises, the outcome is unknown. An older format is migrated first, if that is allowed.
        """

    def upgrade(self) -> int:
        """Migrate to the newest format, or raise. Returns the format that was found."""

    def scrub(self) -> None:
        """Clear what is left of removed rows from the store's files, as far as the engine allows."""

    def close(self) -> None: ...
