"""What the real agents do to `vlog hook` at a terminal, and when they are killed."""

import json
import os
import pty
import re
import select
import subprocess
import termios
from contextlib import closing

import pytest

from tests.agents.workstation import MODEL_URL, Workstation
from tests.support.processes import eventually

pytestmark = [pytest.mark.heavy, pytest.mark.sqlite]
CODEX_EVENTS = ("SessionStart", "PreToolUse", "PostToolUse", "SessionEnd")
CLAUDE_EVENTS = (*CODEX_EVENTS, "PostToolUseFailure", "PermissionDenied", "PostToolBatch")
ENTER, UP, ESCAPE = "\r", "\x1b[A", "\x1b"


class Terminal:
    def __init__(self, station, script, *command):
        (station.folder / "script.json").write_text(json.dumps([[call] for call in script]))
        self._end, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (60, 200))
        own = {
            "TERM": "xterm-256color",
            "ANTHROPIC_BASE_URL": MODEL_URL,
            "ANTHROPIC_API_KEY": "dummy",
            "OPENAI_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        inside = station._inside(command)  # noqa: SLF001
        self._process = subprocess.Popen(
            inside, env=station.environment | own, start_new_session=True, **streams
        )
        os.close(theirs)
        self._shown = b""

    def read(self, seconds):
        if select.select([self._end], [], [], seconds)[0]:
            self._shown += (data := os.read(self._end, 1 << 16))
            if b"\x1b[6n" in data:  # It asks where the cursor is.
                os.write(self._end, b"\x1b[1;1R")

    def expect(self, text):
        def shown():
            self.read(0.1)
            return text.replace(" ", "").encode() in re.sub(rb"\x1b\[[0-?]*[ -/]*[@-~]|\s", b"", self._shown)

        eventually(shown, 90)
        self._shown = b""

    def type(self, *keys):
        """With pauses, or the keys would be taken for pasted text."""
        for key in keys:
            select.select([], [], [], 1)
            os.write(self._end, key.encode())

    def close(self):
        os.killpg(self._process.pid, 9)
        self._process.wait()
        os.close(self._end)


@pytest.fixture
def station(tmp_path):
    def hooks(agent, events):
        group = {
            "hooks": [{"type": "command", "command": f"vlog hook --agent {agent} --dir {tmp_path}/data"}]
        }
        return json.dumps({"hooks": {name: [group] for name in events}})

    with Workstation(tmp_path) as station:
        (station.home / ".claude").mkdir()
        (station.home / ".claude/settings.json").write_text(hooks("claude-code", CLAUDE_EVENTS))
        answered = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": ["dummy"], "rejected": []},
            "projects": {str(station.project): {"hasTrustDialogAccepted": True}},
        }
        (station.home / ".claude.json").write_text(json.dumps(answered))
        station.run(
            "sh", "-c", "mkdir /etc/codex; cat > /etc/codex/hooks.json", stdin=hooks("codex", CODEX_EVENTS)
        )
        with (station.home / ".codex/config.toml").open("a") as config:
            config.write(f'[projects."{station.project}"]\ntrust_level = "trusted"\n')
        yield station


def outcomes(station):
    station.vlog("spool", "ship")
    calls = station.entries("--kind", "tool_call")
    return sorted((entry["details"]["call_id"], entry["outcome"]) for entry in calls)


def bash(command):
    return "Bash", {"command": command}


def test_a_no_at_the_prompt_and_an_escape_during_a_call(station):
    station.vlog("init")
    script = [bash("python -c 1"), bash('python -c \'open("began", "w"); import time; time.sleep(300)\'')]
    with closing(Terminal(station, script, "claude", "--permission-mode", "default", "Go.")) as terminal:
        terminal.expect("want to proceed")
        terminal.type(UP, ENTER)
        eventually(lambda: outcomes(station) == [("call_1", "denied_acl")])
        terminal.type("Go on.", ENTER)
        terminal.expect("time.sleep")
        terminal.type("", "", ENTER)
        eventually((station.project / "began").exists)
        terminal.type(ESCAPE)
        eventually(lambda: outcomes(station) == [("call_1", "denied_acl"), ("call_2", "cancelled")])


def test_a_refusal_in_words_that_vlog_does_not_know(station):
    station.vlog("init")
    station.claude([bash("echo $(id) > y")], "--permission-mode", "default")
    assert outcomes(station) == [("call_1", "denied_acl")]


@pytest.mark.parametrize(
    ("call", "command"),
    [
        (bash, ("claude", "--allowedTools=Bash", "--permission-mode", "default")),
        (
            lambda line: ("exec_command", {"cmd": line}),
            ("codex", "exec", "--skip-git-repo-check", "-sworkspace-write"),
        ),
    ],
    ids=["claude-code", "codex"],
)
def test_a_killed_agents_call(station, call, command):
    station.vlog("init")
    with closing(Terminal(station, [call("touch began; tail -f began")], *command, "Go.")) as terminal:
        eventually(lambda: terminal.read(0.1) or (station.project / "began").exists(), 90)
    eventually(lambda: outcomes(station) == [("call_1", "unanswered")])


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_the_user_sees_that_there_is_no_log(station, agent):
    with closing(Terminal(station, [], agent, "Go.")) as terminal:
        terminal.expect("there is no log in")
