"""`vlog spool`."""

import sys
from contextlib import closing
from pathlib import Path

import click

from vlog.cli.options import DURATION, json_option
from vlog.cli.output import Table, say, show, show_json
from vlog.cli.sending import Sender, spool_option, with_sender
from vlog.client.spool import SPOOL_FILE, Spool, spools_folder
from vlog.errors import NotFoundError


def _existing(folder: Path) -> Path:
    if not (folder / SPOOL_FILE).exists():
        raise NotFoundError(f"there is no spool in {folder}; `vlog spool status` lists the default ones")
    return folder


@click.group()
def spool() -> None:
    """Look after the entries that clients, proxies and hooks have not shipped yet."""


@spool.command()
@spool_option
@json_option
def status(spool: str | None, as_json: bool) -> None:
    """List this user's spools, or one. Exits with 4 if an entry was refused or dropped."""
    folders = (
        [_existing(Path(spool))]
        if spool
        else sorted(path.parent for path in spools_folder().glob(f"*/{SPOOL_FILE}"))
    )
    table = Table("SPOOL", "FOR", "WAITING", "OPEN", "REFUSED", "DROPPED", "BYTES")
    losses = 0
    for folder in folders:
        with closing(Spool(folder)) as opened:
            counts, destination = opened.status(), opened.note("destination")
        losses += counts.refused + counts.dropped
        show_json(
            {"spool": str(folder), "destination": destination, **counts._asdict()}
        ) if as_json else table.show([(folder, destination, *counts)])
    if not folders:
        say("No spools.")
    sys.exit(4 if losses else 0)


@spool.command()
@click.option("--retry-refused", is_flag=True, help="Offer the refused entries again.")
@click.option("--wait", type=DURATION, default="30s", show_default=True, help="How long to try.")
@with_sender
def ship(sender: Sender, retry_refused: bool, wait: int) -> None:
    """Send what waits in a spool, with the calls of any proxy that died."""
    _existing(sender.folder)
    with sender.shipping() as (opened, shipper):
        if retry_refused:
            opened.retry_refused()
        shipper.flush(wait / 1000)
    say("Nothing is waiting any more.")


@spool.command()
@click.option("--spool", required=True, envvar="VLOG_SPOOL", type=click.Path(file_okay=False, path_type=Path))
def refused(spool: Path) -> None:
    """Print the entries that the log refused, as JSON Lines, and on standard error why."""
    with closing(Spool(_existing(spool))) as opened:
        for line, cause in opened.refused():
            say(cause)
            show(line.decode())
