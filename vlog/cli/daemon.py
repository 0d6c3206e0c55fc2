"""What the commands that listen have in common."""

import functools
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from vlog.cli.options import Command, existing_file
from vlog.cli.output import safe
from vlog.serving import Listener


class _SafeFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        return safe(super().formatMessage(record))


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_SafeFormatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(handlers=[handler])
    logging.getLogger("vlog").setLevel(logging.INFO)


def with_listener(default: str) -> Callable[[Command], Command]:
    """Adds --listen and the TLS options, and passes them as `listener`."""

    def decorate(command: Command) -> Command:
        @click.option("--listen", default=default, show_default=True, metavar="HOST:PORT")
        @click.option("--tls-cert", type=existing_file, help="Serve HTTPS with this PEM certificate chain.")
        @click.option("--tls-key", type=existing_file, help="The certificate's private key.")
        @functools.wraps(command)
        def run(listen: str, tls_cert: Path | None, tls_key: Path | None, **options: Any) -> None:
            log_to_stderr()
            command(listener=Listener(listen, tls_cert, tls_key), **options)

        return run

    return decorate
