"""`vlog backup` and `vlog successor`."""

from pathlib import Path

import click

from vlog.cli.options import existing_file, json_option
from vlog.cli.output import say, show, show_json
from vlog.cli.target import Target, with_folder
from vlog.cli.trust import read_checkpoint, read_policy_file
from vlog.errors import InputError
from vlog.log.backup import back_up
from vlog.log.folder import log_folder
from vlog.log.keys import describe_key, read_seed
from vlog.log.successor import assess_loss, start_successor
from vlog.tlog.policy import parse_policy


@click.command()
@click.argument("destination", type=click.Path(file_okay=False, path_type=Path))
@click.option("--with-key", is_flag=True, help="Copy the signing key too. Never run both copies.")
@json_option
@with_folder
def backup(target: Target, destination: Path, with_key: bool, as_json: bool) -> None:
    """Copy a log, live or not, into the data folder DESTINATION."""
    folder = log_folder(destination, target.log_name)
    with target.open_local() as log:
        checkpoint = back_up(log, folder, with_key)
    if as_json:
        show_json(
            {"folder": str(folder), "size": checkpoint.size, "checkpoint": checkpoint.encode().decode()}
        )
    else:
        show(f"Copied {checkpoint.size:,} entries to {folder}, {'with' if with_key else 'without'} the key.")


@click.command()
@click.option("--origin", help="The new log's public name. Default: a random one.")
@click.option("--key-file", type=existing_file, help="The new log's Ed25519 key. Default: a fresh one.")
@click.option("--checkpoint", "saved", type=existing_file, multiple=True, help="A head of the old log.")
@click.option("--policy", type=existing_file, help="Ask these witnesses too for the old log's last head.")
@click.option("--reason", default="restored from an older copy", help="Why; it goes into the first entry.")
@click.option(
    "--force", is_flag=True, help="Go ahead though the old log can still sign, as after a key theft."
)
@json_option
@with_folder
def successor(
    target: Target,
    origin: str | None,
    key_file: Path | None,
    saved: tuple[Path, ...],
    policy: Path | None,
    reason: str,
    force: bool,
    as_json: bool,
) -> None:
    """Replace a log that refuses to sign by a new one, whose first entry says what was lost.

    Stop the server first. The old log stays readable under another name.
    """
    seed = read_seed(key_file) if key_file else None
    witnesses = parse_policy(read_policy_file(policy)) if policy else None
    loss = assess_loss(target.folder, target.database, list(map(read_checkpoint, saved)), witnesses)
    if loss.can_sign and not force:
        raise InputError(
            "this log can still sign, and nothing shows that it lost entries; --force replaces it"
        )
    aside = start_successor(target.folder, target.database, loss, origin, seed, reason)
    with target.open_local() as log:
        vkey = log.key()
    lost = loss.details()["lost"]
    say(
        f"The old log last signed {loss.last_head.size:,} entries and still has {loss.kept:,}; "
        + (f"seq {lost[0]} to {lost[1]} are lost." if lost else "none is known to be lost."),
        f"It can no longer sign. Read it with --log {aside.name}.",
        "Tokens, settings and the policy are not carried over: their last changes may be among the lost.",
        "Give this new vkey to witnesses and verifiers:",
    )
    show_json({**describe_key(vkey), "old_log": aside.name, "old": loss.details()}) if as_json else show(
        str(vkey)
    )
