"""`vlog serve`."""

import click

from vlog.cli.daemon import with_listener
from vlog.cli.output import say, show
from vlog.cli.target import Target, with_folder
from vlog.errors import EvidenceError
from vlog.log.folder import create_log, holds_log
from vlog.server.app import make_app
from vlog.serving import Listener, serve_until_stopped

_EXAMPLE = (
    '{"agent_name":"demo","tool_name":"file_read","tool_args":{"path":"/etc/hosts"},"outcome":"allowed"}'
)


def _first_start(target: Target, url: str) -> None:
    create_log(target.folder)
    with target.open_local() as log:
        token = log.create_token("first", ["append", "read"])
        say(f"Created a log in {target.folder}")
        show(
            f"Verifier key: {log.key()}",
            f"First token (append, read; shown only now): {token}",
            "Append an entry with:",
            f"  curl {url}/v1/entries -H 'Authorization: Bearer {token}' -d '{_EXAMPLE}'",
        )


def _report_state(target: Target) -> None:
    with target.open_local() as log:
        try:
            say(f"Log {log.key().name} has {log.checkpoint().size:,} entries.")
            if not any(token.revoked_seq is None for token in log.tokens()):
                say("It has no token yet: `vlog token create NAME --scope append,read` makes one.")
        except EvidenceError as error:
            say(f"vlog: {error}", "Appends will be refused.")


@click.command()
@with_folder
@with_listener("127.0.0.1:6962")
def serve(target: Target, listener: Listener) -> None:
    """Serve the folder's logs over HTTP. The first start creates one."""
    if holds_log(target.folder):
        _report_state(target)
    else:
        _first_start(target, listener.url)
    app = make_app(target.directory, target.log_name)
    serve_until_stopped(app, listener, lambda: say(f"Listening on {listener.url}"))
