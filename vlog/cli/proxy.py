"""`vlog proxy`."""

import sys
from contextlib import closing
from pathlib import Path

import click

from vlog.cli.options import existing_file, not_empty
from vlog.cli.output import log_to_stderr, say
from vlog.cli.sending import Sender, with_sender
from vlog.errors import InputError, VlogError
from vlog.ingest.mcp.recording import Recorder
from vlog.ingest.mcp.stdio import StdioProxy

_CLOSING_SECONDS = 1.5  # MCP clients kill a server that takes two seconds to exit.


def _serve(recorder: Recorder, upstream: str, listen: str, certificate: Path | None, key: Path | None) -> int:
    from vlog.ingest.mcp.http import HttpProxy
    from vlog.serving import Listener, serve_until_stopped

    app, listener = HttpProxy(recorder, upstream).app, Listener(listen, certificate, key)
    serve_until_stopped(app, listener, lambda: say(f"Listening on {listener.url}"), relaying=True)
    return 0


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1)
@click.option("--agent", metavar="NAME", callback=not_empty, help="Default: the name that the client gives.")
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
    with closing(Recorder(sender.shipping, agent, strict)) as recorder:
        status = (
            _serve(recorder, upstream, listen, tls_cert, tls_key)
            if upstream
            else StdioProxy(recorder, command).run()
        )
        try:
            recorder.flush(_CLOSING_SECONDS)
        except VlogError as error:
            say(f"vlog: {error}. The next start, or `vlog spool ship`, sends what waits in {sender.folder}")
    sys.exit(status)
