"""What someone who can write a log's files may do to them."""

import json
from contextlib import closing, contextmanager

import apsw

from tests.support.processes import call

NOT_UTF8 = "CAST(x'ff' AS TEXT)"


def append(log, *entries):
    return log.append(json.dumps(entries).encode())


def fill(log, count, **fields):
    return append(log, *(call(number, **fields) for number in range(count)))


def connect(folder):
    return closing(apsw.Connection(str(folder / "log.db")))


def edit(folder, sql, values=None):
    """Run SQL on the database, with its triggers dropped."""
    with connect(folder) as database, database:
        for (name,) in database.execute("SELECT name FROM sqlite_schema WHERE type = 'trigger'").fetchall():
            database.execute(f"DROP TRIGGER {name}")
        return database.execute(sql, values).fetchall()


def redefine(folder, name, old, new):
    sql = "PRAGMA writable_schema = ON; UPDATE sqlite_schema SET sql = replace(sql, ?, ?) WHERE name = ?"
    edit(folder, sql, (old, new, name))


def save(folder):
    copy = apsw.Connection(":memory:")
    with connect(folder) as database, copy.backup("main", database, "main") as backup:
        backup.step()
    return copy


def restore(folder, copy):
    """In place, so that it also works under a running process."""
    with connect(folder) as database, database.backup("main", copy, "main") as backup:
        backup.step()


def remove(folder, *names):
    for name in names:
        (folder / name).unlink()


@contextmanager
def counted_steps(log):
    """Yields a list that grows by one for every 100 instructions that the writer's SQL runs."""
    steps = []
    with log.store.write() as transaction:
        writer = transaction.engine._connection
    writer.set_progress_handler(lambda: bool(steps.append(1)), 100)
    yield steps
    writer.set_progress_handler(None)
