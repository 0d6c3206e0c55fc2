"""`vlog key`, and the commands that rotate a key and follow a rotation."""

from pathlib import Path

import click

from vlog.cli.shared.options import existing_file, json_option, refuse_options_before_subcommand
from vlog.cli.shared.output import Table, say, show, show_json
from vlog.cli.shared.target import Target, with_folder, with_target
from vlog.keys.seeds import describe_key, read_seed
from vlog.tlog.checkpoint import check_signed
from vlog.tlog.note import VerifierKey
from vlog.tlog.policy import parse_log_vkey
from vlog.tlog.succession import successors


def show_key(vkey: VerifierKey, as_json: bool) -> None:
    show_json(describe_key(vkey)) if as_json else show(str(vkey))


@click.group(invoke_without_command=True)
@json_option
@with_target
def key(target: Target, as_json: bool) -> None:
    """Print the log's verifier key (vkey), or manage its keys."""
    if not refuse_options_before_subcommand():
        with target.open() as log:
            show_key(log.key(), as_json)


@key.command("list")
@json_option
@with_target
def list_(target: Target, as_json: bool) -> None:
    """List every key that the log has had, oldest first."""
    with target.open() as log:
        history = log.key_history()
    if as_json:
        for record in history.keys:
            show_json(record._asdict())
    else:
        Table("VKEY", "FROM SEQ", "STATE").show(
            (vkey, since, f"retired at seq {retired}" if retired else "signing")
            for vkey, since, retired in history.keys
        )


@key.command()
@click.option("--key-file", type=existing_file, help="The new Ed25519 key. Default: a fresh one.")
@json_option
@with_folder
def rotate(target: Target, key_file: Path | None, as_json: bool) -> None:
    """Add a successor key and print its vkey. Both sign until `vlog key retire`."""
    from vlog.log.write.rotation import rotate_key

    with target.open_local() as log:
        show_key(rotate_key(log, read_seed(key_file) if key_file else None), as_json)
    say("Both keys now sign. Give the new vkey to witnesses and verifiers, then run `vlog key retire`.")


@key.command()
@json_option
@with_folder
def retire(target: Target, as_json: bool) -> None:
    """Stop signing with the older key, and destroy the log's copy of it."""
    from vlog.log.write.rotation import retire_key

    with target.open_local() as log:
        vkey = retire_key(log)
    show_json({"retired": vkey}) if as_json else show(
        f"Retired {vkey}", "It still verifies the proofs that it signed."
    )


@key.command()
@click.option("--vkey", required=True, help="The key that you trust so far.")
@json_option
@with_target
def follow(target: Target, vkey: str, as_json: bool) -> None:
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
    show_key(newest, as_json)
