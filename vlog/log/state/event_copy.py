"""The `events` file: a copy of the log events, so that a restored database cannot make the log forget them.

An event is copied after its commit is durable, and before any head that covers it is signed.
"""

import mmap
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import orjson

from vlog.entry.events import previous_event
from vlog.entry.fields import LOG_EVENT, Entry
from vlog.errors import UnavailableError
from vlog.log.checked.events import Config, events_after
from vlog.log.checked.rows import stored_tree
from vlog.store.snapshot import Head, Snapshot
from vlog.system.files import FileVersion, append_durably, file_version, locked_folder

EVENTS_FILE = "events"
_FAMILY = b"vlog-events/"


class Copied(NamedTuple):
    """An event, with the tree that ends in it."""

    size: int
    root: bytes
    event: Entry


def _line(form: bytes, body: bytes) -> bytes:
    return b"%b %08x %b" % (form, zlib.crc32(form + body), body)


def _format(event: Entry, root: bytes) -> bytes:
    body = orjson.dumps((event.seq, root.hex(), event.logged_at_ms, event.tool_name, event.details))
    return _line(_FAMILY + b"1", body)


def _parse(line: bytes) -> Copied | None:
    """None for a line that is damaged, as by a crash."""
    form, _, rest = (line := line.rstrip(b"\r\n")).partition(b" ")
    if line != _line(form, body := rest[9:]):
        return None
    if form != _FAMILY + b"1":
        raise UnavailableError(f"the log's {EVENTS_FILE} file has a newer format. Upgrade vlog")
    seq, root, time, name, details = orjson.loads(body)
    return Copied(seq, bytes.fromhex(root), Entry(seq, time, LOG_EVENT, tool_name=name, details=details))


class EventCopy:
    def __init__(self, folder: Path) -> None:
        self._path = folder / EVENTS_FILE
        self._last: tuple[object, Copied | None] = (None, None)
        self._config: tuple[object, Config | None] = (None, None)

    def version(self) -> FileVersion | None:
        return file_version(self._path)

    def last(self) -> Copied | None:
        """Read it before the database, which then cannot be behind."""
        if self._last[0] != (version := self.version()):
            self._last = (version, self._read_last() if version and version[0] else None)
        return self._last[1]

    def _read_last(self) -> Copied | None:
        with self._path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            end = len(data)
            while end > 0:
                start = data.rfind(b"\n", 0, end)
                if copied := _parse(data[start + 1 : end]):
                    return copied
                end = start
        return None

    def __iter__(self) -> Iterator[Copied]:
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            yield from filter(None, map(_parse, file))

    def config(self) -> Config | None:
        """What the events add up to. None without the file, or if one of them is damaged."""
        if self._config[0] != (version := self.version()):
            self._config = (version, self._replay() if version else None)
        return self._config[1]

    def _replay(self) -> Config | None:
        config = Config()
        for copied in self:
            if previous_event(copied.event) != config.last_event:
                return None
            config.apply(copied.event)
        return config

    def catch_up(self, snapshot: Snapshot, head: Head) -> None:
        """Copy the events up to a head that is durable, and is known to extend the last one copied."""
        with locked_folder(self._path.parent):
            last, tree = self.last(), stored_tree(snapshot, head.size, head.root)
            events = events_after(snapshot, tree, head.last_event, last.size if last else 0)
            append_durably(self._path, (_format(event, tree.root_at(event.seq)) for event in events))
