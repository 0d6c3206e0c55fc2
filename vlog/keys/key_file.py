"""The `key` file: one PEM block, or two while a key is being rotated."""

import re
from collections.abc import Sequence
from pathlib import Path

from vlog.keys.seeds import LogKey, format_seed, parse_seed
from vlog.system.files import file_version, remove_drafts, write_durably

_BLOCK_END = re.compile(rb"(?<=-----END PRIVATE KEY-----)")


class KeyRing:
    def __init__(self, path: Path, origin: str) -> None:
        self._path = path
        self._origin = origin
        self._loaded: tuple[object, dict[str, LogKey]] = (None, {})
        self.load()

    def load(self) -> dict[str, LogKey]:
        """By vkey, oldest first; none in a copy without the file. Another process may have rotated them."""
        if (version := file_version(self._path)) is None:
            return {}
        if self._loaded[0] != version:
            *blocks, rest = _BLOCK_END.split(self._path.read_bytes())
            keys = [LogKey(self._origin, parse_seed(block, self._path)) for block in blocks or [rest]]
            self._loaded = (version, {str(key.vkey): key for key in keys})
        return self._loaded[1]

    def replace(self, keys: Sequence[LogKey]) -> None:
        """Call it under the log's write lock."""
        remove_drafts(self._path)  # One could keep a key that is being destroyed.
        write_durably(self._path, b"".join(format_seed(key.seed) for key in keys))
