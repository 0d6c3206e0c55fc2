"""The schema of `log.db`."""

from vlog.store.schema import INDEXES, NAME_INDEXES, TABLES

APPLICATION_ID = int.from_bytes(b"vlog")


def _table(name: str, columns: dict[str, str]) -> str:
    return f"CREATE TABLE {name} ({', '.join(map(' '.join, columns.items()))});"


def _index(name: str, columns: str, condition: str) -> str:
    return f"CREATE INDEX {name} ON blackbox ({columns}){condition and ' WHERE ' + condition};"


def _append_only(table: str) -> str:
    key = next(iter(TABLES[table]))
    refuse = f"BEGIN SELECT RAISE(ABORT, 'vlog: {table} is append-only'); END;"
    # REPLACE deletes a row without firing the delete trigger, so it is caught as an insert.
    return f"""
CREATE TRIGGER {table}_no_update BEFORE UPDATE ON {table} {refuse}
CREATE TRIGGER {table}_no_delete BEFORE DELETE ON {table} {refuse}
CREATE TRIGGER {table}_no_replace BEFORE INSERT ON {table}
    WHEN EXISTS (SELECT 1 FROM {table} WHERE {key} = NEW.{key}) {refuse}
"""


SCHEMA = "\n".join(
    [
        *(_table(name, columns) for name, columns in TABLES.items()),
        *(_index(name, column, condition) for column, (name, condition) in NAME_INDEXES.items()),
        *(_index(name, *rest) for name, rest in INDEXES.items()),
        *map(_append_only, ("blackbox", "leaves", "nodes")),
    ]
)
