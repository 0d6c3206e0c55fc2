"""`vlog spool`."""

import shlex
import sys
from contextlib import closing
from operator import itemgetter
from pathlib import Path
from typing import Any

import click

from vlog.cli.recording.sender_options import spool_option, with_sender
from vlog.cli.shared.options import DURATION, json_option
from vlog.cli.shared.output import Table, emit_rows, say, show
from vlog.cli.shared.sending import Sender
from vlog.client.losses import Losses
from vlog.client.spool import SPOOL_FILE, Spool, SpoolStatus, spools_folder
from vlog.errors import NotFoundError, UnavailableError
from vlog.ingest.hooks.spooling import settle_by_transcripts

_COLUMNS = ("spool", "destination", "waiting", "open_calls", "refused", "dropped", "bytes")


def _is_spool(folder: Path) -> bool:
    """On a full disk there may be counts of losses and no database."""
    losses = Losses(folder)
    losses.count_abandoned()
    return (folder / SPOOL_FILE).exists() or bool(losses.accounts())


def _existing(folder: Path) -> Path:
    if not _is_spool(folder):
        raise NotFoundError(f"there is no spool in {folder}; `vlog spool status` lists the default ones")
    return folder


def _status(folder: Path) -> SpoolStatus | None:
    if not _is_spool(folder):
        return None
    with closing(Spool(folder)) as opened:
        return opened.status()


def _dropped(folder: Path) -> int:
    return sum(account.dropped for account in Losses(folder).accounts())


def _calls(count: int) -> str:
    return "1 call is" if count == 1 else f"{count:,} calls are"


def _remarks(folder: Path, found: SpoolStatus) -> list[str]:
    ship = f"`vlog spool ship --spool {shlex.quote(str(folder))}`, with the sender's options for the log"
    remarks = [f"vlog: the spool {folder} could not be shipped: {found.problem}"] if found.problem else []
    if found.orphaned:
        remarks.append(
            f"vlog: {_calls(found.orphaned)} left open by an agent or proxy that has ended. Run {ship}"
        )
    return remarks


@click.group()
def spool() -> None:
    """Look after the entries that clients, proxies and hooks have not shipped yet."""


@spool.command()
@spool_option
@json_option
def status(spool: str | None) -> None:
    """List this user's spools, or one. Exits with 4 if one is damaged or stuck, or an entry was refused or dropped."""
    table = Table("SPOOL", "FOR", "WAITING", "OPEN", "REFUSED", "DROPPED", "BYTES")
    rows: list[dict[str, Any]] = []
    remarks: list[str] = []
    troubled = False
    for folder in [_existing(Path(spool))] if spool else sorted(spools_folder().glob("*/")):
        try:
            found = _status(folder)
        except (UnavailableError, OSError) as error:
            say(
                f"vlog: the spool {folder} cannot be read: {error}. It has dropped {_dropped(folder):,} entries"
            )
            troubled = True
            continue
        if found:
            dropped = _dropped(folder)
            if not (found.waiting or dropped):
                found = found._replace(problem=None)
            rows.append({"spool": str(folder), **found._asdict(), "dropped": dropped})
            remarks += _remarks(folder, found)
            troubled = troubled or bool(found.refused or dropped or found.problem)
    emit_rows([rows], table, itemgetter(*_COLUMNS), "" if troubled else "No spools.", dict)
    for remark in remarks:
        say(remark)
    sys.exit(4 if troubled else 0)


@spool.command()
@click.option("--retry-refused", is_flag=True, help="Offer the refused entries again.")
@click.option("--redirect", is_flag=True, help="Send them to this log, whichever they were made for.")
@click.option("--open-calls", is_flag=True, help="Send the calls that hooks hold open too, as unanswered.")
@click.option("--wait", type=DURATION, default="30s", show_default=True, help="How long to try.")
@with_sender
def ship(sender: Sender, retry_refused: bool, redirect: bool, open_calls: bool, wait: int) -> None:
    """Send what waits in a spool, with the calls of any agent or proxy that died."""
    _existing(sender.folder)
    with sender.open_spool() as opened:
        if redirect:
            opened.redirect(sender.address)
            sender.losses.redirect()
        if retry_refused:
            opened.retry_refused()
        settle_by_transcripts(opened)
        if open_calls:
            opened.give_up()
    with sender.shipping() as (opened, shipper):
        shipper.flush(wait / 1000)
        left = opened.status()
    if left.refused:
        say(
            f"vlog: the log has refused {left.refused:,} of this spool's entries; `vlog spool refused` shows them"
        )
    if left.open_calls:
        say(
            f"{_calls(left.open_calls)} still open, and not in the log yet. "
            "A call is sent when it ends or its agent does, and a hook's also after an hour, or now with --open-calls."
        )
    if not (left.refused or left.open_calls):
        say("Nothing is waiting any more.")


@spool.command()
@click.option("--spool", required=True, envvar="VLOG_SPOOL", type=click.Path(file_okay=False, path_type=Path))
def refused(spool: Path) -> None:
    """Print the entries that the log refused, as JSON Lines, and on standard error why."""
    with closing(Spool(_existing(spool))) as opened:
        for line, cause in opened.refused():
            say(cause)
            show(line.decode(errors="replace"))
