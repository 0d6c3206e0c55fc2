"""A command's way to a log through a spool."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from vlog.cli.shared.target import Target
from vlog.client.addresses import address_of, lineage_of
from vlog.client.losses import Losses
from vlog.client.spool import DEFAULT_LIMIT, Spool, default_spool
from vlog.errors import VlogError

if TYPE_CHECKING:
    from vlog.client.shipper import Shipper
    from vlog.tlog.note import VerifierKey


class Sender:
    def __init__(
        self,
        target: Target,
        folder: Path,
        vkeys: tuple[str, ...] = (),
        limit: int = DEFAULT_LIMIT,
        redact: bool = False,
    ) -> None:
        self.target, self.folder, self.vkeys, self.limit, self.redact = target, folder, vkeys, limit, redact
        self.address = address_of(target.description, self._origins(), target.url and target.token)
        self.losses = Losses(folder, self.address.key)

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
