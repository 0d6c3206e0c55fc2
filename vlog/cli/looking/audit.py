"""`vlog audit`."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from vlog.api.query import MAX_PAGE, Query
from vlog.cli.shared.entries import detail_lines, entry_table, table_row
from vlog.cli.shared.filters import with_filters
from vlog.cli.shared.options import existing_file, json_option
from vlog.cli.shared.output import say, show, show_json
from vlog.cli.shared.target import Target, with_target
from vlog.entry.fields import Entry, entry_to_json
from vlog.errors import InputError, UnavailableError

if TYPE_CHECKING:
    from vlog.client.remote import RemoteLog
    from vlog.log.log import Log

_FOLLOW_SECONDS = 0.25


def _between(log: "Log | RemoteLog", query: Query, after: int, last: int) -> Iterator[list[Entry]]:
    cursor: int | None = after
    while cursor is not None and cursor < last:
        entries, cursor = log.page(query, cursor, MAX_PAGE, False)
        yield [entry for entry in entries if entry.seq <= last]


def _newest_seq(log: "Log | RemoteLog") -> int:
    return next((entry.seq for entry in log.page(Query(), None, 1, True).entries), 0)


def _latest(log: "Log | RemoteLog", query: Query, limit: int, last: int) -> Iterator[list[Entry]]:
    """The last `limit` matches (0 for all), oldest first, a page in memory at a time."""
    if not limit:
        yield from _between(log, query, 0, last)
        return
    entries, cursor = log.page(query, last + 1, min(limit, MAX_PAGE), True)
    whole = True
    while cursor is not None and (limit := limit - len(entries)):
        entries, cursor = log.page(query, cursor, min(limit, MAX_PAGE), True)
        whole = False
    yield from [entries[::-1]] if whole else _between(log, query, entries[-1].seq - 1 if entries else 0, last)


def _pages(log: "Log | RemoteLog", query: Query, limit: int, follow: bool) -> Iterator[list[Entry]]:
    seen = _newest_seq(log)
    yield from _latest(log, query, limit, seen)
    reachable = True
    while follow:
        time.sleep(_FOLLOW_SECONDS)
        try:
            last = _newest_seq(log)
            for entries in _between(log, query, seen, last):
                seen = entries[-1].seq if entries else seen
                yield entries
            seen, reachable = max(seen, last), True
        except UnavailableError as error:
            if reachable:
                say(f"vlog: {error}; trying again")
            reachable = False


@click.command()
@with_filters
@click.option("--limit", default=20, type=click.IntRange(0), metavar="N", help="The last N (20); 0 for all.")
@click.option("--detail", is_flag=True, help="Show args, result and the other fields.")
@click.option("--follow", is_flag=True, help="Go on showing new entries.")
@click.option("--verify", is_flag=True, help="Recompute the chain, the tree and the signature.")
@click.option(
    "--vkey", "vkeys", multiple=True, help="With --verify: the key to trust. Default: the folder's own."
)
@click.option(
    "--checkpoint", "saved", type=existing_file, multiple=True, help="With --verify: a head to extend."
)
@json_option
@with_target
def audit(
    target: Target,
    query: Query,
    limit: int,
    detail: bool,
    follow: bool,
    verify: bool,
    vkeys: tuple[str, ...],
    saved: tuple[Path, ...],
    as_json: bool,
) -> None:
    """Show entries, or with --verify check the whole log."""
    if verify:
        if follow or query != Query():
            raise InputError("--verify checks the whole log, so it takes no filter and no --follow")
        from vlog.cli.looking.audit_verify import verify_log

        verify_log(target, vkeys, saved, as_json)
        return
    if vkeys or saved:
        raise InputError("--vkey and --checkpoint go with --verify; a listing verifies nothing")
    table = entry_table()
    count = 0
    with target.open() as log:
        for entries in _pages(log, query, limit, follow):
            count += len(entries)
            if not (as_json or detail):
                table.show(map(table_row, entries))
                continue
            for entry in entries:
                show_json(entry_to_json(entry)) if as_json else show(*detail_lines(entry), "")
    if not count:
        say("No entries match." if query != Query() else "The log is empty.")
