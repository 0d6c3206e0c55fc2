"""The audit filters as options."""

import functools
from typing import Any

import click

from vlog.api.query import Query, parse_query
from vlog.cli.shared.options import Command
from vlog.system.clock import now_ms

_HELP = {
    "agent": ("TEXT", "The agent's name contains this, ignoring ASCII case."),
    "tool": ("TEXT", "The tool's name contains this, ignoring ASCII case."),
    "outcome": ("TEXT", "Exactly this outcome, such as error or denied_acl."),
    "session": ("ID", "In this session."),
    "trace": ("ID", "In this trace."),
    "run": ("ID", "In this run."),
    "kind": ("KIND", "Of this kind, such as tool_call or log_event."),
    "submitter": ("NAME", "Appended by this token, or by local or vlog."),
    "source": ("NAME", "Imported from this source."),
    "source_seq": ("N", "With this seq in its source."),
    "since": ("TIME", "Sent at or after: a date, an ISO time (UTC by default), or an age such as 7d."),
    "until": ("TIME", "Sent before."),
    "logged_since": ("TIME", "Logged at or after, by the log's clock."),
    "logged_until": ("TIME", "Logged before."),
}


def with_filters(command: Command) -> Command:
    """Adds an option for each filter, and passes them as `query`."""

    @functools.wraps(command)
    def run(**options: Any) -> None:
        filters = {name: options.pop(name) for name in Query._fields}
        command(query=parse_query(filters, now_ms()), **options)

    decorated: Command = run
    for name in reversed(Query._fields):
        metavar, text = _HELP[name]
        decorated = click.option(f"--{name.replace('_', '-')}", metavar=metavar, help=text)(decorated)
    return decorated
