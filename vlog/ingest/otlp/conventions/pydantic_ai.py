"""pydantic-ai. It follows GenAI, but for deferred and refused calls, and the content of its older versions."""

from vlog.ingest.otlp import entries
from vlog.ingest.otlp.conventions import genai
from vlog.ingest.otlp.entries import Fields, Reading
from vlog.ingest.otlp.messages import last_text, parsed, parts, word
from vlog.ingest.otlp.records import Record


def _tool_call(record: Record) -> Fields:
    deferral = record.text("pydantic_ai.tool.deferral.name")
    call = genai.tool_call(record, record.get("tool_arguments"), record.get("tool_response"))
    if deferral == "ApprovalRequired":
        return entries.approval_request(record, call)
    return call | {"outcome": "unknown"} if deferral else call  # It runs elsewhere, if at all.


def _refusals(record: Record, messages: object) -> list[Fields]:
    told = {(word(part, "type"), word(part, "id")): part for part in parts(messages)}
    refused = {
        event.text("gen_ai.tool.call.id"): event.text("gen_ai.tool.name")
        for name, event in record.events()
        if name == "pydantic_ai.approval.decision" and event.get("pydantic_ai.approval.approved") is False
    }
    return [
        entries.refusal(
            record,
            name,
            told.get(("tool_call", key), {}).get("arguments"),
            told.get(("tool_call_response", key), {}).get("result"),
            key,
        )
        for key, name in refused.items()
    ]


def read(record: Record) -> Reading:
    if record.scope != "pydantic-ai" or not record.is_span:
        return None
    if genai.is_tool_call(record):
        return [_tool_call(record), *_refusals(record, None)]
    if genai.is_agent(record) or record.name == "agent run":
        messages = parsed(record.get("pydantic_ai.all_messages"))
        run = entries.run(
            record, last_text(messages, "user"), record.text("final_result"), record.text("model_name")
        )
        return run + _refusals(record, messages)
    return [] if record.name == "running tools" else None
