"""The options of the commands that send through a spool."""

import functools
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vlog.cli.shared.options import Command, any_folder, env_option
from vlog.cli.shared.target import Target, with_target
from vlog.client.addresses import address_of, lineage_of
from vlog.client.losses import Losses
from vlog.client.spool import DEFAULT_LIMIT, Spool, default_spool
from vlog.errors import VlogError

if TYPE_CHECKING:
    from vlog.client.shipper import Shipper
    from vlog.tlog.note import VerifierKey

spool_option = env_option(
    "--spool", "spool", "Where entries wait. Default: a folder for this log and token.", type=any_folder
)


@dataclass
class Sender:
    target: Target
    folder: Path
    vkeys: tuple[str, ...] = ()
    limit: int = DEFAULT_LIMIT
    redact: bool = False

    def __post_init__(self) -> None:
        self.address = address_of(
            self.target.description, self._origins(), self.target.url and self.target.token
        )
        self.losses = Losses(self.folder, self.address.key)

    def _origins(self) -> list[str]:
        """What is known of the log without opening it. A bad key is reported later, and stops no spooling."""
        if named := [vkey.strip().partition("+")[0] for vkey in self.vkeys if vkey.count("+") >= 2]:
            return named
        if self.target.url is None:
            with suppress(OSError, ValueError):
                return Path(self.target.description, "checkpoint").read_text("utf-8").splitlines()[:1]
        return []

    def _keys(self) -> list["VerifierKey"]:
        from vlog.tlog.policy import parse_log_vkey

        return list(map(parse_log_vkey, self.vkeys))

    def open_spool(self) -> closing[Spool]:
        return closing(Spool(self.folder, self.address, self.limit, self.redact))

    @contextmanager
    def shipping(self) -> Iterator[tuple[Spool, "Shipper"]]:
        from vlog.client.checkpoints import CheckpointWatch
        from vlog.client.shipper import Shipper

        keys = self._keys()
        with self.open_spool() as spool:
            shipper = Shipper(
                spool, self.losses, self.address.place, self.target.open, CheckpointWatch(spool, keys)
            )
            with closing(shipper):
                yield spool, shipper

    def report_losses(self) -> bool:
        """Send this sender's counts straight to the log, for when the spool cannot be opened. Tries once."""
        self.losses.close_accounts()
        accounts = [
            account for account in self.losses.accounts("counted") if account.address == self.address.key
        ]
        try:
            if accounts:
                with self.target.open() as log:
                    lineage_of(log.key_history(), self._keys())
                    for account in accounts:
                        log.append(account.line())
                        self.losses.reported(account)
        except (VlogError, OSError):
            return False
        return True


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
    @env_option("--vkey", "vkeys", "Check the log's heads against this key.", multiple=True, callback=None)
    @click.option("--redact", is_flag=True, help="Remove personal data before it reaches the spool.")
    @with_target
    @functools.wraps(command)
    def run(target: Target, spool: str | None, max_spool_mib: int, **options: Any) -> None:
        limits = (options.pop("vkeys"), max_spool_mib << 20, options.pop("redact"))
        command(sender=Sender(target, spool_folder(target, spool), *limits), **options)

    return run
