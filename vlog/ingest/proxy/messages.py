"""Reading JSON-RPC messages that come from programs which need not follow the protocol."""

import json
import re
from collections.abc import Hashable
from typing import Any

from vlog.errors import InputError
from vlog.text.reading import decode_anyhow, read_anyhow

Message = dict[str, Any]
MAX_MESSAGE_BYTES = 64 << 20
META = "io.modelcontextprotocol/"
_TRACEPARENT = re.compile(r"[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}")
# Escaped ASCII could spell the method too.
_CALL = re.compile(r"tools\\?/call|\\u00[2-7]")
_INTERNAL_ERROR = -32603


def parse_messages(data: bytes) -> list[Message]:
    """One message or a batch. What cannot be read but may be a call stands as one, for a laxer server may run it."""
    text = decode_anyhow(data)  # Python's servers take UTF-16 as well.
    try:
        return [value for value in read_anyhow(text) if isinstance(value, dict)]
    except InputError:
        may_be_call = len(data) >= MAX_MESSAGE_BYTES or _CALL.search(text)
        return (
            [{"method": "tools/call", "params": {"name": "(unreadable)", "arguments": text}}]
            if may_be_call
            else []
        )


def member(value: object, *names: str) -> Any:
    """A nested member, or None."""
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def canonical(value: object) -> str:
    try:
        return json.dumps(value, sort_keys=True)
    except RecursionError:  # It was only just shallow enough to be read.
        return "(too deep)"


def text_of(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else canonical(value)


def id_key(value: object) -> Hashable:
    """1 and "1" are different ids."""
    return value if type(value) in (int, float, str) else (canonical(value),)


def trace_id(traceparent: object) -> str | None:
    match = _TRACEPARENT.match(traceparent.strip()) if isinstance(traceparent, str) else None
    return match[1] if match else None


def refusal(messages: list[Message]) -> bytes:
    """The answer to requests that a strict proxy did not forward. Notifications get none."""
    error = {"code": _INTERNAL_ERROR, "message": "vlog could not record this call, so it was not made"}
    answers = [
        {"jsonrpc": "2.0", "id": message["id"], "error": error}
        for message in messages
        if "method" in message and "id" in message
    ]
    return canonical(answers if len(messages) > 1 else answers[0]).encode() + b"\n" if answers else b""
