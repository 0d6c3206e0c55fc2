"""Keeps what the frameworks send, for the quick tests. Run as `python -m tests.frameworks.capture [NAME...]`."""

import gzip
import sys
import tempfile
from pathlib import Path

from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.agents.workstation import MODEL_URL
from tests.frameworks.playing import PROGRAMS, play, workstation
from tests.frameworks.story import CAPTURED

_OF_A_MACHINE = (
    "exception.stacktrace",
    "error.stack_trace",
    "host.",
    "process.",
    "os.",
    "service.instance.id",
)


def _scrub(message):
    for field, value in message.ListFields():
        if field.name == "attributes":
            for at in reversed(range(len(value))):
                if value[at].key.startswith(_OF_A_MACHINE):
                    del value[at]
        elif field.message_type:
            for inner in [value] if hasattr(value, "ListFields") else value:
                _scrub(inner)


def _keep(name, signal, bodies):
    """As one request, in the encoding that it came in."""
    request = ExportTraceServiceRequest() if signal == "traces" else ExportLogsServiceRequest()
    in_json = bodies[0].startswith(b"{")
    for body in bodies:
        request.MergeFrom(json_format.Parse(body, type(request)()) if in_json else request.FromString(body))
    _scrub(request)
    text = json_format.MessageToJson(request, indent=None, use_integers_for_enums=True)
    packed = gzip.compress(text.encode() if in_json else request.SerializeToString(), mtime=0)
    (CAPTURED / f"{name}.{signal}.{'json' if in_json else 'pb'}.gz").write_bytes(packed)


if __name__ == "__main__":
    for name in sys.argv[1:] or PROGRAMS:
        with tempfile.TemporaryDirectory() as folder, workstation(Path(folder)) as station:
            play(station, name, {"VLOG_URL": MODEL_URL, "VLOG_TOKEN": "dummy"})
            for signal in ("traces", "logs"):
                if bodies := station.requests(signal):
                    _keep(name, signal, bodies)
