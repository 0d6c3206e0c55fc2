"""`vlog mcp`."""

import click

from vlog.cli.shared.target import Target
from vlog.cli.shared.target_options import with_target
from vlog.mcpserver.tools import make_server


@click.command()
@with_target
def mcp(target: Target) -> None:
    """Serve audit_query, a search and proofs to an MCP client on standard input and output. Read-only."""
    with target.open() as log:
        make_server(log).run()
