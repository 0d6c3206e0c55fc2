"""OpenInference, which instruments openai-agents among others."""

from typing import Any

from vlog.ingest.otlp import entries
from vlog.ingest.otlp.conventions import genai
from vlog.ingest.otlp.entries import Fields, Reading
from vlog.ingest.otlp.messages import numbered
from vlog.ingest.otlp.records import Record

_KIND = "openinference.span.kind"
_OPENAI_AGENTS = "openinference.instrumentation.openai_agents"


def _content(record: Record, side: str) -> Any:
    return record.get(f"{side}.value") or numbered(record, f"llm.{side}_messages")


def _model_call(record: Record) -> Fields:
    return entries.model_call(
        record,
        record.text("llm.model_name", "embedding.model_name", "reranker.model_name"),
        _content(record, "input"),
        _content(record, "output"),
        provider=record.text("llm.provider", "llm.system"),
        input_tokens=record.count("llm.token_count.prompt"),
        output_tokens=record.count("llm.token_count.completion"),
    )


def _tool_call(record: Record) -> Fields:
    name, result = record.text("tool.name") or record.name, record.get("output.value")
    failure = record.failure or ""
    # A call that waits for approval has no output, and a guardrail's span does not say what it decided.
    in_doubt = result is None or any(child.get(_KIND) == "GUARDRAIL" for child in record.children)
    outcome = "unknown" if in_doubt and record.scope == _OPENAI_AGENTS else "allowed"
    call_id = record.text("tool.id", "tool_call.id")
    call = entries.tool_call(record, name, record.get("input.value"), result, outcome, call_id=call_id)
    if failure.endswith("was manually rejected by user.'}") and not failure.startswith("Error running tool"):
        call["outcome"] = "denied_acl"
    return call


def read(record: Record) -> Reading:
    kind = record.get(_KIND)
    if kind in ("LLM", "EMBEDDING", "RERANKER"):
        return [_model_call(record)]
    if kind in ("TOOL", "RETRIEVER"):
        return [_tool_call(record)]
    if kind is None or genai.is_call(record):
        return None
    if record.scope == _OPENAI_AGENTS:  # It wraps each agent in two spans that name none.
        is_run = kind == "AGENT" and "agent.name" in record
    else:
        is_run = kind == "AGENT" or (kind == "CHAIN" and not record.parent_id)
    if is_run:
        return entries.run(record, record.text("input.value"), record.text("output.value"))
    return [] if kind in ("AGENT", "CHAIN", "GUARDRAIL", "EVALUATOR", "PROMPT") else None
