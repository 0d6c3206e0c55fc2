"""Clearing the last traces of removed rows from a SQLite file.

`secure_delete` zeroes a row where it lies. But when SQLite 3.50 rebuilds a page to move rows, it leaves
their old bytes in the page's unused middle, where a later delete never looks (3.55 does not). VACUUM would
clear those, but locks out every writer while it rewrites the file. So the middles are zeroed in place.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial

import apsw

from vlog.errors import UnavailableError

_HEADER_SIZES = {2: 12, 5: 12, 10: 8, 13: 8}  # By the type byte of a b-tree page.
_PAGES_READ_AT_ONCE = 256
_PAGES_A_TURN = 2000
_PATIENCE_SECONDS = 30


def _unused(page: bytes, page_count: int) -> tuple[int, int] | None:
    """The unused middle of a b-tree page, if it is not all zeros."""
    # Any other page starts with a page number, whose top byte must not pass for a type.
    if page[0] not in _HEADER_SIZES or page[0] <= page_count >> 24:
        return None
    start = _HEADER_SIZES[page[0]] + 2 * int.from_bytes(page[3:5])
    end = int.from_bytes(page[5:7]) or 1 << 16
    return (start, end) if start < end <= len(page) and page.count(0, start, end) < end - start else None


def _checkpoint(connection: apsw.Connection, mode: str) -> bool:
    [(busy, frames, copied)] = connection.execute(f"PRAGMA wal_checkpoint({mode})").fetchall()
    return not busy and frames == copied


def _insist(attempt: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not attempt():
        if time.monotonic() > deadline:
            raise UnavailableError(
                "the removal is logged, but a long read keeps old copies in the files; "
                "run the command again with --yes when that has ended"
            )
        time.sleep(0.05)


def _suspects(file: apsw.VFSFile, page_size: int) -> Iterator[list[int]]:
    """The offsets of pages to clear, some at a time. The first page holds only the schema."""
    size = file.xFileSize()
    found = []
    for start in range(page_size, size, page_size * _PAGES_READ_AT_ONCE):
        data = file.xRead(min(page_size * _PAGES_READ_AT_ONCE, size - start), start)
        places = range(0, len(data) - page_size + 1, page_size)
        found += [start + at for at in places if _unused(data[at : at + page_size], size // page_size)]
        if len(found) >= _PAGES_A_TURN:
            yield found
            found = []
    yield found


def scrub(connection: apsw.Connection, write_lock: Callable[[], AbstractContextManager[object]]) -> None:
    """`write_lock` must commit a change as it ends, which makes every connection drop its cached pages."""
    connection.set_busy_timeout(100)  # Writers wait while a checkpoint does.
    page_size: int = connection.pragma("page_size")
    # Through SQLite's own file layer: closing a descriptor of our own would drop this process's locks.
    flags = apsw.SQLITE_OPEN_MAIN_DB | apsw.SQLITE_OPEN_READWRITE
    file = apsw.VFSFile(connection.open_vfs, connection.filename, [flags, 0])

    # The pointer maps of auto-vacuum, which an operator may have turned on, can pass for b-tree pages.
    map_every = (page_size // 5 + 1) * page_size if connection.pragma("auto_vacuum") else None

    def clear(offsets: list[int]) -> bool:
        with write_lock():
            # With no writer and the whole WAL copied, nothing else can write to the file.
            if not _checkpoint(connection, "PASSIVE"):
                return False
            page_count = file.xFileSize() // page_size
            for offset in offsets:
                if map_every and offset % map_every == page_size:
                    continue
                if span := _unused(file.xRead(page_size, offset), page_count):
                    file.xWrite(bytes(span[1] - span[0]), offset + span[0])
            file.xSync(apsw.SQLITE_SYNC_FULL)
        return True

    try:
        _insist(lambda: _checkpoint(connection, "TRUNCATE"))
        for offsets in _suspects(file, page_size):
            _insist(partial(clear, offsets))
        _insist(lambda: _checkpoint(connection, "TRUNCATE"))
    finally:
        file.xClose()
