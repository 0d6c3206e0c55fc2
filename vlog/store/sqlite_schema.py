"""The tables of `log.db`. specs/storage.md explains each."""

APPLICATION_ID = int.from_bytes(b"vlog")
VERSION = 1

_TABLES = """
CREATE TABLE head (
    vkey TEXT NOT NULL, size INTEGER NOT NULL, root BLOB NOT NULL, last_event INTEGER NOT NULL,
    mac BLOB NOT NULL, checkpoint BLOB, commits INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE blackbox (
    seq INTEGER PRIMARY KEY, timestamp_ms INTEGER, agent_name TEXT, agent_perms TEXT, session_id TEXT,
    tool_name TEXT, tool_args TEXT, tool_result TEXT, outcome TEXT, duration_us INTEGER, ifc_label TEXT,
    prev_hash TEXT, hash TEXT, obo_sub TEXT, trace_id TEXT, act_chain TEXT,
    logged_at_ms INTEGER NOT NULL, submitter TEXT, kind TEXT, id TEXT, run_id TEXT,
    tool_args_size INTEGER, tool_args_sha256 TEXT, tool_result_size INTEGER, tool_result_sha256 TEXT,
    source TEXT, source_seq INTEGER, source_prev_hash TEXT, source_hash TEXT, source_check TEXT,
    salts BLOB NOT NULL, retry_tag INTEGER, details TEXT
);
CREATE TABLE leaves (seq INTEGER PRIMARY KEY, logged_at_ms INTEGER NOT NULL, commitment BLOB NOT NULL);
CREATE TABLE nodes (id INTEGER PRIMARY KEY, hash BLOB NOT NULL);
CREATE TABLE expiries (last_seq INTEGER PRIMARY KEY, first_seq INTEGER NOT NULL, event_seq INTEGER NOT NULL);
CREATE TABLE split_runs (seq INTEGER PRIMARY KEY);

CREATE INDEX idx_bb_kind ON blackbox (kind) WHERE kind <> 'tool_call';
CREATE INDEX idx_bb_agent ON blackbox (agent_name);
CREATE INDEX idx_bb_tool ON blackbox (tool_name);
CREATE INDEX idx_bb_ts ON blackbox (timestamp_ms);
CREATE INDEX idx_bb_session ON blackbox (session_id);
CREATE INDEX idx_bb_trace ON blackbox (trace_id) WHERE trace_id IS NOT NULL;
CREATE INDEX idx_bb_run ON blackbox (run_id) WHERE run_id IS NOT NULL;
CREATE INDEX idx_bb_id ON blackbox (id, retry_tag, timestamp_ms) WHERE id IS NOT NULL;
CREATE INDEX idx_bb_source ON blackbox (source, source_seq, retry_tag, timestamp_ms) WHERE source IS NOT NULL;
"""


def _append_only(table: str, key: str) -> str:
    refuse = f"BEGIN SELECT RAISE(ABORT, 'vlog: {table} is append-only'); END;"
    # REPLACE deletes a row without firing the delete trigger, so it is caught as an insert.
    return f"""
CREATE TRIGGER {table}_no_update BEFORE UPDATE ON {table} {refuse}
CREATE TRIGGER {table}_no_delete BEFORE DELETE ON {table} {refuse}
CREATE TRIGGER {table}_no_replace BEFORE INSERT ON {table}
    WHEN EXISTS (SELECT 1 FROM {table} WHERE {key} = NEW.{key}) {refuse}
"""


SCHEMA = (
    _TABLES + _append_only("blackbox", "seq") + _append_only("leaves", "seq") + _append_only("nodes", "id")
)
