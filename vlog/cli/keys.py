"""`vlog key`."""

import click

from vlog.cli.options import json_option
from vlog.cli.output import show, show_json
from vlog.cli.target import Target, with_target
from vlog.log.keys import describe_key


@click.command()
@json_option
@with_target
def key(target: Target, as_json: bool) -> None:
    """Print the log's verifier key (vkey)."""
    with target.open() as log:
        show_json(describe_key(log.key())) if as_json else show(str(log.key()))
