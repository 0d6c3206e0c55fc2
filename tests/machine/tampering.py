"""Edits of a log's database that the audit must notice, and that can be undone."""

from typing import NamedTuple

from tests.machine.world import insert
from vlog.log.checked.rows import stored_tag
from vlog.log.checked.salts import disclose_row, pack_salts
from vlog.store.schema import TABLES

EDITS = {
    "time": ("blackbox", "UPDATE blackbox SET logged_at_ms = 1"),
    "args": ("blackbox", "UPDATE blackbox SET tool_args = 'other'"),
    "session": ("blackbox", "UPDATE blackbox SET session_id = 'other'"),
    "row": ("blackbox", "DELETE FROM blackbox"),
    "subject": ("blackbox", None),
    "leaf": ("leaves", "UPDATE leaves SET logged_at_ms = 1"),
    "mac": ("head", "UPDATE head SET mac = root"),
}


class Tampered(NamedTuple):
    origin: str
    seq: int | None
    table: str
    rows: list

    def where(self):
        return f" WHERE seq = {self.seq}" if self.seq else ""

    def undo(self, run):
        run(f"DELETE FROM {self.table}{self.where()}")
        insert(run, self.table, self.rows)


def _remove_subject(world, log, seq):
    """As an erasure would leave the row, so that it still matches its leaf and slips out of a hold."""
    with world.open(log).store.read() as snapshot:
        rest = disclose_row(snapshot.row(seq)).hide({"subject"})
    sql = "UPDATE blackbox SET obo_sub = NULL, act_chain = NULL, salts = ?, retry_tag = ?"
    return sql, (pack_salts(rest), stored_tag(rest.entry))


def tamper(world, log, seq, edit):
    (table, sql), values = EDITS[edit], ()
    if sql is None:
        sql, values = _remove_subject(world, log, seq)
    done = Tampered(log.origin, None if table == "head" else seq, table, [])
    with world.sql(log) as run:
        done.rows.extend(run(f"SELECT {', '.join(TABLES[table])} FROM {table}{done.where()}"))
        run(sql + done.where(), values)
    return done
