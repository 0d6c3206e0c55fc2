"""`vlog init`."""

from pathlib import Path

import click

from vlog.cli.running.keys import show_key
from vlog.cli.shared.options import existing_file, json_option
from vlog.cli.shared.output import say
from vlog.cli.shared.target import Target, with_folder
from vlog.keys.seeds import read_seed
from vlog.log.folder import create_log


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
