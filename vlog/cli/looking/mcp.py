"""`vlog mcp`."""

import click

from vlog.cli.shared.target import Target, with_target


@click.command()
@with_target
def mcp(target: Target) -> None:
    """Serve audit_query, a search and proofs to an MCP client on standard input and output. Read-only."""
    from vlog.mcpserver.tools import (
        make_server,  # The SDK takes a second to load, which `vlog --help` should not.
    )

    with target.open() as log:
        make_server(log).run()
