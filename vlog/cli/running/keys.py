"""`vlog init`, which makes the first key, and `vlog key`."""

from collections.abc import Sequence
from pathlib import Path

import click

from vlog.api.keys import KeyRecord, describe_key
from vlog.api.protocols import AnyLog
from vlog.cli.shared.options import existing_file, json_option, refuse_options_before_subcommand
from vlog.cli.shared.output import Table, emit, emit_rows, say
from vlog.cli.shared.target import Target
from vlog.cli.shared.target_options import with_folder, with_log, with_target
from vlog.keys.key_file import read_seed
from vlog.log.folder import create_log
from vlog.tlog.checkpoint import check_signed
from vlog.tlog.note import VerifierKey
from vlog.tlog.policy import parse_log_vkey
from vlog.tlog.succession import successors


def show_key(vkey: VerifierKey) -> None:
    emit(describe_key(vkey), str(vkey))


@click.group(invoke_without_command=True)
@json_option
@with_target
def key(target: Target) -> None:
    """Print the log's verifier key (vkey), or manage its keys."""
    if not refuse_options_before_subcommand():
        with target.open() as log:
            show_key(log.key())


@key.command("list")
@with_log
def list_(log: AnyLog) -> None:
    """List every key that the log has had, oldest first."""
    records = log.key_history().keys

    def row(record: KeyRecord) -> Sequence[object]:
        vkey, since, retired = record
        return vkey, since, f"retired at seq {retired}" if retired else "signing"

    emit_rows([records], Table("VKEY", "FROM SEQ", "STATE"), row)


@key.command()
@click.option("--key-file", type=existing_file, help="The new Ed25519 key. Default: a fresh one.")
@json_option
@with_folder
def rotate(target: Target, key_file: Path | None) -> None:
    """Add a successor key and print its vkey. Both sign until `vlog key retire`."""

    with target.open_local() as log:
        show_key(log.rotate_key(read_seed(key_file) if key_file else None))
    say("Both keys now sign. Give the new vkey to witnesses and verifiers, then run `vlog key retire`.")


@key.command()
@json_option
@with_folder
def retire(target: Target) -> None:
    """Stop signing with the older key, and destroy the log's copy of it."""

    with target.open_local() as log:
        vkey = log.retire_key()
    emit({"retired": vkey}, f"Retired {vkey}", "It still verifies the proofs that it signed.")


@key.command()
@click.option("--vkey", required=True, help="The key that you trust so far.")
@json_option
@with_target
def follow(target: Target, vkey: str) -> None:
    """Print the log's newest key, having checked each succession from the one that you trust."""
    trusted = parse_log_vkey(vkey)
    with target.open() as log:
        newest = [trusted, *successors(trusted, log.key_history().successions)][-1]
        check_signed(log.checkpoint(), [newest])
    say(
        "That key has no successor."
        if newest == trusted
        else f"{trusted.label} has handed over to {newest.label}."
    )
    show_key(newest)


@click.command()
@click.option("--origin", help="The log's public name, such as example.com/audit. Default: a random one.")
@click.option(
    "--key-file", type=existing_file, help="The gateway's Ed25519 key: raw seed, PKCS#8 PEM or OpenSSH."
)
@json_option
@with_folder
def init(target: Target, origin: str | None, key_file: Path | None) -> None:
    """Create a log, and print its verifier key."""
    create_log(target.folder, origin, read_seed(key_file) if key_file else None, target.database)
    with target.open_local() as log:
        if size := log.checkpoint().size:
            say(
                f"Joined the log {log.key().name}, which has {size:,} entries, as one more node in {target.folder}"
            )
        else:
            say(f"Created the log {log.key().name} in {target.folder}")
        show_key(log.key())
