"""The `key` file: one PEM block, or two while a key is being rotated."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from vlog.keys.secrets import Secrets, SeedSecrets
from vlog.keys.seeds import format_seed, parse_seed
from vlog.keys.signers import SeedSigner, Signer
from vlog.system.files import file_version, remove_drafts, write_durably

_BLOCK_END = re.compile(rb"(?<=-----END PRIVATE KEY-----)")


class _Keys(NamedTuple):
    version: object
    seeds: dict[str, bytes]
    signers: dict[str, Signer]
    secrets: dict[str, Secrets]


class KeyFile:
    """Both a `SignerRing` and a `SecretsRing`. It is read again whenever it changes."""

    def __init__(self, path: Path, origin: str) -> None:
        self._path = path
        self._origin = origin
        self._loaded = _Keys(None, {}, {}, {})
        self._load()

    def _load(self) -> _Keys:
        if (keys := self._loaded).version != (version := file_version(self._path)):
            keys = _Keys(version, {}, {}, {})
            *blocks, rest = _BLOCK_END.split(self._path.read_bytes() if version else b"")
            for block in blocks or [rest] * bool(version):
                signer = SeedSigner(self._origin, seed := parse_seed(block, self._path))
                name = str(signer.vkey)
                keys.seeds[name], keys.signers[name] = seed, signer
                keys.secrets[name] = SeedSecrets(signer.vkey, seed)
            self._loaded = keys
        return keys

    def signers(self) -> Mapping[str, Signer]:
        return self._load().signers

    def secrets(self) -> Mapping[str, Secrets]:
        return self._load().secrets

    def keep(self, vkeys: Sequence[str], new_seed: bytes | None = None) -> None:
        seeds = [*map(self._load().seeds.__getitem__, vkeys), *filter(None, [new_seed])]
        remove_drafts(self._path)  # One could keep a key that is being destroyed.
        write_durably(self._path, b"".join(map(format_seed, seeds)))
