"""The real agents with telemetry and no hooks. Claude Code is set up by the manual's own lines."""

import json
import re
from pathlib import Path

import pytest

from tests.agents.telemetry import CLAUDE_CALLS, CODEX_CALLS, play_claude, play_codex
from tests.agents.workstation import LOG_URL, Workstation

pytestmark = [pytest.mark.heavy, pytest.mark.sqlite]
MANUAL = Path(__file__).parents[2] / "specs" / "manual" / "agents.md"
EVENTS, TRACES = "OTEL_LOGS_EXPORTER=otlp", "OTEL_TRACES_EXPORTER=otlp"


@pytest.fixture
def machine(tmp_path):
    with Workstation(tmp_path) as made:
        yield made


def set_by_the_manual(machine, *marks):
    """The variables after its blocks that hold these marks."""
    blocks = re.findall(r"```sh\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    lines = "".join(next(block for block in blocks if mark in block) for mark in marks)
    found = machine.run("sh", "-ec", lines + "env", env=machine.serve()).stdout
    return dict(line.split("=", 1) for line in found.splitlines() if line.startswith(("OTEL_", "CLAUDE_")))


def shown(machine):
    """The tool and outcome in each row of the table."""
    return [tuple(row.split()[3:5]) for row in machine.vlog("audit", "--kind", "tool_call").splitlines()[1:]]


def check_model_calls(machine, calls):
    found = [entry["details"] for entry in machine.entries("--kind", "model_call")]
    tokens = [(details["model_name"], details["input_tokens"], details["output_tokens"]) for details in found]
    assert tokens == [("stand-in", 100, 7)] * (len(calls) + 1)


@pytest.mark.parametrize("marks", [[EVENTS], [EVENTS, TRACES]], ids=["events", "traces"])
def test_claude_code(machine, marks):
    play_claude(machine, set_by_the_manual(machine, *marks))
    assert shown(machine) == [(tool, outcome) for tool, _, outcome in CLAUDE_CALLS]
    entries = machine.entries("--submitter", "laptop")
    args = [
        json.loads(entry["tool_args"])
        for entry in entries
        if entry["tool_name"] in ("Bash", "Read") and entry["tool_args"]
    ]
    assert args == [given for tool, given, _ in CLAUDE_CALLS if tool in ("Bash", "Read")]
    check_model_calls(machine, CLAUDE_CALLS)
    user, host = machine.run("sh", "-c", "id -un; uname -n").stdout.split()
    whence = {(entry["obo_sub"], entry["details"]["host"], entry["details"]["via"]) for entry in entries}
    assert whence == {(user, host, "trace" if TRACES in marks else "event")}
    assert "Tidy up" not in json.dumps(entries)


def test_codex(machine):
    play_codex(machine, LOG_URL, machine.serve()["VLOG_TOKEN"])
    assert shown(machine) == [(tool, outcome) for tool, _, outcome in CODEX_CALLS]
    assert "rm notes.txt" in machine.entries("--tool", "write_stdin")[0]["tool_args"]
    check_model_calls(machine, CODEX_CALLS)


@pytest.mark.parametrize("marks", [[EVENTS], [EVENTS, TRACES], []], ids=["events", "traces", "codex"])
def test_a_model_call_that_fails_is_an_error(machine, marks):
    """The log's own server stands in for a model that answers 404. Codex needs retries, or it exits before it sends."""
    with pytest.raises(AssertionError, match="exit 1"):
        if marks:
            broken = {"ANTHROPIC_BASE_URL": LOG_URL, "CLAUDE_CODE_MAX_RETRIES": "0"}
            machine.claude([], env=set_by_the_manual(machine, *marks) | broken)
        else:
            config = machine.home / ".codex/config.toml"
            config.write_text(
                re.sub(
                    r'base_url = ".*"',
                    f'base_url = "{LOG_URL}/v1"\nstream_max_retries = 4',
                    config.read_text(),
                )
            )
            play_codex(machine, LOG_URL, machine.serve()["VLOG_TOKEN"])
    calls = machine.entries("--kind", "model_call")
    assert {(call["outcome"], "404" in call["tool_result"]) for call in calls} == {("error", True)}
