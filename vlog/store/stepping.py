"""Long reads, in short snapshots.

An open snapshot keeps erased rows on disk: in SQLite's WAL, and in PostgreSQL for every tenant.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from vlog.store.snapshot import ReadStore, Snapshot

_STATEMENTS = 16


@contextmanager
def stepping(store: ReadStore) -> Iterator[Snapshot]:
    """Reads as a snapshot does, but moves on to a fresh one every few statements.

    So a row may lose parts, or go, between two statements. The caller must not wait inside the block.
    """
    with ExitStack() as held:
        current, count = held.enter_context(store.read()), 0

        def execute(sql: str, values: Sequence[Any] = ()) -> list[Any]:
            nonlocal current, count
            if count == _STATEMENTS:
                held.close()
                current, count = held.enter_context(store.read()), 0
            count += 1
            return current.execute(sql, values)

        moving = Snapshot(current.engine)  # The engine gives only its dialect.
        moving.execute = execute
        yield moving
