"""OpenTelemetry spans and log records, in the MCP and GenAI conventions, as entries."""

import base64
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces
from opentelemetry.proto.logs.v1.logs_pb2 import SEVERITY_NUMBER_ERROR
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from vlog.entry.fields import MAX_INTEGER
from vlog.entry.limits import clip
from vlog.ingest.otlp.attributes import Attributes, LargeValue
from vlog.ingest.otlp.parsing import MAX_OTLP_VALUES, parse_request
from vlog.prepare.sending import SENT_TEXT_BYTES

_MODEL_OPERATIONS = ("chat", "generate_content", "text_completion", "embeddings")
_SKIPPED = "not tool or model calls in the MCP or GenAI conventions, so not recorded"
_SIDES = {Span.SPAN_KIND_CLIENT: "client", Span.SPAN_KIND_SERVER: "server"}


class Export(NamedTuple):
    entries: list[dict[str, Any]]
    answer: bytes
    skipped: int


def _text(found: Attributes, *names: str) -> str | None:
    value = next((value for value in map(found.get, names) if value is not None), None)
    return None if value is None else clip(str(value), SENT_TEXT_BYTES)


def _count(found: Attributes, *names: str) -> int | None:
    text = _text(found, *names) or ""
    return int(text) if text.isascii() and text.isdigit() and len(text) < 16 else None


def _entry(found: Attributes, failure: str | None) -> dict[str, Any] | None:
    """`failure` is None, or its message."""
    operation, method = found.get("gen_ai.operation.name"), found.get("mcp.method.name")
    error_type = _text(found, "error.type")
    details = {"error_type": error_type, "service": _text(found, "service.name")}
    if (
        method == "tools/call"
        or operation == "execute_tool"
        or ("gen_ai.tool.name" in found and not (method or operation))
    ):
        entry = {
            "tool_name": _text(found, "gen_ai.tool.name") or "(unnamed)",
            "outcome": "allowed",
            "tool_args": found.get("gen_ai.tool.call.arguments"),
            "tool_result": found.get("gen_ai.tool.call.result", failure),
        }
        details["call_id"] = _text(found, "gen_ai.tool.call.id", "jsonrpc.request.id")
    elif operation in _MODEL_OPERATIONS:
        model = _text(found, "gen_ai.response.model", "gen_ai.request.model")
        entry = {
            "kind": "model_call",
            "tool_name": model or operation,
            "outcome": "success",
            "tool_args": found.get("gen_ai.input.messages"),
            "tool_result": found.get("gen_ai.output.messages", failure),
        }
        details |= {
            "model_name": model,
            "operation": operation,
            "provider": _text(found, "gen_ai.provider.name", "gen_ai.system"),
        }
        for ours, older in (("input_tokens", "prompt_tokens"), ("output_tokens", "completion_tokens")):
            details[ours] = _count(found, f"gen_ai.usage.{ours}", f"gen_ai.usage.{older}")  # type: ignore[assignment]
    else:
        return None
    for name in ("tool_args", "tool_result"):
        if isinstance(large := entry[name], LargeValue):
            entry |= {
                name: str(large),
                f"{name}_size": large.size,
                f"{name}_sha256": large.digest.hexdigest(),
            }
    return {
        **entry,
        **({"outcome": "error"} if failure is not None or error_type else {}),
        "agent_name": _text(found, "gen_ai.agent.name", "service.name"),
        "session_id": _text(found, "mcp.session.id", "gen_ai.conversation.id", "session.id"),
        "obo_sub": _text(found, "enduser.id", "user.id"),
        "details": {name: value for name, value in details.items() if value is not None},
    }


def _hex(identifier: bytes, is_json: bool) -> str:
    """OTLP's JSON writes ids in hex, which protobuf's parser has read as base64. That loses nothing."""
    was_hex = is_json and len(identifier) not in (8, 16)  # Some senders do write base64.
    return base64.b64encode(identifier).decode().lower() if was_hex else identifier.hex()


def _retry_key(trace: str, span: str, *times: int) -> str | None:
    """Without a time, a second call cannot be told from a retry; a double is better than a loss."""
    return ":".join(["otlp", trace, span, *map(str, times)]) if any(times) else None


def _spans(request: traces.ExportTraceServiceRequest, is_json: bool) -> Iterator[dict[str, Any] | None]:
    found = Attributes()
    for group in request.resource_spans:
        found.enter_resource(group.resource.attributes)
        for span in (span for scope in group.scope_spans for span in scope.spans):
            failed = span.status.code == Status.STATUS_CODE_ERROR
            found.enter_record(span.attributes)
            if entry := _entry(found, span.status.message if failed else None):
                trace, start = _hex(span.trace_id, is_json), span.start_time_unix_nano
                duration_us = min(MAX_INTEGER, max(0, span.end_time_unix_nano - start) // 1000)
                entry |= {
                    "id": _retry_key(trace, _hex(span.span_id, is_json), start),
                    "trace_id": trace or None,
                }
                entry |= {"timestamp_ms": start // 1_000_000 or None, "duration_us": duration_us}
                entry["details"] |= {"side": _SIDES[span.kind]} if span.kind in _SIDES else {}
            yield entry


def _records(request: logs.ExportLogsServiceRequest, is_json: bool) -> Iterator[dict[str, Any] | None]:
    found = Attributes()
    for group in request.resource_logs:
        found.enter_resource(group.resource.attributes)
        for record in (record for scope in group.scope_logs for record in scope.log_records):
            failure = record.body.string_value if record.severity_number >= SEVERITY_NUMBER_ERROR else None
            found.enter_record(record.attributes)
            if entry := _entry(found, failure):
                trace, span = _hex(record.trace_id, is_json), _hex(record.span_id, is_json)
                times = record.time_unix_nano, record.observed_time_unix_nano
                entry |= {"id": _retry_key(trace, span, *times), "trace_id": trace or None}
                entry["timestamp_ms"] = (times[0] or times[1]) // 1_000_000 or None
            yield entry


def read_export(signal: str, body: bytes, is_json: bool, most_values: int = MAX_OTLP_VALUES) -> Export:
    """`signal` is `traces` or `logs`. Ids come from the trace, span and time, so a batch sent again adds nothing."""
    answer: traces.ExportTraceServiceResponse | logs.ExportLogsServiceResponse
    if signal == "traces":
        parse_request(spans := traces.ExportTraceServiceRequest(), body, is_json, most_values)
        found, answer, counter = (
            list(_spans(spans, is_json)),
            traces.ExportTraceServiceResponse(),
            "rejected_spans",
        )
    else:
        parse_request(records := logs.ExportLogsServiceRequest(), body, is_json, most_values)
        found, answer, counter = (
            list(_records(records, is_json)),
            logs.ExportLogsServiceResponse(),
            "rejected_log_records",
        )
    entries = list(filter(None, found))
    seen: Counter[str] = Counter()
    for entry in entries:  # Two records of one instant are two calls.
        seen[key := entry["id"]] += 1
        entry["id"] = key if seen[key] == 1 or key is None else f"{key}#{seen[key]}"
    if skipped := len(found) - len(entries):
        setattr(answer.partial_success, counter, skipped)
        answer.partial_success.error_message = _SKIPPED
    return Export(
        entries,
        json_format.MessageToJson(answer).encode() if is_json else answer.SerializeToString(),
        skipped,
    )
