import pytest

from tests.server.api import refused

DEFAULTS = [
    ("run_start", None, "run_start", "success"),
    ("run_start", {"prompt": "p", "persona": "a", "model": "m", "teammates": ["t"]}, "run_start", "success"),
    ("run_end", {"final_report": "r", "exit_reason": "max_iterations"}, "run_end", "success"),
    ("model_call", {}, "model_call", "success"),
    ("model_call", {"model_name": "big", "input_tokens": 0, "reasoning_text": None}, "big", "success"),
    ("flow_task", {}, "flow_task", "success"),
    ("flow_task", {"status": "failed", "output": [1.5, {"a": None}]}, "flow_task", "failed"),
    ("interaction", {}, "interaction", "success"),
    ("interaction", {"type": "agent_invoke", "trust_check": {"ok": True}}, "agent_invoke", "success"),
    ("state_change", {}, "state_change", "success"),
    ("state_change", {"action": "delete", "actor_type": "human", "before": {"n": 1}}, "delete", "success"),
]
TEXTS = {
    "tool_call": "acl_decision",
    "run_start": "prompt persona model",
    "run_end": "final_report exit_reason",
    "model_call": "model_name response_type reasoning_text",
    "flow_task": "flow_id task_id specialist model status",
    "interaction": "type source target method",
    "state_change": "actor resource",
}
INTEGERS = {
    "tool_call": "iteration",
    "model_call": "iteration input_tokens output_tokens",
    "flow_task": "iterations tokens started_at_ms completed_at_ms",
}


def stored(server, entries):
    return [server.get(f"/v1/entries/{placed['seq']}") for placed in server.append(entries)["entries"]]


def test_each_kind_has_defaults_and_keeps_other_keys(common):
    sent = [{"kind": kind, "details": details and {"z": [1], **details}} for kind, details, *_ in DEFAULTS]
    found = stored(common, sent)
    assert [(entry["tool_name"], entry["outcome"]) for entry in found] == [row[2:] for row in DEFAULTS]
    assert [entry["details"] for entry in found] == [entry["details"] for entry in sent]
    own = stored(common, [{**entry, "tool_name": "", "outcome": "queued"} for entry in sent])
    assert {(entry["tool_name"], entry["outcome"]) for entry in own} == {("", "queued")}


def test_a_member_of_the_wrong_type_is_named(common):
    wrong = [
        (kind, name, value)
        for table, values in ((TEXTS, [1]), (INTEGERS, ["1", -1, True, 1.5, 2**53]))
        for kind, names in table.items()
        for name in names.split()
        for value in values
    ]
    wrong += [("run_start", "teammates", [1]), ("run_start", "teammates", "a")]
    wrong += [("state_change", "action", "read"), ("state_change", "actor_type", "robot")]
    size = common.size()
    for kind, name, value in wrong:
        entry = {"kind": kind, "run_id": "r", "tool_name": "t", "outcome": "o", "details": {name: value}}
        answer = common.http.post("/v1/entries", json=[{"kind": "run_end"}, entry])
        refused(answer, 400, "bad-input", f"entry 2: details.{name}: ")
    assert common.size() == size


@pytest.mark.parametrize("missing", ["tool_name", "outcome"])
def test_a_tool_call_has_no_defaults(common, missing):
    entry = {"run_id": "r", "tool_name": "t", "outcome": "o", "details": {"iteration": 1}, missing: None}
    refused(common.http.post("/v1/entries", json=entry), 400, "bad-input", f"{missing} is required")


def test_a_call_outside_a_run_has_free_details(common):
    [entry] = stored(common, [{"tool_name": "t", "outcome": "o", "details": {"iteration": "third"}}])
    assert entry["details"] == {"iteration": "third"}
