"""`vlog sessions`."""

import click

from vlog.api.query import MAX_PAGE, Query
from vlog.cli.shared.entries import cell
from vlog.cli.shared.filters import with_filters
from vlog.cli.shared.options import json_option
from vlog.cli.shared.output import Table, say, show_json
from vlog.cli.shared.target import Target, with_target
from vlog.text.times import format_time


@click.command()
@with_filters
@click.option("--limit", default=0, type=click.IntRange(0), metavar="N", help="Only the newest N.")
@json_option
@with_target
def sessions(target: Target, query: Query, limit: int, as_json: bool) -> None:
    """List the sessions of the matching entries, newest first."""
    table = Table("SESSION", "AGENT", "ENTRIES", "FIRST", "LAST", right=["ENTRIES"])
    cursor, count = None, 0
    with target.open() as log:
        while wanted := min(limit - count, MAX_PAGE) if limit else MAX_PAGE:
            found = log.sessions(query, cursor, wanted)
            count += len(found)
            if as_json:
                for session in found:
                    show_json(session._asdict())
            else:
                table.show(
                    (name, cell(agent), entries, format_time(first), format_time(last))
                    for name, entries, first, last, _, _, agent in found
                )
            if len(found) < wanted:
                break
            cursor = found[-1].last_seq
    if not count:
        say("No sessions match.")
