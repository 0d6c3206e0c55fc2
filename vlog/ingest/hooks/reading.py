"""A hook's input as steps, whatever it holds."""

import re
from typing import NamedTuple

from vlog.errors import InputError, LimitError
from vlog.ingest.hooks import claude_code, codex, cursor
from vlog.ingest.hooks.steps import Event, Notice, Step
from vlog.ingest.proxy.messages import MAX_MESSAGE_BYTES, text_of
from vlog.ingest.whereabouts import host_name
from vlog.text.reading import decode_anyhow, read_anyhow

_DIALECTS = {"claude-code": claude_code.read, "codex": codex.read, "cursor": cursor.read}
_NAMES = "hook_event_name|session_id|conversation_id|cursor_version|tool_name"
_NAMING = rf'"({_NAMES})"\s{{0,99}}:\s{{0,99}}"([^"\\]{{0,4096}})"'


class HookEvent(NamedTuple):
    name: str
    dialect: str
    session: str
    steps: list[Step]
    fault: InputError | None = None
    """Why the entry holds only the event's text."""


def _dialect(event: Event, agent: str | None) -> str:
    if cursor.sent(event):  # It runs the hooks in Claude Code's settings too.
        return "cursor"
    if agent in _DIALECTS:
        return agent
    return "codex" if codex.sent(event) else "claude-code"


def _folder(event: Event) -> str | None:
    roots = event.get("workspace_roots")
    return text_of(event.get("cwd") or (roots[0] if isinstance(roots, list) and roots else None))


def _translated(event: Event, agent: str | None, user: str | None) -> HookEvent:
    dialect = _dialect(event, agent)
    session = text_of(event.get("conversation_id" if dialect == "cursor" else "session_id"))
    session = session or text_of(event.get("session_id")) or ""
    name = dialect if agent is None or agent in _DIALECTS else agent
    where = {"via": "hook", "host": host_name()} | ({"cwd": cwd} if (cwd := _folder(event)) else {})
    steps = _DIALECTS[dialect](event)
    for step in steps:
        details = where | step.entry["details"]
        step.entry.update(agent_name=name, session_id=session, obo_sub=user, details=details)
    return HookEvent(event["hook_event_name"], dialect, session, steps)


def _salvaged(text: str, fault: InputError, agent: str | None, user: str | None) -> HookEvent:
    """The call may run all the same. Its names are a guess, so it ends no other call and no session."""
    names: dict[str, str] = {}
    for found in re.finditer(_NAMING, text):
        names.setdefault(found[1], found[2])
    if not (names.keys() & {"hook_event_name", "tool_name"} or isinstance(fault, LimitError)):
        raise fault
    assumed = {"hook_event_name": "PreToolUse", "tool_name": "(unreadable)"}
    salvaged = _translated({**assumed, **names, "tool_input": text, "unreadable": str(fault)}, agent, user)
    return salvaged._replace(steps=[Notice(step.entry) for step in salvaged.steps], fault=fault)


def read_hook_event(data: bytes, agent: str | None = None, user: str | None = None) -> HookEvent:
    """Raises only if nothing in the input suggests an event."""
    text = decode_anyhow(data)
    try:
        if len(data) > MAX_MESSAGE_BYTES:
            raise LimitError("the hook event is larger than 64 MiB")
        events = read_anyhow(text)
        event = events[0] if len(events) == 1 else None
        if not isinstance(event, dict) or not isinstance(event.get("hook_event_name"), str):
            raise InputError("the input is not one hook event: a JSON object with hook_event_name")
    except InputError as fault:
        return _salvaged(text, fault, agent, user)
    return _translated(event, agent, user)
