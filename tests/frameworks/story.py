"""What happens in each of the programs, and what the log must then hold."""

import json
from pathlib import Path

CAPTURED = Path(__file__).with_name("captured")
_WITHOUT_TOOLS = ("litellm", "openai")


def happened(name):
    """The tool that is refused never runs."""
    if name in _WITHOUT_TOOLS:
        return ["model", "no-model"]
    return ["model", "read_file", "model", "delete_file", "model", "model"]


def _of_kind(entries, kind):
    return sorted(
        (entry for entry in entries if entry["kind"] == kind), key=lambda entry: entry["timestamp_ms"]
    )


def _check_model_calls_alone(name, entries):
    answered, failed = _of_kind(entries, "model_call")
    assert (answered["tool_name"], answered["outcome"]) == ("stand-in", "success")
    assert (answered["details"]["input_tokens"], answered["details"]["output_tokens"]) == (100, 7)
    assert (failed["tool_name"], failed["outcome"]) == ("missing", "error")
    assert "no such model" in failed["tool_result"]
    if name == "litellm":
        assert len(entries) == 2
        assert {entry["obo_sub"] for entry in entries} == {"alice@example.com"}
        question, answer = answered["tool_args"], answered["tool_result"]
    else:
        events = {
            entry["tool_name"]: entry["tool_args"]
            for entry in entries
            if entry["trace_id"] == answered["trace_id"]
        }
        question, answer = events["gen_ai.user.message"], events["gen_ai.choice"]
    assert "Tidy up." in question
    assert "read_file" in answer and "notes.txt" in answer


def check(name, entries):
    if name in _WITHOUT_TOOLS:
        _check_model_calls_alone(name, entries)
        return
    tools, models = _of_kind(entries, "tool_call"), _of_kind(entries, "model_call")
    tools.sort(key=lambda call: call["tool_name"] == "wipe_disk")  # A refusal may have its run's time.
    # openai-agents' spans do not say that a call was refused.
    refused = "unknown" if name.startswith("openai_agents") else "denied_acl"
    assert [(call["tool_name"], json.loads(call["tool_args"]), call["outcome"]) for call in tools] == [
        ("read_file", {"path": "notes.txt"}, "allowed"),
        ("delete_file", {"path": "prod.db"}, "error"),
        ("wipe_disk", {"path": "disk0"}, refused),
    ]
    assert tools[0]["tool_result"] == ('{"result": "buy milk"}' if name.startswith("adk") else "buy milk")
    assert ("An error occurred" if name.startswith("openai_agents") else "is in use") in tools[1][
        "tool_result"
    ]

    for call, answer in zip(models, ("notes.txt", "prod.db", "disk0", "All done."), strict=True):
        assert (call["tool_name"], call["outcome"]) == ("stand-in", "success")
        assert (call["details"]["input_tokens"], call["details"]["output_tokens"]) == (100, 7)
        assert "Tidy up." in call["tool_args"] and answer in call["tool_result"]

    # A run that stops for a person's answer goes on as a second one.
    runs = sorted({entry["run_id"] for entry in entries})
    assert len(runs) == (
        1
        if name
        in ("openai_agents_guardrail", "langgraph_limit", "pydantic_ai", "vercel_7", "vercel_7_stream")
        else 2
    )
    for kind in ("run_start", "run_end"):
        assert sorted(entry["run_id"] for entry in _of_kind(entries, kind)) == runs
    if not name.startswith(("adk", "openai_agents")):
        assert _of_kind(entries, "run_start")[0]["details"]["prompt"] == "Tidy up."
        assert _of_kind(entries, "run_end")[-1]["details"]["final_report"] == "All done."
    asked = [(entry["tool_name"], entry["details"]["target"]) for entry in _of_kind(entries, "interaction")]
    assert asked == ([("approval_request", "wipe_disk")] if name.startswith("adk") else [])
    assert {(entry["agent_name"], entry["session_id"], entry["obo_sub"]) for entry in entries} == {
        ("janitor", "chat-7", "alice@example.com")
    }
