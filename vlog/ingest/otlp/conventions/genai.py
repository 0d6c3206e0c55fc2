"""OpenTelemetry's own conventions for GenAI and MCP."""

from vlog.ingest.otlp.entries import Reading, model_call, tool_call
from vlog.ingest.otlp.records import Record

_MODEL_OPERATIONS = ("chat", "generate_content", "text_completion", "embeddings")


def read(record: Record) -> Reading:
    operation, method = record.get("gen_ai.operation.name"), record.get("mcp.method.name")
    if (
        method == "tools/call"
        or operation == "execute_tool"
        or ("gen_ai.tool.name" in record and not (method or operation))
    ):
        call = tool_call(
            record,
            record.text("gen_ai.tool.name"),
            record.get("gen_ai.tool.call.arguments"),
            record.get("gen_ai.tool.call.result"),
            call_id=record.text("gen_ai.tool.call.id", "jsonrpc.request.id"),
        )
        return [call]
    if operation in _MODEL_OPERATIONS:
        call = model_call(
            record,
            record.text("gen_ai.response.model", "gen_ai.request.model"),
            record.get("gen_ai.input.messages"),
            record.get("gen_ai.output.messages"),
            operation=operation,
            provider=record.text("gen_ai.provider.name", "gen_ai.system"),
            input_tokens=record.count("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
            output_tokens=record.count("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
        )
        return [call]
    return None
