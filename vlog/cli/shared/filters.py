"""The audit filters as options."""

import functools
from typing import Any

import click

from vlog.api.query import FILTERS, parse_query
from vlog.cli.shared.options import Command
from vlog.system.clock import now_ms


def with_filters(command: Command) -> Command:
    """Adds an option for each filter, and passes them as `query`."""

    @functools.wraps(command)
    def run(**options: Any) -> None:
        filters = {name: options.pop(name) for name in FILTERS}
        command(query=parse_query(filters, now_ms()), **options)

    decorated: Command = run
    for name, (_, metavar, text, _) in reversed(FILTERS.items()):
        decorated = click.option(f"--{name.replace('_', '-')}", metavar=metavar, help=text)(decorated)
    return decorated
