"""Connections, shared by all logs, so that a thousand logs hold no more open than a few do."""

import threading
from collections.abc import Hashable
from typing import Generic, Protocol, TypeVar

READ_PLACES = 20
READERS, WRITERS = threading.Semaphore(READ_PLACES), threading.Semaphore(12)
"""Places for connections to PostgreSQL that are in use, apart so that reads cannot starve appends. An idle one is
reused before another is opened, so these bound all that are open."""


def give_up_read_places(count: int) -> None:
    """For good, so that a server's two processes open no more together than one may."""
    for _ in range(count):
        READERS.acquire()


class _Closable(Protocol):
    def close(self) -> None: ...


Connection = TypeVar("Connection", bound=_Closable)


class IdleConnections(Generic[Connection]):
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._idle: list[tuple[Hashable, Connection]] = []
        self._turn = threading.Lock()

    def take(self, key: Hashable) -> Connection | None:
        with self._turn:
            for place in range(len(self._idle) - 1, -1, -1):
                if self._idle[place][0] == key:
                    return self._idle.pop(place)[1]
        return None

    def give(self, key: Hashable, connection: Connection) -> None:
        """Past the limit, the one that has been idle longest is closed."""
        with self._turn:
            self._idle.append((key, connection))
            oldest = self._idle.pop(0)[1] if len(self._idle) > self._limit else None
        if oldest is not None:
            oldest.close()

    def close(self, key: Hashable) -> None:
        while (connection := self.take(key)) is not None:
            connection.close()
