"""The options and files by which a user says what to trust."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from vlog.cli.shared.options import Command, existing_file
from vlog.errors import TrustError
from vlog.tlog.checkpoint import Checkpoint, parse_checkpoint
from vlog.tlog.note import MAX_NOTE_BYTES, VerifierKey
from vlog.tlog.policy import MAX_POLICY_BYTES, parse_log_vkey
from vlog.verify.proof import trust_from


def read_up_to(path: Path, limit: int) -> bytes:
    """One byte more than the limit, so that the parser sees the excess and refuses it."""
    with path.open("rb") as file:
        return file.read(limit + 1)


def read_checkpoint(path: Path) -> Checkpoint:
    return parse_checkpoint(read_up_to(path, MAX_NOTE_BYTES))


def read_policy_file(path: Path) -> bytes:
    return read_up_to(path, MAX_POLICY_BYTES)


def trusted_keys(vkeys: Sequence[str]) -> list[VerifierKey]:
    """From a --vkey that may be given again, for heads from before and after a rotation."""
    if not vkeys:
        raise TrustError("no key to trust: give the log's vkey with --vkey, from a source that you trust")
    return list(map(parse_log_vkey, vkeys))


def with_trust(command: Command) -> Command:
    """Adds --vkey and --policy, and passes them as `policy`."""

    @click.option(
        "--vkey", "vkeys", multiple=True, help="The log's verifier key, from a source that you trust."
    )
    @click.option("--policy", type=existing_file, help="A tlog-policy file: logs, witnesses and a quorum.")
    @functools.wraps(command)
    def run(vkeys: tuple[str, ...], policy: Path | None, **options: Any) -> None:
        command(policy=trust_from(vkeys, read_policy_file(policy) if policy else None), **options)

    return run
