"""What someone who can write a log's files may do to them."""

import json
import shutil
from contextlib import closing, contextmanager

import apsw

from tests.support.processes import call
from tests.support.stores import in_postgres, stores
from vlog.store.schema import TABLES

NOT_UTF8 = "CAST(x'ff' AS TEXT)"


def append(log, *entries):
    return log.append(json.dumps(entries).encode())


def fill(log, count, **fields):
    return append(log, *(call(number, **fields) for number in range(count)))


def connect(folder):
    return closing(apsw.Connection(str(folder / "log.db")))


def edit(folder, sql, values=None):
    """Run SQL on the database, with its triggers dropped. On PostgreSQL it reaches all the data folder's logs."""
    if in_postgres(folder):
        with stores.superuser(folder) as database:
            cursor = database.execute(sql.replace("?", "%s") if values else sql, values)
            return cursor.fetchall() if cursor.description else []
    with connect(folder) as database, database:
        for (name,) in database.execute("SELECT name FROM sqlite_schema WHERE type = 'trigger'").fetchall():
            database.execute(f"DROP TRIGGER {name}")
        return database.execute(sql, values).fetchall()


def redefine(folder, name, old, new):
    sql = "PRAGMA writable_schema = ON; UPDATE sqlite_schema SET sql = replace(sql, ?, ?) WHERE name = ?"
    edit(folder, sql, (old, new, name))


def _rows(folder):
    return {table: edit(folder, f"SELECT {', '.join(TABLES[table])} FROM {table}") for table in TABLES}


def save(folder):
    if in_postgres(folder):
        return _rows(folder)
    copy = apsw.Connection(":memory:")
    with connect(folder) as database, copy.backup("main", database, "main") as backup:
        backup.step()
    return copy


def restore(folder, copy):
    """In place, so that it also works under a running process."""
    if in_postgres(folder):
        with stores.superuser(folder) as database, database.transaction():
            for table, rows in copy.items():
                database.execute(f"DELETE FROM {table}")
                with database.cursor().copy(
                    f"COPY {table} ({', '.join(TABLES[table])}) FROM STDIN"
                ) as loading:
                    for row in rows:
                        loading.write_row(row)
        return
    with connect(folder) as database, database.backup("main", copy, "main") as backup:
        backup.step()


def put_back(folder, backup):
    """Replace a log's database, and nothing else, with that of a folder made by `vlog backup`."""
    restore(folder, _rows(backup)) if in_postgres(folder) else shutil.copy(backup / "log.db", folder)


def lose_database(folder):
    edit(folder, "DELETE FROM head") if in_postgres(folder) else remove(folder, "log.db")


def remove(folder, *names):
    for name in names:
        (folder / name).unlink()


@contextmanager
def counted_steps(log):
    """Yields a list that grows by one for every 100 instructions that the writer's SQL runs."""
    steps = []
    with log.store.write() as transaction:
        writer = transaction.engine.connection
    writer.set_progress_handler(lambda: bool(steps.append(1)), 100)
    yield steps
    writer.set_progress_handler(None)
