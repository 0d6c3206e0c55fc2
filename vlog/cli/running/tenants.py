"""`vlog logs`, `vlog move` and `vlog upgrade`."""

import sys
from contextlib import closing
from typing import Any

import click

from vlog.cli.shared.options import filled_option, json_option
from vlog.cli.shared.output import Table, emit, emit_rows, progress_bar, say
from vlog.cli.shared.target import Target
from vlog.cli.shared.target_options import with_folder
from vlog.errors import UnavailableError, VlogError
from vlog.ops.moving import move_log
from vlog.store.location import open_store
from vlog.store.schema import VERSION
from vlog.system.layout import SEALED_FILE, log_names

_COLUMNS = ("name", "origin", "size", "store", "problem")


@click.command()
@json_option
@with_folder
def logs(target: Target) -> None:
    """List the logs in the data folder. One that cannot be opened sets the exit status."""
    found: list[dict[str, Any]] = []
    status = 0
    for name in log_names(target.directory):
        row = dict.fromkeys([*_COLUMNS, "vkey"]) | {"name": name}
        try:
            with target._replace(log_name=name).open_local() as log:
                row |= {"origin": log.key().name, "vkey": str(log.key())}
                row["store"] = "postgresql" if log.is_shared else "sqlite"
                row["size"] = log.checked_size()
        except VlogError as error:
            row["problem"], status = str(error), status or error.exit_status
        except OSError as error:
            row["problem"], status = str(error), status or UnavailableError.exit_status
        found.append(row)
    table = Table("LOG", "ORIGIN", "ENTRIES", "STORE", "", right=["ENTRIES"])
    if_none = f"No logs in {target.directory}; `vlog init` creates one."
    emit_rows([found], table, lambda row: [row[name] for name in _COLUMNS], if_none, dict)
    sys.exit(status)


@click.command()
@filled_option("--to", required=True, metavar="URL", help="A PostgreSQL database.")
@json_option
@with_folder
def move(target: Target, to: str) -> None:
    """Move a log from SQLite to PostgreSQL, with its root, key and proofs. Run it again if it is interrupted.

    Appends are refused from the moment that the old copy is sealed until the server is restarted with --database.
    """
    with progress_bar("Moving") as advance:
        checkpoint = move_log(target.folder, to, advance)
    emit(
        {"size": checkpoint.size, "checkpoint": checkpoint.encode().decode()},
        f"Moved and verified {checkpoint.size:,} entries.",
    )
    say("Give --database from now on.")
    if (sealed := target.folder / SEALED_FILE).exists():
        say(f"Delete {sealed}* soon: erasure does not reach it.")


@click.command()
@json_option
@with_folder
def upgrade(target: Target) -> None:
    """Bring a log's database to the newest format. Servers may keep running, and a second run changes nothing.

    A writer does this by itself, unless its PostgreSQL role may not change the schema. Then give the owner's
    --database. All the logs in a PostgreSQL database are upgraded together. A SQLite file of format 1 is also
    rewritten, as its first removal would do; appends are refused meanwhile.
    """
    with closing(open_store(target.folder, target.database)) as store:
        found = store.upgrade()
    with target.open_local() as log:
        log.copy_events()
    done = f"Upgraded the database from format {found} to {VERSION}."
    line = f"The database has format {VERSION} already." if found == VERSION else done
    emit({"format": VERSION, "previous_format": found}, line)
