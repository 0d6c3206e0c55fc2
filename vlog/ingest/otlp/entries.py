"""What the conventions build their entries with. The id, time and trace are filled in afterwards."""

from typing import Any

from vlog.ingest.otlp.records import Record

Fields = dict[str, Any]
Reading = list[Fields] | None
"""A record's entries: none for bookkeeping. None leaves the record to the next convention."""


def _entry(record: Record, outcome: str, result: object, details: Fields) -> Fields:
    error_type = record.text("error.type")
    return {
        "outcome": "error" if record.failure is not None or error_type else outcome,
        "tool_result": record.failure if result is None else result,
        "agent_name": record.text("gen_ai.agent.name", "service.name"),
        "session_id": record.text("mcp.session.id", "gen_ai.conversation.id", "session.id"),
        "obo_sub": record.text("enduser.id", "user.id"),
        "details": {
            "error_type": error_type,
            "service": record.text("service.name"),
            **details,
            "side": record.side,
        },
    }


def tool_call(record: Record, name: str | None, args: object, result: object, **details: object) -> Fields:
    return {"tool_name": name or "(unnamed)", "tool_args": args} | _entry(record, "allowed", result, details)


def model_call(record: Record, model: str | None, args: object, result: object, **details: Any) -> Fields:
    call = {"kind": "model_call", "tool_name": model or details.get("operation"), "tool_args": args}
    return call | _entry(record, "success", result, {"model_name": model, **details})
