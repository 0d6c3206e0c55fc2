"""Claude Code's events and traces."""

import json
from typing import Any

from vlog.ingest.otlp.conventions.coding_agents import CodingAgent, succeeded
from vlog.ingest.otlp.entries import Fields, Reading
from vlog.ingest.otlp.records import Record

_AGENT = CodingAgent("claude-code", "session.id", "tool_use_id")
_TOOL, _DECISION, _EXECUTION = "tool", "tool.blocked_on_user", "tool.execution"
_SPAN_ARGS = {
    "command": "full_command",
    "file_path": "file_path",
    "skill": "skill_name",
    "subagent_type": "subagent_type",
}


def _name(record: Record) -> str:
    return record.name.removeprefix("claude_code.")


def _outcome(record: Record) -> str | None:
    """What a decision or a result tells. A decision to accept tells nothing yet."""
    if record.text("decision", "decision_type") == "reject":
        return "denied_acl"
    if _name(record) not in (_EXECUTION, "tool_result"):
        return None
    if record.failure is not None or succeeded(record) is False:
        return "error"
    return "allowed" if succeeded(record) else "unknown"


def _parameters(event: Record) -> dict[str, Any]:
    try:
        found = json.loads(event.text("tool_parameters") or "")
    except (ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


def _from_event(event: Record, outcome: str, part: str | None = None) -> Fields:
    """A refused call has no input, only parameters. They also name an MCP tool, which is `mcp_tool` elsewhere."""
    parameters = _parameters(event)
    server, tool = (parameters.pop(name, None) for name in ("mcp_server_name", "mcp_tool_name"))
    summary = {"command": parameters["full_command"]} if "full_command" in parameters else parameters
    args = event.get("tool_input") or summary or None
    details = {
        "part": part,
        "server": server,
        "decided_by": event.text("source"),
        "error_type": event.text("error_type"),
    }
    call = _AGENT.tool_call(event, outcome, args, event.get("error"), **details)
    return call | {"tool_name": f"mcp__{server}__{tool}"} if server and tool else call


def _from_span(span: Record) -> Fields:
    """A tool's span looks the same whatever happened. Its children tell, if they came in the same request."""
    args = {name: value for name, attribute in _SPAN_ARGS.items() if (value := span.text(attribute))}
    steps = (child for child in span.children if _name(child) in (_DECISION, _EXECUTION))
    step = next(filter(_outcome, steps), None)
    outputs = (event.get("output", "content") for name, event in span.events() if name == "tool.output")
    if step is None:
        return _AGENT.tool_call(span, "unknown", args or None, next(outputs, None))
    result = step.get("error") or next(outputs, None)
    return _AGENT.tool_call(span, _outcome(step) or "", args or None, result, decided_by=step.text("source"))


def _model_call(record: Record) -> Fields:
    failed = _name(record) == "api_error" or succeeded(record) is False
    names = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_creation_tokens")
    failure = record.text("error") or "" if failed else record.failure
    return _AGENT.model_call(record, failure, **{name: record.count(name) for name in names})


def read(record: Record) -> Reading:
    if not (record.scope.startswith("com.anthropic.claude_code") or record.name.startswith("claude_code.")):
        return None
    name, outcome = _name(record), _outcome(record)
    if name == "tool_result":
        return [_from_event(record, outcome or "")]
    if name == "tool_decision":  # No result follows a refusal.
        return [_from_event(record, outcome, "outcome")] if outcome else []
    if name == _TOOL:
        return [_from_span(record)]
    if name in (_DECISION, _EXECUTION):
        if not outcome or (record.parent and _name(record.parent) == _TOOL):
            return []
        return [_AGENT.tool_call(record, outcome, None, record.get("error"), part="outcome")]
    if name in ("api_request", "api_error", "llm_request"):
        return [_model_call(record)]
    if name in ("user_prompt", "interaction"):
        return _AGENT.prompts(record, "user_prompt" if record.is_span else "prompt")
    return None if "tool_name" in record else []  # A new record about a tool must not pass in silence.
