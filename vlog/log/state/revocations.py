"""The `revoked` file: tokens that stay dead whatever the database says, since a restored one may predate it."""

from collections.abc import Iterable
from pathlib import Path

from vlog.system.files import append_durably, file_version

REVOKED_FILE = "revoked"


class Revocations:
    def __init__(self, folder: Path) -> None:
        self._path = folder / REVOKED_FILE
        self._on_disk: tuple[object, frozenset[str]] = (None, frozenset())
        self._seen: set[str] = set()

    def _read(self) -> frozenset[str]:
        if self._on_disk[0] != (version := file_version(self._path)):
            text = self._path.read_text(errors="replace") if version else ""
            self._on_disk = (version, frozenset(text.split()))
        return self._on_disk[1]

    def digests(self) -> frozenset[str]:
        return self._read() | self._seen

    def note(self, digests: Iterable[str]) -> None:
        """They bind this process even if the file cannot be written."""
        digests = set(digests)
        self._seen |= digests
        if new := digests - self._read():
            append_durably(self._path, (digest.encode() for digest in sorted(new)))
