"""The options of the commands that send through a spool."""

import functools
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from vlog.cli.options import Command, not_empty
from vlog.cli.target import Target, with_target
from vlog.client.spool import DEFAULT_LIMIT, Spool, default_spool

if TYPE_CHECKING:
    from vlog.client.shipper import Shipper

spool_option = click.option(
    "--spool",
    envvar="VLOG_SPOOL",
    show_envvar=True,
    type=click.Path(file_okay=False),
    callback=not_empty,
    help="Where entries wait. Default: a folder for this log and token.",
)


class Sender(NamedTuple):
    target: Target
    folder: Path
    vkeys: tuple[str, ...] = ()
    limit: int = DEFAULT_LIMIT
    redact: bool = False

    def open_spool(self) -> closing[Spool]:
        spool = Spool(self.folder, self.limit, self.redact)
        if spool.note("destination") is None:
            spool.set_note("destination", self.target.description)
        return closing(spool)

    @contextmanager
    def shipping(self) -> Iterator[tuple[Spool, "Shipper"]]:
        from vlog.client.heads import Heads
        from vlog.client.shipper import Shipper
        from vlog.tlog.policy import parse_log_vkey

        keys = list(map(parse_log_vkey, self.vkeys))
        with (
            self.open_spool() as spool,
            closing(Shipper(spool, self.target.open, Heads(spool, keys))) as shipper,
        ):
            yield spool, shipper


def spool_folder(target: Target, spool: str | None) -> Path:
    return (
        Path(spool).expanduser() if spool else default_spool(target.description, target.url and target.token)
    )


def with_sender(command: Command) -> Command:
    """Adds the options for the log and the spool, and passes them as `sender`."""

    @spool_option
    @click.option(
        "--max-spool-mib", type=click.IntRange(1), default=DEFAULT_LIMIT >> 20, show_default=True, metavar="N"
    )
    @click.option(
        "--vkey",
        "vkeys",
        multiple=True,
        envvar="VLOG_VKEY",
        show_envvar=True,
        help="Check the log's heads against this key.",
    )
    @click.option("--redact", is_flag=True, help="Remove personal data before it reaches the spool.")
    @with_target
    @functools.wraps(command)
    def run(
        target: Target,
        spool: str | None,
        max_spool_mib: int,
        vkeys: tuple[str, ...],
        redact: bool,
        **options: Any,
    ) -> None:
        command(
            sender=Sender(target, spool_folder(target, spool), vkeys, max_spool_mib << 20, redact), **options
        )

    return run
