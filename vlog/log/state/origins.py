"""Keeping two logs of one data folder from sharing an origin, under which they would sign two histories."""

from contextlib import suppress
from pathlib import Path

from vlog.errors import InputError, VlogError
from vlog.log.state.checkpoint_files import CheckpointFiles
from vlog.system.files import locked_folder, make_private_folder, write_durably
from vlog.system.layout import KEY_FILE
from vlog.tlog.witnessing import origin_hash


def _has_origin(folder: Path, origin: str) -> bool:
    with suppress(VlogError, OSError):
        return any(checkpoint.origin == origin for checkpoint in CheckpointFiles(folder).read_unverified())
    return False


def _taken(origin: str, other: Path) -> InputError:
    return InputError(f"the log {other.name} has the origin {origin} already; each log needs its own")


def check_unused(logs: Path, origin: str) -> None:
    """For a new log. Sealed logs count too: witnesses remember their checkpoints."""
    for other in logs.glob("[!.]*/"):
        if _has_origin(other, origin):
            raise _taken(origin, other)


def _claim_file(folder: Path, origin: str) -> Path:
    """It names the folder that first signed under the origin."""
    return folder.parent.parent / "origins" / origin_hash(origin)


def check_origin(folder: Path, origin: str) -> None:
    """Raises if this is a copy, made beside the log that signs under its origin."""
    with suppress(OSError):
        other = folder.parent / _claim_file(folder, origin).read_text(errors="replace")
        if other != folder and (other / KEY_FILE).exists() and _has_origin(other, origin):
            raise _taken(origin, other)


def claim_origin(folder: Path, origin: str) -> None:
    """Call it before a log signs."""
    if folder.parent.name != "logs" or folder.name.startswith("."):
        return
    path = _claim_file(folder, origin)
    with suppress(FileNotFoundError):
        if path.read_bytes() == folder.name.encode():
            return
    with suppress(OSError):  # Only the log's own folder need be writable.
        make_private_folder(path.parent)
        with locked_folder(path.parent):
            check_origin(folder, origin)
            write_durably(path, folder.name.encode())
