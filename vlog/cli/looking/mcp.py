"""`vlog mcp`."""

import re

import click

from vlog.cli.shared.target import Target
from vlog.cli.shared.target_options import with_target
from vlog.mcpserver.tools import make_server


@click.command()
@click.option(
    "--tool-prefix",
    default="",
    metavar="TEXT",
    help="Put this before each tool's name, for a gateway that has an audit_query of its own.",
)
@with_target
def mcp(target: Target, tool_prefix: str) -> None:
    """Serve audit_query, a search and proofs to an MCP client on standard input and output. Read-only."""
    if not re.fullmatch(r"[A-Za-z0-9_-]{0,32}", tool_prefix):
        raise click.BadParameter("takes up to 32 of A-Z, a-z, 0-9, _ and -", param_hint="--tool-prefix")
    with target.open() as log:
        make_server(log, tool_prefix).run()
