"""Where logs lie on disk, and how one comes to exist."""

import os
import re
import secrets
from pathlib import Path

from vlog.errors import InputError
from vlog.keys.seeds import SEED_SIZE, LogKey, format_seed
from vlog.log.log import Log
from vlog.log.state.origins import check_unused
from vlog.store.location import KEY_FILE, create_store
from vlog.system.files import building, holds_files, write_durably
from vlog.tlog.merkle import EMPTY_ROOT
from vlog.tlog.note import check_key_name

_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,63}")
_MAX_ORIGIN_BYTES = 255  # The most that an ML-DSA cosignature can name.


def log_folder(directory: Path, name: str) -> Path:
    if not _NAME.fullmatch(name):
        raise InputError(
            "a log's name is 1 to 64 lower-case letters, digits and . _ -, starting with no mark"
        )
    return directory / "logs" / name


def log_names(directory: Path) -> list[str]:
    return sorted(path.name for path in directory.glob("logs/*/") if _NAME.fullmatch(path.name))


def fill_new_log(
    draft: Path, name: str, origin: str | None, seed: bytes | None, database: str | None
) -> None:
    if origin is None:
        origin = f"vlog.invalid/{name}/{secrets.token_hex(8)}"
    if len(check_key_name(origin, "the origin").encode()) > _MAX_ORIGIN_BYTES:
        raise InputError(f"the origin is longer than {_MAX_ORIGIN_BYTES} bytes")
    check_unused(draft.parent, origin)
    seed = seed or os.urandom(SEED_SIZE)
    write_durably(draft / KEY_FILE, format_seed(seed))
    create_store(draft, database, origin, LogKey(origin, seed).make_head(0, EMPTY_ROOT, 0))
    with Log(draft, database=database) as log:
        log.sequencer.sign_head()


def create_log(
    folder: Path, origin: str | None = None, seed: bytes | None = None, database: str | None = None
) -> None:
    if holds_files(folder):
        raise InputError(f"there is already a log in {folder}")
    with building(folder) as draft:
        fill_new_log(draft, folder.name, origin, seed, database)
