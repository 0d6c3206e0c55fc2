"""`vlog proxy`."""

import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import click

from vlog.cli.recording.sender_options import with_sender
from vlog.cli.shared.options import existing_file, filled_option
from vlog.cli.shared.output import log_to_stderr, say
from vlog.cli.shared.sending import Sender
from vlog.errors import InputError, VlogError
from vlog.ingest.proxy.recording import Recorder
from vlog.ingest.proxy.stdio import StdioProxy

_CLOSING_SECONDS = 1.5  # MCP clients kill a server that takes two seconds to exit.
_REPORT_SECONDS = 5.0


def _serve(recorder: Recorder, upstream: str, listen: str, certificate: Path | None, key: Path | None) -> int:
    from vlog.ingest.proxy.http import HttpProxy
    from vlog.system.listener import Listener, serve_until_stopped

    app, listener = HttpProxy(recorder, upstream).app, Listener(listen, certificate, key)
    serve_until_stopped(app, listener, lambda: say(f"Listening on {listener.url}"), relaying=True)
    return 0


@contextmanager
def _reporting_losses(sender: Sender, recorder: Recorder) -> Iterator[None]:
    """For as long as the spool cannot be opened, there is no shipper to tell the log what is lost."""
    over = threading.Event()

    def report() -> None:
        last = False
        while not (last or recorder.has_spool):
            last = over.wait(_REPORT_SECONDS)
            sender.report_losses()

    thread = threading.Thread(target=report, name="vlog losses", daemon=True)
    thread.start()
    yield
    over.set()
    thread.join(_CLOSING_SECONDS)


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1)
@filled_option("--agent", metavar="NAME", help="Default: the name that the client gives.")
@click.option("--upstream", metavar="URL", help="A Streamable HTTP server, in place of COMMAND.")
@click.option(
    "--listen", default="127.0.0.1:6963", show_default=True, metavar="HOST:PORT", help="With --upstream."
)
@click.option("--tls-cert", type=existing_file, help="With --upstream: serve HTTPS.")
@click.option("--tls-key", type=existing_file)
@click.option("--strict", is_flag=True, help="Refuse calls that cannot be spooled.")
@with_sender
def proxy(
    sender: Sender,
    command: tuple[str, ...],
    agent: str | None,
    upstream: str | None,
    listen: str,
    tls_cert: Path | None,
    tls_key: Path | None,
    strict: bool,
) -> None:
    """Record every call to an MCP server: `vlog proxy -- COMMAND...`, or --upstream URL."""
    if bool(command) == bool(upstream):
        raise InputError("give the server's command after `--`, or its URL with --upstream")
    log_to_stderr()
    with (
        closing(Recorder(sender.shipping, sender.losses, agent, strict)) as recorder,
        _reporting_losses(sender, recorder),
    ):
        status = (
            _serve(recorder, upstream, listen, tls_cert, tls_key)
            if upstream
            else StdioProxy(recorder, command).run()
        )
        try:
            recorder.flush(_CLOSING_SECONDS)
        except VlogError as error:
            say(f"vlog: {error}. The next start, or `vlog spool ship`, sends what waits in {sender.folder}")
    if lost := sum(account.dropped for account in sender.losses.accounts()):
        say(f"vlog: the log has not been told of {lost:,} entries that were NOT recorded")
    sys.exit(status)
