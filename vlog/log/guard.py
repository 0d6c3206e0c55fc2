"""The newest signed head, kept outside the database so that a restored database is noticed.

`checkpoint` is overwritten in place before each answer and is not synced. `checkpoint.synced` is
replaced atomically about once a second, and still stands if a power cut tears the other.
`checkpoint.lost` is a head that came from elsewhere, and that the database does not extend.
"""

import fcntl
import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from vlog.errors import VlogError
from vlog.files import locked_folder, write_durably
from vlog.tlog.checkpoint import Checkpoint, check_signed, parse_checkpoint
from vlog.tlog.note import VerifierKey

_SYNC_SECONDS = 1.0
_READ_BYTES = 16 << 10


@lru_cache(maxsize=64)
def _open_checkpoint(data: bytes, keys: tuple[VerifierKey, ...]) -> Checkpoint | None:
    try:
        checkpoint = parse_checkpoint(data)
        check_signed(checkpoint, keys)
    except VlogError:
        return None
    return checkpoint


def _read(path: Path | str) -> bytes:
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return b""
    try:
        return os.read(descriptor, _READ_BYTES)
    finally:
        os.close(descriptor)


class Guard:
    def __init__(self, folder: Path) -> None:
        self._newest_path = folder / "checkpoint"
        self._synced_path = folder / "checkpoint.synced"
        self._lost_path = folder / "checkpoint.lost"
        self._paths = tuple(map(str, (self._lost_path, self._synced_path, self._newest_path)))
        self._written: dict[bytes, Checkpoint] = {}
        self._sync_due = 0.0

    def _open(self, data: bytes, keys: Sequence[VerifierKey]) -> Checkpoint | None:
        if not data:
            return None
        return self._written.get(data) or _open_checkpoint(data, tuple(keys))

    def read(self, keys: Sequence[VerifierKey]) -> list[Checkpoint]:
        """The heads that these keys signed. Call it before reading the database, which is never behind."""
        found = (self._open(_read(path), keys) for path in self._paths)
        return [checkpoint for checkpoint in found if checkpoint is not None]

    def read_unverified(self) -> list[Checkpoint]:
        found = []
        for path in self._paths:
            with suppress(VlogError):
                found.append(parse_checkpoint(_read(path)))
        return found

    def record_lost(self, checkpoint: Checkpoint, keys: Sequence[VerifierKey]) -> None:
        """Without its cosignatures, which can be long. An older record that is larger is kept."""
        own = tuple(signature for key in keys for signature in checkpoint.note.signatures_by(key)[:1])
        with locked_folder(self._lost_path.parent):
            old = self._open(_read(self._lost_path), keys)
            if old is None or old.size < checkpoint.size:
                write_durably(self._lost_path, checkpoint.note._replace(signatures=own).encode())

    def advance(
        self,
        checkpoint: Checkpoint,
        keys: Sequence[VerifierKey],
        vet: Callable[[Checkpoint], None],
        sync: bool,
    ) -> None:
        """Record a head, unless a larger one is there. `vet` sees the one there first, and may refuse."""
        descriptor = os.open(self._newest_path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            old_data = os.read(descriptor, _READ_BYTES)
            old = self._open(old_data, keys) or self._open(_read(self._synced_path), keys)
            if old is not None:
                vet(old)
                checkpoint = max(checkpoint, old, key=lambda head: head.size)
            data = checkpoint.encode()
            if data != old_data:
                self._written = {data: checkpoint}
                if os.pwrite(descriptor, data, 0) != len(data):
                    raise OSError("the checkpoint file was written only in part")
                if len(data) < len(old_data):
                    os.ftruncate(descriptor, len(data))
            if sync or time.monotonic() >= self._sync_due:
                write_durably(self._synced_path, data)
                self._sync_due = time.monotonic() + _SYNC_SECONDS
        finally:
            os.close(descriptor)
