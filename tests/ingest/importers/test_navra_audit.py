import json
import sqlite3
from contextlib import closing

import pytest

from tests.log.read.views.story import INJECTION

SECONDS = 1_780_000_000 - 400 * 86_400
MS = SECONDS * 1000
DATABASE = f"""
PRAGMA journal_mode = WAL;
CREATE TABLE audit_runs (run_id TEXT PRIMARY KEY, agent_id, prompt, persona, model, started_at, ended_at,
    teammates, final_report, exit_reason);
CREATE TABLE audit_tool_calls (id INTEGER PRIMARY KEY AUTOINCREMENT, run_id, agent_id, iteration, timestamp_ms,
    tool_name, tool_args, tool_result, duration_ms, acl_decision, ifc_label);
CREATE TABLE audit_model_calls (id INTEGER PRIMARY KEY AUTOINCREMENT, run_id, agent_id, iteration, timestamp_ms,
    model_name, input_tokens, output_tokens, response_type, reasoning_text);
CREATE TABLE flow_results (flow_id, task_id, specialist, model, status, output, iterations, tokens, started_at,
    completed_at, PRIMARY KEY (flow_id, task_id));
INSERT INTO audit_runs VALUES
    ('done', 'lead', 'Review it', 'auditor', 'big', {MS}, {MS + 4500}, '["a"]', 'Fine', 'completed'),
    ('open', 'lead', 'Watch', NULL, 'big', {MS + 5000}, NULL, '[]', NULL, NULL);
INSERT INTO audit_tool_calls VALUES
    (1, 'done', 'lead', 1, {MS + 20}, 'read', '{{}}', 'text', 12, 'allowed', 'Public'),
    (2, 'done', 'lead', 2, {MS + 30}, 'write', '{{}}', 'no', 0, 'denied', NULL),
    (3, 'stray', 'aide', 1, {MS + 40}, 'read', '{{}}', 'text', 1, NULL, NULL);
INSERT INTO audit_model_calls VALUES
    (1, 'done', 'lead', 1, {MS + 10}, 'big', 100, 7, 'tool_calls', 'Hm'),
    (2, 'done', 'lead', 3, {MS + 50}, NULL, 5, 1, 'text', NULL);
INSERT INTO flow_results VALUES
    ('f', 'scan', 'scanner', 'big', 'done', '{json.dumps({"findings": [INJECTION]})}', 3, 50, {SECONDS}, {SECONDS + 9}),
    ('f', 'write', 'writer', NULL, 'running', NULL, NULL, NULL, {SECONDS + 10}, NULL);
"""


def change(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


@pytest.fixture
def path(tmp_path):
    change(tmp_path / "audit.db", DATABASE)
    return tmp_path / "audit.db"


def imported(vlog, path, *options):
    [report] = vlog("import", path, "--json", *options).json
    return report["added"], report["duplicates"]


def test_every_table_arrives_once(served, path):
    before = path.read_bytes()
    assert imported(served.vlog, path, *served.remote) == (10, 0)
    assert served.vlog("import", path).out == "Imported 0 new entries; 10 were already in the log.\n"
    assert path.read_bytes() == before
    timeline = served.get("/v1/runs/done")
    model = {"model_name": "big", "input_tokens": 100, "output_tokens": 7, "reasoning_text": "Hm"}
    assert [(row["timestamp_ms"] - MS, row["outcome"], row["details"]) for row in timeline["steps"]] == [
        (0, "success", {"prompt": "Review it", "persona": "auditor", "model": "big", "teammates": ["a"]}),
        (10, "success", {"iteration": 1, "response_type": "tool_calls", **model}),
        (20, "allowed", {"iteration": 1, "acl_decision": "allowed"}),
        (30, "denied_acl", {"iteration": 2, "acl_decision": "denied"}),
        (50, "success", {"iteration": 3, "input_tokens": 5, "output_tokens": 1, "response_type": "text"}),
        (4500, "success", {"final_report": "Fine", "exit_reason": "completed"}),
    ]
    fields = {"agent_name": "lead", "tool_result": "text", "duration_us": 12_000, "ifc_label": "Public"}
    assert timeline["steps"][2].items() > {**fields, "source": "navra/tool_calls", "source_seq": 1}.items()
    [stray] = served.get("/v1/runs/stray")["steps"]
    assert stray["outcome"] == "unknown"  # navra recorded no decision.
    tasks = served.get("/v1/flows")["tasks"]
    assert [(row["status"], row["started_at_ms"], row["completed_at_ms"]) for row in tasks] == [
        ("running", MS + 10_000, None),
        ("done", MS, MS + 9000),
    ]
    [finding] = served.get("/v1/findings")["findings"]
    assert finding.items() > INJECTION.items()

    change(
        path,
        f"""UPDATE audit_runs SET ended_at = {MS + 6000} WHERE run_id = 'open';
        UPDATE flow_results SET status = 'done', completed_at = {SECONDS + 20} WHERE task_id = 'write';
        DELETE FROM audit_runs WHERE run_id = 'done'; VACUUM""",
    )
    assert imported(served.vlog, path) == (2, 7)
    assert served.get("/v1/runs/open")["run"]["duration_ms"] == 1000
    latest = served.get("/v1/flows")["tasks"][0]
    assert (latest["status"], len(latest["history"])) == ("done", 2)


def test_what_was_removed_stays_out_and_what_is_new_comes_in(vlog, path):
    vlog("init")
    imported(vlog, path)
    vlog("erase", "--seq", "1-4", "--reason", "case 1", "--yes")
    assert imported(vlog, path) == (0, 10)
    vlog("expire", "--through-seq", 10, "--yes")
    assert imported(vlog, path) == (0, 10)
    # When a task starts again, navra leaves its old completed_at.
    change(
        path,
        f"UPDATE flow_results SET status = 'running', started_at = {SECONDS + 60} WHERE task_id = 'scan'",
    )
    assert imported(vlog, path) == (1, 9)


def test_odd_rows_and_missing_tables_block_nothing(vlog, path):
    change(
        path,
        """DROP TABLE flow_results; DELETE FROM audit_tool_calls; DELETE FROM audit_runs;
        ALTER TABLE audit_tool_calls ADD trace_id;
        INSERT INTO audit_runs VALUES ('r', '', hex(zeroblob(1000000)), NULL, x'ff', -5, 'soon', '{', NULL, NULL);
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 450)
        INSERT INTO audit_tool_calls SELECT i, 'r', 'a', -1, 1e30, NULL, x'00ff', '', 9e18, 'Ask', NULL, 't' FROM n""",
    )
    vlog("init")
    assert [imported(vlog, path) for _ in range(2)] == [(454, 0), (0, 454)]
    [run] = vlog("runs", "show", "r", "--json").json
    assert (run["tool_call_count"], run["model"], run["teammates"]) == (450, "\ufffd", ["{"])
    assert run["steps"][1].items() > {"tool_args": "\0\ufffd", "trace_id": "t", "outcome": "ask"}.items()
    assert "--org is for" in vlog("import", path, "--org", "o", status=2).err
    assert "--follow is for" in vlog("import", path, "--follow", status=2).err
