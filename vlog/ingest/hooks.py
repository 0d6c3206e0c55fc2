"""Claude Code's and Codex's hook events as entries."""

import re
from typing import Any

from vlog.client.spool import Spool
from vlog.clock import now_ms
from vlog.entry.fields import MAX_INTEGER
from vlog.entry.reading import decode_text, read_values
from vlog.errors import InputError
from vlog.ingest.mcp.messages import member, text_of

_PATIENCE_MS = 3_600_000
_EXIT_LINE = re.compile(r"(?:(?:Chunk ID|Wall time): .*\n)*(?:Exit code:|Process exited with code) -?[1-9]")
_OUTCOMES = {
    "PreToolUse": "unanswered",
    "PostToolUse": "allowed",
    "PostToolUseFailure": "error",
    "PermissionDenied": "denied_acl",
}
_OWN_FIELDS = {
    "hook_event_name",
    "session_id",
    "tool_name",
    "tool_input",
    "tool_response",
    "error",
    "reason",
    "duration_ms",
}


def _failed(response: object) -> bool:
    """Codex has no event for a failure; at best it shows in the response."""
    flags = (member(response, "isError"), member(response, "is_error"), member(response, "success") is False)
    codes = (member(response, "exit_code"), member(response, "metadata", "exit_code"))
    said = isinstance(response, str) and bool(_EXIT_LINE.match(response))
    return any(flag is True for flag in flags) or any(type(code) is int and code for code in codes) or said


def _agent(event: dict[str, Any]) -> str:
    """Codex's session events have no turn, but its transcripts are named rollout-*, or absent."""
    transcript = event.get("transcript_path", "")
    is_codex = transcript is None or "/rollout-" in str(transcript) or {"turn_id", "model"} <= event.keys()
    return "codex" if is_codex else "claude-code"


def _tool_call(name: str, event: dict[str, Any]) -> dict[str, Any]:
    outcome = "error" if name == "PostToolUse" and _failed(event.get("tool_response")) else _OUTCOMES[name]
    duration_ms = event.get("duration_ms")
    timed = isinstance(duration_ms, int | float) and 0 <= duration_ms < MAX_INTEGER / 1000
    return {
        "tool_name": text_of(event.get("tool_name")) or "(unnamed)",
        "outcome": "cancelled" if event.get("is_interrupt") is True else outcome,
        "tool_args": event.get("tool_input"),
        "tool_result": next(
            (event[key] for key in ("tool_response", "error", "reason") if key in event), None
        ),
        "duration_us": round(event["duration_ms"] * 1000) if timed else None,
        "details": {"hook": {key: value for key, value in event.items() if key not in _OWN_FIELDS}},
    }


def spool_hook_event(spool: Spool, data: bytes, agent: str | None) -> None:
    """PreToolUse opens a call, which the event that ends it replaces; so a call that never ends is recorded too."""
    events = list(read_values(decode_text(data)))
    event = events[0] if len(events) == 1 else None
    if not isinstance(event, dict) or not isinstance(name := event.get("hook_event_name"), str):
        raise InputError("the input is not one hook event: a JSON object with hook_event_name")
    session, call = text_of(event.get("session_id")) or "", text_of(event.get("tool_use_id"))
    entry = {"agent_name": agent or _agent(event), "session_id": session}
    owner = f"session {session}"
    if name not in _OUTCOMES:
        if name == "SessionEnd":
            spool.abandon(owner)
        rest = {key: value for key, value in event.items() if key not in ("hook_event_name", "session_id")}
        details = {"type": f"hook.{name}", "request": rest}
        outcome = "error" if name.endswith("Failure") else "success"
        spool.put(
            spool.encode(
                {
                    **entry,
                    "kind": "interaction",
                    "tool_name": f"hook.{name}",
                    "outcome": outcome,
                    "details": details,
                }
            )
        )
    elif name != "PreToolUse":
        spool.put(spool.encode({**entry, **_tool_call(name, event)}), call and f"{owner} {call}")
    elif call:
        spool.hold(
            spool.encode({**entry, **_tool_call(name, event)}),
            f"{owner} {call}",
            owner,
            now_ms() + _PATIENCE_MS,
        )
    else:
        spool.put(spool.encode({**entry, **_tool_call(name, event), "outcome": "requested"}))
