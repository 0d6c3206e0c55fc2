"""Spans and log records in one shape, each with its place among the others of its request."""

import base64
from collections import Counter
from collections.abc import Iterator
from typing import Any

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.logs.v1.logs_pb2 import SEVERITY_NUMBER_ERROR, LogRecord
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from vlog.entry.fields import MAX_INTEGER
from vlog.ingest.otlp.attributes import Attributes, Room, as_text, read_value

_SIDES = {Span.SPAN_KIND_CLIENT: "client", Span.SPAN_KIND_SERVER: "server"}


def _hex(identifier: bytes, is_json: bool) -> str:
    """OTLP's JSON writes ids in hex, which protobuf's parser has read as base64. That loses nothing."""
    was_hex = is_json and len(identifier) not in (8, 16)  # Some senders do write base64.
    return base64.b64encode(identifier).decode().lower() if was_hex else identifier.hex()


class Record(Attributes):
    """A span or a log record. Its relatives are only those that came in the same request."""

    def __init__(
        self, message: Span | LogRecord, resource: Attributes, scope: str, room: Room, is_json: bool
    ) -> None:
        super().__init__(message.attributes, room, resource)
        self._message, self.resource, self.scope = message, resource, scope
        self.trace_id, self.span_id = _hex(message.trace_id, is_json), _hex(message.span_id, is_json)
        self.id: str | None = None
        """The same each time the request is sent. None if it has no time."""
        self.parent: Record | None = None
        self.children: list[Record] = []
        self.request: list[Record] = []
        """Every record of the request, this one included."""
        self.failure: str | None
        """None, or the message of an error status or severity."""
        self.times: tuple[int, ...]
        self.duration_us: int | None = None
        self.end_ms: int | None = None
        self.side: str | None = None
        self._holders: dict[tuple[str, ...], tuple[Record, str] | None] = {}
        self.is_span = isinstance(message, Span)
        if isinstance(message, Span):
            parent_id = _hex(message.parent_span_id, is_json)
            self.name, self.parent_id = message.name, parent_id if parent_id.strip("0") else ""
            self.failure = message.status.message if message.status.code == Status.STATUS_CODE_ERROR else None
            self.times = (start := message.start_time_unix_nano,)
            self.duration_us = min(MAX_INTEGER, max(0, message.end_time_unix_nano - start) // 1000)
            self.end_ms = max(start, message.end_time_unix_nano) // 1_000_000 or None
            self.side = _SIDES.get(message.kind)
        else:
            self.name, self.parent_id = message.event_name or self.text("event.name") or "", ""
            failed = message.severity_number >= SEVERITY_NUMBER_ERROR
            self.failure = message.body.string_value if failed else None
            self.times = message.time_unix_nano, message.observed_time_unix_nano
        self.timestamp_ms = next(filter(None, self.times), 0) // 1_000_000 or None

    @property
    def body(self) -> Any:
        """A log record's."""
        return None if isinstance(self._message, Span) else read_value(self._message.body)

    def events(self) -> Iterator[tuple[str, Attributes]]:
        """A span's, each with its name."""
        for event in self._message.events if isinstance(self._message, Span) else ():
            yield event.name, Attributes(event.attributes, self._room)

    def _holder(self, names: tuple[str, ...]) -> "tuple[Record, str] | None":
        """Each record is passed once, since parents may form a ring, or a chain as long as the request."""
        passed = []
        record: Record | None = self
        while record and names not in record._holders:
            name = record.first_filled(names)
            record._holders[names] = (record, name) if name else None
            if not name:
                passed.append(record)
                record = record.parent
        found = record._holders[names] if record else None
        for below in passed:
            below._holders[names] = found
        return found

    def inherited(self, *names: str) -> str | None:
        """Its own text, or else that of the nearest ancestor that has one."""
        if name := self.first_filled(names):
            return self.text(name)
        found = self.parent._holder(names) if self.parent else None
        return as_text(found[0].lend(found[1])) if found else None

    def release(self) -> None:
        """Or these cycles would keep the request in memory until a full collection."""
        self.parent, self.request, self._holders = None, [], {}


def _was_taken_by_release_1(record: Record) -> bool:
    """Stored ids depend on this, so it never changes."""
    operation, method = record.get("gen_ai.operation.name"), record.get("mcp.method.name")
    return (
        method == "tools/call"
        or operation in ("execute_tool", "chat", "generate_content", "text_completion", "embeddings")
        or ("gen_ai.tool.name" in record and not (method or operation))
    )


def _assign_ids(records: list[Record]) -> None:
    """Records of one instant are numbered, and before translating, so that a new convention shifts no id.

    Without a time, a second call cannot be told from a retry; a double is better than a loss.
    """
    seen: Counter[str] = Counter()
    for record in records:
        if any(record.times):
            prefix = "otlp" if _was_taken_by_release_1(record) else "otel"
            seen[key := ":".join([prefix, record.trace_id, record.span_id, *map(str, record.times)])] += 1
            record.id = key if seen[key] == 1 else f"{key}#{seen[key]}"


def read_records(
    request: ExportTraceServiceRequest | ExportLogsServiceRequest, is_json: bool, room: Room
) -> list[Record]:
    records: list[Record] = []
    is_traces = isinstance(request, ExportTraceServiceRequest)
    parsed: Any = request
    for group in parsed.resource_spans if is_traces else parsed.resource_logs:
        resource = Attributes(group.resource.attributes, room)
        for scope in group.scope_spans if is_traces else group.scope_logs:
            name, messages = scope.scope.name, scope.spans if is_traces else scope.log_records
            records += (Record(message, resource, name, room, is_json) for message in messages)
    spans = {(record.trace_id, record.span_id): record for record in records if record.span_id}
    for record in records:
        record.request = records
        if parent := spans.get((record.trace_id, record.parent_id)):
            record.parent = parent
            parent.children.append(record)
    _assign_ids(records)
    return records
