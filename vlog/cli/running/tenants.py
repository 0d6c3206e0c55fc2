"""`vlog logs`, `vlog move` and `vlog upgrade`."""

import sys
from contextlib import closing
from typing import Any

import click

from vlog.cli.shared.options import json_option, not_empty
from vlog.cli.shared.output import Table, progress_bar, say, show, show_json
from vlog.cli.shared.target import Target, with_folder
from vlog.errors import UnavailableError, VlogError
from vlog.log.folder import log_names
from vlog.ops.moving import move_log
from vlog.store.location import SEALED_FILE, open_store
from vlog.store.schema import VERSION


@click.command()
@json_option
@with_folder
def logs(target: Target, as_json: bool) -> None:
    """List the logs in the data folder. One that cannot be opened sets the exit status."""
    found: list[dict[str, Any]] = []
    status = 0
    for name in log_names(target.directory):
        row = {"name": name, **dict.fromkeys(("origin", "size", "store", "problem", "vkey"))}
        try:
            with target._replace(log_name=name).open_local() as log:
                row |= {"origin": log.key().name, "vkey": str(log.key())}
                row["store"] = "postgresql" if log.store.shared else "sqlite"
                row["size"] = log.checked_size()
        except VlogError as error:
            row["problem"], status = str(error), status or error.exit_status
        except OSError as error:
            row["problem"], status = str(error), status or UnavailableError.exit_status
        found.append(row)
        if as_json:
            show_json(row)
    if not found:
        say(f"No logs in {target.directory}; `vlog init` creates one.")
    elif not as_json:
        columns = ("name", "origin", "size", "store", "problem")
        Table("LOG", "ORIGIN", "ENTRIES", "STORE", "", right=["ENTRIES"]).show(
            ["" if row[column] is None else row[column] for column in columns] for row in found
        )
    sys.exit(status)


@click.command()
@click.option("--to", required=True, metavar="URL", callback=not_empty, help="A PostgreSQL database.")
@json_option
@with_folder
def move(target: Target, to: str, as_json: bool) -> None:
    """Move a log from SQLite to PostgreSQL, with its root, key and proofs. Run it again if it is interrupted.

    Appends are refused from the moment that the old copy is sealed until the server is restarted with --database.
    """
    with progress_bar("Moving") as advance:
        head = move_log(target.folder, to, advance)
    show_json({"size": head.size, "checkpoint": head.encode().decode()}) if as_json else show(
        f"Moved and verified {head.size:,} entries."
    )
    say("Give --database from now on.")
    if (sealed := target.folder / SEALED_FILE).exists():
        say(f"Delete {sealed}* soon: erasure does not reach it.")


@click.command()
@json_option
@with_folder
def upgrade(target: Target, as_json: bool) -> None:
    """Bring a log's database to the newest format. Servers may keep running, and a second run changes nothing.

    A writer does this by itself, unless its PostgreSQL role may not change the schema. Then give the owner's
    --database. All the logs in a PostgreSQL database are upgraded together. A SQLite file of format 1 is also
    rewritten, as its first removal would do; appends are refused meanwhile.
    """
    with closing(open_store(target.folder, target.database)) as store:
        found = store.upgrade()
    with target.open_local() as log:
        if log.history.ring.load() and not log.history.events.last() and log.config().last_event:
            log.sequencer.sign_head(closing=True)  # A commit writes the copy of the events.
    if as_json:
        show_json({"format": VERSION, "previous_format": found})
    elif found == VERSION:
        show(f"The database has format {VERSION} already.")
    else:
        show(f"Upgraded the database from format {found} to {VERSION}.")
