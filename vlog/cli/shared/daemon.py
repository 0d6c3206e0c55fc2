"""What the commands that listen have in common."""

import functools
import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from vlog.cli.shared.options import Command, existing_file
from vlog.cli.shared.output import log_to_stderr, wants_json
from vlog.errors import UnavailableError, VlogError, with_notes
from vlog.system.listener import Listener

logger = logging.getLogger(__name__)


def with_listener(default: str) -> Callable[[Command], Command]:
    """Adds --listen and the TLS options, and passes them as `listener`. With --json, a failure is a log line too."""

    def decorate(command: Command) -> Command:
        @click.option("--listen", default=default, show_default=True, metavar="HOST:PORT")
        @click.option("--tls-cert", type=existing_file, help="Serve HTTPS with this PEM certificate chain.")
        @click.option("--tls-key", type=existing_file, help="The certificate's private key.")
        @functools.wraps(command)
        def run(listen: str, tls_cert: Path | None, tls_key: Path | None, **options: Any) -> None:
            log_to_stderr(wants_json())
            try:
                command(listener=Listener(listen, tls_cert, tls_key), **options)
            except (VlogError, OSError) as error:
                if not wants_json():
                    raise
                logger.error("%s", with_notes(error))
                sys.exit((error if isinstance(error, VlogError) else UnavailableError).exit_status)

        return run

    return decorate
