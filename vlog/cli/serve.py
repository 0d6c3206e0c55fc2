"""`vlog serve`."""

from pathlib import Path

import click

from vlog.cli.daemon import with_listener
from vlog.cli.options import DURATION, existing_file
from vlog.cli.output import say, show
from vlog.cli.target import Target, with_folder
from vlog.cli.trust import read_policy_file
from vlog.errors import EvidenceError
from vlog.files import holds_files
from vlog.log.folder import create_log
from vlog.log.log import Log
from vlog.server.app import make_app
from vlog.server.host import Options
from vlog.serving import Listener, serve_until_stopped

_EXAMPLE = (
    '{"agent_name":"demo","tool_name":"file_read","tool_args":{"path":"/etc/hosts"},"outcome":"allowed"}'
)


def _first_start(target: Target, url: str) -> None:
    create_log(target.folder, database=target.database)
    with target.open_local() as log:
        token = log.create_token("first", ["append", "read"])
        say(f"Created a log in {target.folder}")
        show(
            f"Verifier key: {log.key()}",
            f"First token (append, read; shown only now): {token}",
            "Append an entry with:",
            f"  curl {url}/v1/entries -H 'Authorization: Bearer {token}' -d '{_EXAMPLE}'",
        )


def _get_ready(log: Log, policy: bytes | None) -> None:
    try:
        log.sequencer.inquire() if policy is None else log.adopt_policy(policy)
        say(f"Log {log.key().name} has {log.checkpoint().size:,} entries.")
        if not any(token.revoked_seq is None for token in log.tokens()):
            say("It has no token yet: `vlog token create NAME --scope append,read` makes one.")
    except EvidenceError as error:
        say(f"vlog: {error}.", "Appends will be refused.")


@click.command()
@click.option(
    "--policy", type=existing_file, help="Get heads cosigned by this policy's witnesses, from now on."
)
@click.option("--renew", default="60s", show_default=True, type=DURATION, help="Renew idle cosignatures.")
@click.option("--public-metrics", is_flag=True, help="Serve /metrics without a token.")
@with_folder
@with_listener("127.0.0.1:6962")
def serve(target: Target, listener: Listener, policy: Path | None, renew: int, public_metrics: bool) -> None:
    """Serve the folder's logs over HTTP. The first start creates one."""
    policy_file = read_policy_file(policy) if policy else None
    if not holds_files(target.folder):
        _first_start(target, listener.url)
    log = target.open_local()
    _get_ready(log, policy_file)
    app = make_app(Options(target.directory, target.database, renew / 1000, public_metrics), log)
    serve_until_stopped(app, listener, lambda: say(f"Listening on {listener.url}"))
