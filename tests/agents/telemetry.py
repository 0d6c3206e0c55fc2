"""Calls for the coding agents to make, and what really becomes of each.

`python -m tests.agents.telemetry` plays them, and saves what the agents send for the quick tests.
Run it on an idle machine: on a busy one, Codex misses its sandbox's denials.
"""

import json
import tempfile
from pathlib import Path

from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.agents.workstation import MODEL_URL, Workstation

CAPTURES = Path(__file__).parents[1] / "ingest" / "otlp" / "coding_agents"
CLAUDE_CALLS = [
    ("Bash", {"command": "echo hi"}, "allowed"),
    ("Bash", {"command": "ls nope"}, "error"),
    ("Bash", {"command": "rm notes.txt"}, "denied_acl"),  # By a rule.
    ("Bash", {"command": "chmod 0 notes.txt"}, "denied_acl"),  # Nobody is there to approve it.
    ("Read", {"file_path": "/etc/greeting"}, "allowed"),
    ("mcp__log__audit_proof", {"seq": 99}, "error"),
]


def _shell(command, outcome, **more):
    return "exec_command", {"cmd": command, **more}, outcome


def _patch(path, outcome):
    return _shell(f"apply_patch <<'E'\n*** Begin Patch\n*** Add File: {path}\n+hi\n*** End Patch\nE", outcome)


CODEX_CALLS = [
    _shell("echo 'Process exited with code 3'", "allowed"),
    _shell("ls nope", "error"),
    _shell("touch /etc/new", "denied_acl"),  # By the sandbox.
    _shell("sleep 0.5; touch /etc/new", "denied_acl"),  # Too late for Codex to say so.
    _shell("shred notes.txt", "denied_acl"),  # By a rule.
    _shell("touch new", "denied_acl", sandbox_permissions="require_escalated", justification="Please"),
    _shell("sh", "unknown", tty=True, yield_time_ms=300),
    ("write_stdin", {"session_id": "$SESSION", "chars": "rm notes.txt; exit\n"}, "allowed"),
    _patch("new.txt", "allowed"),
    _patch("/etc/new", "denied_acl"),
    ("nope", {}, "error"),
]


def play_claude(machine, env):
    (machine.project / "notes.txt").write_text("hello\n")
    machine.run("sh", "-c", "echo hello > /etc/greeting")
    machine.run("vlog", "init", "--dir", other := machine.folder / "other")
    servers = {"mcpServers": {"log": {"command": "vlog", "args": ["mcp", "--dir", str(other)]}}}
    options = ("--mcp-config", json.dumps(servers), "--disallowedTools", "Bash(rm:*)")
    allowed = ("--allowedTools", "Bash(echo:*)", "Bash(ls:*)", "Read", "mcp__log")
    machine.claude([call[:2] for call in CLAUDE_CALLS], *options, *allowed, env=env)
    assert (machine.project / "notes.txt").stat().st_mode & 0o400


def play_codex(machine, url, token):
    (machine.project / "notes.txt").write_text("hello\n")
    (rules := machine.home / ".codex/rules").mkdir()
    (rules / "default.rules").write_text('prefix_rule(pattern=["shred"], decision="forbidden")\n')
    with (machine.home / ".codex/config.toml").open("a") as config:
        config.write(f"""[otel]
metrics_exporter = "none"
[otel.exporter.otlp-http]
endpoint = "{url}/v1/logs"
protocol = "binary"
headers = {{ Authorization = "Bearer {token}" }}
""")
    machine.codex([call[:2] for call in CODEX_CALLS], "--sandbox", "workspace-write")
    assert [path.name for path in machine.project.iterdir() if path.is_file()] == ["new.txt"]


def _save(machine, name, signal):
    """As one request, with nothing of the machine that it was made on."""
    request = {"logs": ExportLogsServiceRequest, "traces": ExportTraceServiceRequest}[signal]()
    request.ParseFromString(b"".join(machine.requests(signal)))
    for group in request.ListFields()[0][1]:
        for pair in group.resource.attributes:
            if pair.key in ("host.name", "os.version"):
                pair.value.string_value = "laptop" if pair.key == "host.name" else "1"
    text = json_format.MessageToJson(request).replace(str(machine.folder), "/home/alice")
    (CAPTURES / f"{name}-{signal}.pb").write_bytes(
        json_format.Parse(text, type(request)()).SerializeToString()
    )


if __name__ == "__main__":
    switches = (
        "CLAUDE_CODE_ENABLE_TELEMETRY",
        "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA",
        "OTEL_LOG_TOOL_DETAILS",
    )
    variables = dict.fromkeys((*switches, "OTEL_LOG_TOOL_CONTENT", "OTEL_LOG_USER_PROMPTS"), "1") | {
        "OTEL_LOGS_EXPORTER": "otlp",
        "OTEL_TRACES_EXPORTER": "otlp",
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
        "OTEL_EXPORTER_OTLP_ENDPOINT": MODEL_URL,
        "OTEL_RESOURCE_ATTRIBUTES": "enduser.id=alice,host.name=laptop",
    }
    with tempfile.TemporaryDirectory() as folder:
        with Workstation(Path(folder, "claude")) as machine:
            play_claude(machine, variables)
            _save(machine, "claude-code", "logs")
            _save(machine, "claude-code", "traces")
        with Workstation(Path(folder, "codex")) as machine:
            play_codex(machine, MODEL_URL, "dummy")
            _save(machine, "codex", "logs")
