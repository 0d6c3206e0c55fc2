"""Cursor's events, as its documentation gives them."""

from vlog.errors import InputError
from vlog.ingest.hooks.steps import Event, Step, ending, notice, opening, stated_outcome
from vlog.text.reading import read_anyhow


def sent(event: Event) -> bool:
    return "cursor_version" in event


def _outcome(output: object) -> str:
    """postToolUse is for a tool that worked, but a command's exit code is in its output, which is JSON in a string."""
    try:
        values = read_anyhow(output) if isinstance(output, str) else [output]
    except InputError:
        values = []
    return (stated_outcome(values[0]) if len(values) == 1 else None) or "allowed"


def read(event: Event) -> list[Step]:
    call = dict(event)
    call["duration_ms"] = call.pop("duration", None)
    output, error = call.pop("tool_output", None), call.pop("error_message", None)
    match event["hook_event_name"]:
        case "preToolUse":
            return [opening(call)]
        case "postToolUse":
            return [ending(call, _outcome(output), output)]
        case "postToolUseFailure":
            denied = event.get("failure_type") == "permission_denied"
            return [ending(call, "denied_acl" if denied else "error", error)]
    return [notice(event)]
