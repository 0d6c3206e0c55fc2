"""Claude Code's and Codex's hook events as entries."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from vlog.client.losses import Losses
from vlog.client.spool import Spool
from vlog.entry.fields import MAX_INTEGER
from vlog.errors import InputError, LimitError, UnavailableError
from vlog.ingest.proxy.messages import MAX_MESSAGE_BYTES, member, text_of
from vlog.prepare.sending import fit_id
from vlog.system.clock import now_ms
from vlog.text.reading import decode_anyhow, read_anyhow

_PATIENCE_MS = 3_600_000
_EXIT_LINE = re.compile(r"(?:(?:Chunk ID|Wall time): .*\n)*(?:Exit code:|Process exited with code) -?[1-9]")
_NAMING = re.compile(r'"(hook_event_name|session_id|tool_name)"\s{0,99}:\s{0,99}"([^"\\]{0,4096})"')
_OUTCOMES = {
    "PreToolUse": "unanswered",
    "PostToolUse": "allowed",
    "PostToolUseFailure": "error",
    "PermissionDenied": "denied_acl",
}
_OWN_FIELDS = (
    *("hook_event_name", "session_id", "tool_name", "tool_input", "tool_response", "error", "reason"),
    "duration_ms",
)


class HookEvent(NamedTuple):
    entry: dict[str, Any]
    owner: str
    """The session."""
    key: str | None = None
    """The call that it opens or ends."""
    opens: bool = False
    ends_session: bool = False
    fault: InputError | None = None
    """Why the entry holds only the event's text."""


def _failed(response: object) -> bool:
    """Codex has no event for a failure; at best it shows in the response."""
    flags = (member(response, "isError"), member(response, "is_error"), member(response, "success") is False)
    codes = (member(response, "exit_code"), member(response, "metadata", "exit_code"))
    said = isinstance(response, str) and bool(_EXIT_LINE.match(response))
    return any(flag is True for flag in flags) or any(type(code) is int and code for code in codes) or said


def _agent(event: dict[str, Any]) -> str:
    """Codex's session events have no turn, but its transcripts are named rollout-*, or absent."""
    transcript = event.get("transcript_path", "")
    is_codex = (
        transcript is None
        or "/rollout-" in (text_of(transcript) or "")
        or {"turn_id", "model"} <= event.keys()
    )
    return "codex" if is_codex else "claude-code"


def _tool_call(name: str, event: dict[str, Any]) -> dict[str, Any]:
    outcome = "error" if name == "PostToolUse" and _failed(event.get("tool_response")) else _OUTCOMES[name]
    duration_ms = event.get("duration_ms")
    timed = isinstance(duration_ms, int | float) and 0 <= duration_ms < MAX_INTEGER // 1000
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


def _translated(name: str, event: dict[str, Any], agent: str | None) -> HookEvent:
    session, call = text_of(event.get("session_id")) or "", text_of(event.get("tool_use_id"))
    entry = {"agent_name": agent or _agent(event), "session_id": session}
    owner = fit_id(f"session {session}")
    if name not in _OUTCOMES:
        rest = {key: value for key, value in event.items() if key not in ("hook_event_name", "session_id")}
        notice = {
            "kind": "interaction",
            "tool_name": f"hook.{name}",
            "outcome": "error" if name.endswith("Failure") else "success",
            "details": {"type": f"hook.{name}", "request": rest},
        }
        return HookEvent({**entry, **notice}, owner, ends_session=name == "SessionEnd")
    entry |= _tool_call(name, event)
    if call:
        return HookEvent(entry, owner, fit_id(f"{owner} {call}"), opens=name == "PreToolUse")
    return HookEvent({**entry, "outcome": "requested"} if name == "PreToolUse" else entry, owner)


def _salvaged(text: str, fault: InputError, agent: str | None) -> HookEvent:
    """The call may run all the same. Its names are a guess, so it ends no other call and no session."""
    names: dict[str, str] = {}
    for found in _NAMING.finditer(text):
        names.setdefault(found[1], found[2])
    if not (names.keys() - {"session_id"} or isinstance(fault, LimitError)):
        raise fault
    event = {"tool_name": "(unreadable)", **names, "tool_input": text, "unreadable": str(fault)}
    salvaged = _translated(names.get("hook_event_name", "PreToolUse"), event, agent)
    return salvaged._replace(ends_session=False, fault=fault)


def read_hook_event(data: bytes, agent: str | None) -> HookEvent:
    """Raises only if nothing in the input suggests an event."""
    text = decode_anyhow(data)
    try:
        if len(data) > MAX_MESSAGE_BYTES:
            raise LimitError("the hook event is larger than 64 MiB")
        events = read_anyhow(text)
        event = events[0] if len(events) == 1 else None
        if not isinstance(event, dict) or not isinstance(name := event.get("hook_event_name"), str):
            raise InputError("the input is not one hook event: a JSON object with hook_event_name")
    except InputError as fault:
        return _salvaged(text, fault, agent)
    return _translated(name, event, agent)


def spool_hook_event(
    open_spool: Callable[[], AbstractContextManager[Spool]], losses: Losses, event: HookEvent
) -> str | None:
    """PreToolUse opens a call, which the event that ends it replaces; so a call that never ends is recorded too.

    Returns the problem that the last shipping met. If the spool fails, the loss is counted.
    """
    entry, owner, key, opens, ends_session, _ = event
    due_ms = now_ms() + _PATIENCE_MS
    if ends_session:
        losses.count_abandoned(owner)
    try:
        with open_spool() as spool:
            problem: str | None = spool.note("problem")
            if ends_session:
                spool.abandon(owner)
            if key and opens:
                spool.hold(spool.encode(entry), key, owner, due_ms)
            else:
                spool.put(spool.encode(entry), key)
    except (UnavailableError, OSError):
        if key and opens:
            losses.began(key, owner, due_ms)
        else:
            losses.add()
        raise
    finally:
        if key and not opens:
            losses.settled(key)
    return problem
