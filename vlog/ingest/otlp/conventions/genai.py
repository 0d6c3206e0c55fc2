"""OpenTelemetry's own conventions for GenAI and MCP: today's, and the older ones that put content in events."""

from typing import Any

from vlog.ingest.otlp import entries
from vlog.ingest.otlp.entries import Fields, Reading
from vlog.ingest.otlp.messages import last_text, numbered, parsed
from vlog.ingest.otlp.records import Record

_MODEL_OPERATIONS = ("chat", "generate_content", "text_completion", "embeddings")
_BOOKKEEPING = ("create_agent", "agent_step")
_QUESTIONS = tuple(f"gen_ai.{role}.message" for role in ("system", "user", "assistant", "tool"))
_ANSWER = "gen_ai.choice"


def _content(record: Record, name: str, older: str, event_names: tuple[str, ...]) -> Any:
    if (found := record.get(name, f"gen_ai.{older}")) is not None:
        return found
    messages = []
    for event_name, event in record.events():
        if event_name == f"gen_ai.content.{older}":
            return event.get(f"gen_ai.{older}")
        if event_name in event_names:
            messages.append({"event": event_name, **event.under("")})
    return messages or numbered(record, f"gen_ai.{older}")


def model_call(record: Record, args: object = None, result: object = None) -> Fields:
    """`args` and `result` take the place of what the record has under GenAI's names."""
    return entries.model_call(
        record,
        record.text("gen_ai.response.model", "gen_ai.request.model"),
        args or _content(record, "gen_ai.input.messages", "prompt", _QUESTIONS),
        result or _content(record, "gen_ai.output.messages", "completion", (_ANSWER,)),
        operation=record.text("gen_ai.operation.name", "llm.request.type"),
        provider=record.text("gen_ai.provider.name", "gen_ai.system"),
        input_tokens=record.count("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
        output_tokens=record.count("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
    )


def tool_call(record: Record, args: object = None, result: object = None, outcome: str = "allowed") -> Fields:
    return entries.tool_call(
        record,
        record.text("gen_ai.tool.name"),
        record.get("gen_ai.tool.call.arguments") if args is None else args,
        record.get("gen_ai.tool.call.result") if result is None else result,
        outcome,
        call_id=record.text("gen_ai.tool.call.id", "jsonrpc.request.id"),
    )


def is_tool_call(record: Record) -> bool:
    operation, method = record.get("gen_ai.operation.name"), record.get("mcp.method.name")
    return (
        method == "tools/call"
        or operation == "execute_tool"
        or ("gen_ai.tool.name" in record and not (method or operation))
    )


def is_call(record: Record) -> bool:
    return is_tool_call(record) or record.get("gen_ai.operation.name") in _MODEL_OPERATIONS


def is_agent(record: Record) -> bool:
    return record.is_span and record.get("gen_ai.operation.name") == "invoke_agent"


def run(record: Record) -> list[Fields]:
    prompt = last_text(parsed(record.get("gen_ai.input.messages")), "user")
    report = last_text(parsed(record.get("gen_ai.output.messages")), "assistant")
    return entries.run(record, prompt, report, record.text("gen_ai.request.model"))


def read(record: Record) -> Reading:
    operation = record.get("gen_ai.operation.name")
    if is_tool_call(record):
        return [tool_call(record)]
    if operation in _MODEL_OPERATIONS:
        return [model_call(record)]
    if not record.is_span:
        if record.name not in (*_QUESTIONS, _ANSWER):
            return None
        # Its span comes by the other route, so the content cannot join the call's own entry.
        body = record.body
        return (
            [entries.interaction(record, record.name, body, "success", span_id=record.span_id)]
            if body
            else []
        )
    if operation == "invoke_workflow":
        return [] if any(map(is_agent, record.children)) else run(record)
    if is_agent(record):
        return run(record)
    if operation is None and "gen_ai.request.model" in record:
        return [model_call(record)]
    return [] if operation in _BOOKKEEPING else None
