"""Three runs and two flows, arriving out of order. After a token's event, they are seq 2 to 21."""

import json

T = 1_780_000_000_000


def step(kind, run, at=0, /, **details):
    return {"kind": kind, "run_id": run, "timestamp_ms": T + at, "agent_name": "lead", "details": details}


def tool(run, at, name, iteration):
    entry = step("tool_call", run, at, iteration=iteration, acl_decision="allowed")
    return {**entry, "tool_name": name, "outcome": "allowed", "tool_args": f"at {at}", "duration_us": 2500}


def task(flow, name, at=0, **details):
    return step("flow_task", None, at, flow_id=flow, task_id=name, **details)


INJECTION = {
    "id": "F1",
    "file": "src/db.py",
    "line": 12,
    "severity": "High",
    "category": "injection",
    "description": "SQL is built from input",
    "evidence": "query + name",
    "remediation": "Bind it",
    "confidence": "high",
}
TYPO = {"id": "F2", "file": "README.md", "severity": "low", "category": "style", "description": "A typo"}
STORY = [
    step("run_end", "review", 45_000, final_report="Two faults", exit_reason="completed"),
    tool("review", 900, "grep", 10),
    tool("review", 950, "read", 2),
    tool("review", 300, "read", 2),
    step("model_call", "review", 200, iteration=2, model_name="big", input_tokens=100, output_tokens=10),
    step("run_start", "review", 0, prompt="Review it", persona="auditor", model="big", teammates=["a", "b"]),
    step("model_call", "review", 50, iteration=1, model_name="big", input_tokens=20, output_tokens=3),
    step("model_call", "review", 800, iteration=10, model_name="small", input_tokens=7),
    *(tool("review", 960 + at, name, 11) for at, name in enumerate(["zip", "edit", "bash", "diff"])),
    step("run_start", "endless", 90_000, prompt="Watch"),
    tool("headless", 60_000, "read", 1),
    task("audit", "scan", 9000, status="done", tokens=50, output={"findings": [INJECTION, TYPO]}),
    task("audit", "scan", 1000, status="running", output=[{"description": "A first guess"}]),
    task("nightly", "scan", 2000, status="done", output=json.dumps([{**INJECTION, "file": "src/web.py"}])),
    task("nightly", "write", 3000, status="failed", specialist="writer", output="No findings."),
    step("interaction", None, type="mcp.handshake"),
    step("state_change", None, action="create"),
]
