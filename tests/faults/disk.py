"""A SQLite VFS that knows which bytes a power cut would spare, and can fail any one write or sync."""

import shutil
from collections import defaultdict
from pathlib import Path

import apsw

_SECTOR = 512


class _Platter:
    """One file: its synced bytes, and the changes since, each an offset and bytes (None for a truncation)."""

    def __init__(self):
        self.synced, self.pending = b"", []

    def after(self, changes):
        data = bytearray(self.synced)
        for offset, written in changes:
            data += bytes(max(0, offset - len(data)))
            if written is None:
                del data[offset:]
            else:
                data[offset : offset + len(written)] = written
        return bytes(data)

    def sync(self):
        self.synced, self.pending = self.after(self.pending), []


def _some_sectors(changes, random):
    share = random.choice([0.5, 0.9, 0.99])
    for offset, written in changes:
        if written is None:
            pieces = [(offset, None)]
        else:
            starts = [0, *range(-offset % _SECTOR or _SECTOR, len(written), _SECTOR)]
            pieces = [(offset + a, written[a:b]) for a, b in zip(starts, [*starts[1:], None], strict=True)]
        yield from (piece for piece in pieces if random.random() < share)


class _File(apsw.VFSFile):
    def __init__(self, disk, path, name, flags):
        super().__init__(disk.base, name, flags)
        self._disk, self._path = disk, path

    def _change(self, kind, offset, written, really):
        def land():
            really()
            self._disk.platters[self._path].pending.append((offset, written))

        self._disk.step(f"{kind} of {self._path.name}", land)

    def xWrite(self, data, offset):  # noqa: N802
        write = super().xWrite
        self._change("write", offset, bytes(data), lambda: write(data, offset))

    def xTruncate(self, size):  # noqa: N802
        truncate = super().xTruncate
        self._change("truncation", size, None, lambda: truncate(size))

    def xSync(self, flags):  # noqa: N802
        platter = self._disk.platters[self._path]
        # After a failed sync Linux goes on showing the bytes, but never writes them.
        self._disk.step(f"sync of {self._path.name}", platter.sync, platter.pending.clear)


class Disk(apsw.VFS):
    """The default VFS within its `with` block. It watches one log, which must be closed at the start."""

    def __init__(self, folder, failing=None, lands=False, before_step=lambda disk: None):
        self.base = apsw.vfs_names()[0]
        self.folder, self.steps, self.failed = folder.resolve(), [], False
        self._failing, self._lands, self._before_step = failing, lands, before_step
        self.platters = defaultdict(_Platter)
        self.platters[self.folder / "log.db"].synced = (folder / "log.db").read_bytes()
        super().__init__("faulty", self.base, makedefault=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.unregister()
        apsw.set_default_vfs(self.base)

    def xOpen(self, name, flags):  # noqa: N802
        path = Path(name.filename() if isinstance(name, apsw.URIFilename) else name or "")
        if path.parent == self.folder:
            return _File(self, path, name, flags)
        return apsw.VFSFile(self.base, name, flags)

    def xDelete(self, name, sync_folder):  # noqa: N802
        self.platters.pop(Path(name), None)
        super().xDelete(name, sync_folder)

    def step(self, name, land, lose=lambda: None):
        self._before_step(self)
        self.steps.append(name)
        if len(self.steps) - 1 != self._failing:
            return land()
        self.failed = True
        land() if self._lands else lose()
        raise apsw.IOError("disk I/O error")

    def cut_power(self, directory, random=None):
        """Write to `directory` what the log is after a cut: no unsynced write, or a `random` part of them."""
        folder = directory / "logs" / "default"
        shutil.copytree(self.folder, folder, ignore=shutil.ignore_patterns("log.db*"))
        for path, platter in self.platters.items():
            spared = _some_sectors(platter.pending, random) if random else []
            (folder / path.name).write_bytes(platter.after(spared))
        if random and (newest := folder / "checkpoint").exists():  # The one other file that is not synced.
            note = newest.read_bytes()
            torn = note[: random.randrange(len(note))].ljust(len(note), b"\0")
            newest.write_bytes(random.choice([note, torn, b""]))
