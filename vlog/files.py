"""Files that survive a crash whole or not at all."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_private_folder(folder: Path) -> None:
    """Create a folder and its missing parents with mode 0700, durably."""
    if not folder.is_dir():
        make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        sync_folder(folder.parent)


def write_durably(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


def _draft_prefix(path: Path) -> str:
    return f".{path.name}."


def remove_drafts(path: Path) -> None:
    """Remove what `replacing` left when it was killed. Hold a lock that keeps the file's other writers out."""
    for draft in path.parent.iterdir():
        if draft.name.startswith(_draft_prefix(path)):
            draft.unlink()


@contextmanager
def replacing(path: Path, mode: int = 0o600) -> Iterator[IO[bytes]]:
    """Replace a file. A crash or an error leaves the old bytes or the new."""
    path.parent.stat()  # So that an error names the folder, not the draft.
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=_draft_prefix(path))
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        Path(draft).replace(path)
    except BaseException:
        Path(draft).unlink(missing_ok=True)
        raise
    sync_folder(path.parent)


@contextmanager
def locked_folder(folder: Path) -> Iterator[None]:
    """Take turns with other processes at files that are replaced, and so cannot hold a lock themselves."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def holds_files(folder: Path) -> bool:
    """True also for the remains of a log or witness, which a new, empty one must never replace."""
    return folder.is_dir() and any(folder.iterdir())


@contextmanager
def building(folder: Path) -> Iterator[Path]:
    """Fill a folder beside its place and then move it in, so that a crash leaves all of it or none."""
    make_private_folder(folder.parent)
    draft = Path(tempfile.mkdtemp(dir=folder.parent, prefix=".new-"))
    try:
        yield draft
        sync_folder(draft)
        draft.rename(folder)
        sync_folder(folder.parent)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
