"""The PostgreSQL schema `vlog`. All logs share its tables, and row-level security keeps them apart."""

from collections.abc import Iterator

from vlog.entry.fields import MAX_INTEGER
from vlog.store.schema import INDEXES, NAME_INDEXES, TABLES, VERSION

LONGEST_INDEXED = 1000
"""A b-tree refuses keys of 2,704 bytes, and a field may have 4,096."""
TYPES = {"INTEGER": "bigint", "TEXT": "text", "BLOB": "bytea"}
# Unset, it is null and matches no row.
_TENANT = "(NULLIF(current_setting('vlog.log'::text, true), ''::text))::bigint"
POLICY = f"(log = {_TENANT})"
"""Spelt as PostgreSQL prints it, so that the audit can compare it."""

# The check waits for the commit, by when the removal's own event is the log's last entry.
_FUNCTIONS = """
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'vlog: % is append-only', TG_TABLE_NAME;
END $$;

CREATE FUNCTION require_removal() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (
        SELECT FROM vlog.blackbox AS event,
            jsonb_array_elements(substring(event.details FROM '"ranges":([][0-9,]*[]])')::jsonb) AS span
        WHERE event.log = OLD.log AND event.seq = (SELECT size FROM vlog.head WHERE log = OLD.log)
            AND event.kind = 'log_event' AND event.tool_name = 'vlog.remove'
            AND event.xmin = pg_current_xact_id()::xid
            AND OLD.seq BETWEEN (span->>0)::bigint AND (span->>1)::bigint
    ) THEN
        RAISE 'vlog: blackbox is append-only, outside a logged removal';
    END IF;
    RETURN NULL;
END $$
"""
# Statistics on the others would keep samples of erased text, and make a new tenant look empty.
_SAMPLED = ("seq", "timestamp_ms", "source_seq")
# True of every time. A filter implies it, but not the search for a duplicate sent at any time,
# which the planner would otherwise run over a tenant's whole index of times.
_ANY_TIME = f"timestamp_ms > 0 OR timestamp_ms < {MAX_INTEGER}"
_REFUSED = {
    "head": "DELETE OR",
    "leaves": "UPDATE OR DELETE OR",
    "nodes": "UPDATE OR DELETE OR",
    "expiries": "UPDATE OR DELETE OR",
}


def _table(name: str, columns: dict[str, str]) -> Iterator[str]:
    lines, key = [f"log bigint NOT NULL DEFAULT {_TENANT}"], ["log"]
    for column, declared in columns.items():
        kind, _, rest = declared.partition(" ")
        if rest == "PRIMARY KEY":
            key, rest = ["log", column], ""
        lines.append(" ".join([column, TYPES[kind], 'COLLATE "C"' * (kind == "TEXT"), rest]))
    yield f"CREATE TABLE {name} ({', '.join(lines)}, PRIMARY KEY ({', '.join(key)}))"
    for column in ["log", *columns]:
        if column not in _SAMPLED:
            yield f"ALTER TABLE {name} ALTER {column} SET STATISTICS 0"
    yield f"ALTER TABLE {name} ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY"
    yield f"CREATE POLICY tenant ON {name} USING {POLICY}"
    yield f"CREATE TRIGGER append_only BEFORE {_REFUSED.get(name, '')} TRUNCATE ON {name} EXECUTE FUNCTION refuse()"


def _statements() -> Iterator[str]:
    yield "CREATE SCHEMA IF NOT EXISTS vlog"
    yield f"CREATE VIEW format AS SELECT {VERSION} AS version"
    yield _FUNCTIONS
    for name, columns in TABLES.items():
        yield from _table(name, columns)
    yield """CREATE CONSTRAINT TRIGGER logged_removal AFTER UPDATE OR DELETE ON blackbox
        DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION require_removal()"""
    for column, (name, condition) in NAME_INDEXES.items():
        short = " AND ".join(filter(None, [f"octet_length({column}) <= {LONGEST_INDEXED}", condition]))
        yield f"CREATE INDEX {name} ON blackbox (log, {column}, seq) WHERE {short}"
        yield f"CREATE INDEX {name}_long ON blackbox (log, seq) WHERE octet_length({column}) > {LONGEST_INDEXED}"
    for name, (columns_text, condition) in INDEXES.items():
        where = condition or _ANY_TIME
        yield f"CREATE INDEX {name} ON blackbox (log, {columns_text}, seq) WHERE {where}"


SCHEMA = ";\n".join(_statements())
