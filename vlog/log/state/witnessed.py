"""The `witnessed` file: the newest head that met the policy's quorum, with its cosignatures."""

from pathlib import Path

from vlog.errors import VlogError
from vlog.system.files import locked_folder, write_durably
from vlog.tlog.checkpoint import Checkpoint, parse_checkpoint
from vlog.tlog.policy import Policy

WITNESSED_FILE = "witnessed"


def read_witnessed(folder: Path, policy: Policy) -> Checkpoint | None:
    """None unless it meets this policy, which may be newer than the file."""
    try:
        checkpoint = parse_checkpoint((folder / WITNESSED_FILE).read_bytes())
        policy.check(checkpoint)
    except (FileNotFoundError, VlogError):
        return None
    return checkpoint


def save_witnessed(folder: Path, policy: Policy, checkpoint: Checkpoint) -> None:
    with locked_folder(folder):
        old = read_witnessed(folder, policy)
        if old is None or old.size <= checkpoint.size:
            write_durably(folder / WITNESSED_FILE, checkpoint.encode())
