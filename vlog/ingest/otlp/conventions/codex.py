"""Codex's events."""

import re
from weakref import WeakKeyDictionary

from vlog.ingest.otlp.conventions.coding_agents import CodingAgent, succeeded
from vlog.ingest.otlp.entries import Fields, Reading
from vlog.ingest.otlp.records import Record

_AGENT = CodingAgent("codex", "conversation.id", "call_id")
_RESULT, _DECISION, _SANDBOX = "codex.tool_result", "codex.tool_decision", "codex.sandbox_outcome"
_SHELLS = ("exec_command", "write_stdin", "shell", "shell_command", "local_shell")
# Both match only the start of the output, which is Codex's own text: a command can print anything.
_EXIT = re.compile(
    r"(?:Chunk ID: .*\n)?(?:Wall time: .*\n)?(?:Process exited with code|(?:Output:\n)?Exit code:) (-?\d{1,10})\n"
)
_REFUSAL = re.compile(
    r'\w+ failed: \w+ \{ message: "Rejected\(|(?:patch|exec command|write_stdin) rejected|approval policy is '
)
# Codex reports the sandbox's denial only of a command that ends at once. Of a slower one, these words remain.
_SANDBOXED = re.compile("read-only file system|operation not permitted", re.IGNORECASE)
_Call = tuple[str | None, str | None]
_surveys: WeakKeyDictionary[Record, tuple[dict[_Call, str], set[_Call]]] = WeakKeyDictionary()


def _name(event: Record) -> str:
    """The record's own name is a place in Codex's source."""
    return event.text("event.name") or ""


def _call(event: Record) -> _Call:
    return event.text("conversation.id"), event.text("call_id")


def _refuser(event: Record) -> str | None:
    if _name(event) == _DECISION and (event.text("decision") or "").startswith(("denied", "abort")):
        return (event.text("source") or "unknown").lower()
    return "sandbox" if _name(event) == _SANDBOX and event.text("outcome") == "denied" else None


def _survey(event: Record) -> tuple[dict[_Call, str], set[_Call]]:
    """Who refused which call in the event's request, and which calls have a result there. It is read once."""
    if (first := event.request[0]) not in _surveys:
        refusers = {_call(other): refuser for other in event.request if (refuser := _refuser(other))}
        _surveys[first] = refusers, {_call(other) for other in event.request if _name(other) == _RESULT}
    return _surveys[first]


def _tool_call(event: Record) -> Fields:
    """`success` means only that the tool answered. A shell that still runs has told no outcome."""
    output, server = event.text("output") or "", event.text("mcp_server") or None
    is_shell = not server and event.text("tool_name") in _SHELLS
    exit_code = int(found[1]) if is_shell and (found := _EXIT.match(output)) else None
    refuser, success = _survey(event)[0].get(_call(event)), succeeded(event)
    if not refuser and exit_code and _SANDBOXED.search(output):
        refuser = "sandbox, by the output"
    if refuser or (success is False and not server and _REFUSAL.match(output)):
        outcome = "denied_acl"
    elif success is False or exit_code:
        outcome = "error"
    else:
        outcome = "allowed" if (exit_code == 0 if is_shell else success) else "unknown"
    details = {"server": server, "exit_code": exit_code, "decided_by": refuser}
    return _AGENT.tool_call(event, outcome, event.get("arguments"), event.get("output"), **details)


def _model_calls(event: Record) -> list[Fields]:
    """One event of a response has its tokens. A request or a stream that fails has a message or a status."""
    status = event.count("http.response.status_code") or 0
    failure = event.text("error.message") or (f"HTTP status {status}" if status >= 400 else None)
    if failure is None and "input_token_count" not in event:
        return []
    names = {"input_tokens": "input", "output_tokens": "output", "cache_read_tokens": "cached"}
    tokens = {name: event.count(f"{kind}_token_count") for name, kind in names.items()}
    return [_AGENT.model_call(event, failure, **tokens)]


def read(record: Record) -> Reading:
    if record.is_span or not (name := _name(record)).startswith("codex."):
        return None
    if name == _RESULT:
        return [_tool_call(record)]
    if name in (_DECISION, _SANDBOX):
        if (refuser := _refuser(record)) is None or _call(record) in _survey(record)[1]:
            return []
        return [_AGENT.tool_call(record, "denied_acl", None, None, part="outcome", decided_by=refuser)]
    if name in ("codex.api_request", "codex.sse_event", "codex.websocket_request", "codex.websocket_event"):
        return _model_calls(record)
    if name == "codex.user_prompt":
        return _AGENT.prompts(record, "prompt")
    return None if "tool_name" in record else []  # A new event about a tool must not pass in silence.
