"""Calls of a coding agent that came by more than one way, and some that only look so."""


def told(call_id, via, outcome, **fields):
    call = {"agent_name": "codex", "session_id": "s", "run_id": "r", "tool_name": "Bash", "duration_us": 5}
    return {**call, "outcome": outcome, "details": {"call_id": call_id, "via": via}, **fields}


BOTH_WAYS = [
    told("a", "hook", "unknown"),
    told("b", "event", "denied_acl"),
    told("a", "event", "allowed"),
    told("c", "hook", "allowed"),
    told("b", "hook", "unanswered"),
    told("c", "event", "error"),
    told("c", "trace", "allowed"),
    told("d", "hook", "unknown"),
    told("d", "event", "allowed", session_id="other"),
    told("a", "hook", "unknown"),  # The model uses an id again.
    told("a", "event", "error"),
    *(told(call_id, via, "allowed") for call_id in ("", ["e"]) for via in ("hook", "event")),
]
SHOWN = [
    ((0, 2), "allowed"),
    ((1, 4), "denied_acl"),
    ((3, 5, 6), "error"),
    ((7,), "unknown"),
    ((8,), "allowed"),
    ((9, 10), "error"),
    *(((place,), "allowed") for place in range(11, 15)),
]
"""Each call's places in the list, and its outcome."""
