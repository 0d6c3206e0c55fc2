"""`vlog hook`, with events shaped as Claude Code sends them."""

import json
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest

from tests.client.parties import Log, Relay
from tests.support.processes import eventually
from vlog.cli.recording import hooking
from vlog.cli.shared.sending import Sender
from vlog.cli.shared.target import Target
from vlog.system.files import open_marker, try_lock

CLAUDE = {"session_id": "s1", "transcript_path": "/p/s1.jsonl", "cwd": "/p", "permission_mode": "default"}


@pytest.fixture
def log(vlog):
    with closing(Log(vlog)) as running:
        yield running


def event(common, name, call=None, **fields):
    tool = {"tool_name": "Bash", "tool_input": {"command": call}, "tool_use_id": call} if call else {}
    return json.dumps({**common, "hook_event_name": name, **tool, **fields})


def send(vlog, options, *events):
    for text in events:
        done = vlog("hook", *options, stdin=text)
        assert (done.out, done.err) == ("", "")


def ended(log):
    eventually(lambda: log.entries(tool="hook.SessionEnd"))
    return log.entries()


def test_claude_code(log, vlog):
    send(
        vlog,
        [*log.options, "--vkey", log.vkey],
        event(CLAUDE, "UserPromptSubmit", prompt="tidy up"),
        *(event(CLAUDE, "PreToolUse", call) for call in "abcde"),
        event(CLAUDE, "PostToolUse", "b", tool_response={"stdout": "ok"}, duration_ms=12),
        event(CLAUDE, "PostToolUseFailure", "a", error="Exit code 1", is_interrupt=False),
        event(CLAUDE, "PostToolUseFailure", "c", error="stopped", is_interrupt=True),
        event(CLAUDE, "PermissionDenied", "d", reason="not allowed"),
        event(CLAUDE, "StopFailure", error="rate_limit"),
        event(CLAUDE, "SessionEnd", reason="logout"),
    )
    entries = ended(log)
    assert {(entry["agent_name"], entry["session_id"]) for entry in entries} == {("claude-code", "s1")}
    assert [
        (entry["tool_name"], entry["tool_args"], entry["outcome"], entry["tool_result"]) for entry in entries
    ] == [
        ("hook.UserPromptSubmit", "", "success", ""),
        ("Bash", '{"command":"b"}', "allowed", '{"stdout":"ok"}'),
        ("Bash", '{"command":"a"}', "error", "Exit code 1"),
        ("Bash", '{"command":"c"}', "cancelled", "stopped"),
        ("Bash", '{"command":"d"}', "denied_acl", "not allowed"),
        ("hook.StopFailure", "", "error", ""),
        ("Bash", '{"command":"e"}', "unanswered", ""),
        ("hook.SessionEnd", "", "success", ""),
    ]
    assert entries[0]["details"]["request"]["prompt"] == "tidy up"
    assert (entries[1]["duration_us"], entries[1]["details"]["hook"]["cwd"]) == (12000, "/p")


def test_a_call_that_never_ends_is_recorded_when_due_and_with_no_server(vlog, tmp_path):
    vlog("init")
    options = ["--agent", "mine", "--redact", "--spool", tmp_path / "spool"]
    send(vlog, options, event(CLAUDE, "PreToolUse", "a", tool_input="mail bo@example.com"))
    assert vlog("spool", "status", "--json", *options[-2:]).json[0]["open_calls"] == 1
    with closing(sqlite3.connect(tmp_path / "spool" / "spool.db", isolation_level=None)) as spool:
        spool.execute("UPDATE open_calls SET due_ms = due_ms - 3600000")
    vlog("spool", "ship", *options[-2:])
    [entry] = vlog.entries()
    assert (entry["agent_name"], entry["outcome"]) == ("mine", "unanswered")
    assert entry["tool_args"] == "mail [REDACTED:email]"


@pytest.mark.parametrize(
    ("value", "kept"),
    [
        (b"[" * 20_000 + b"]" * 20_000, "[[[["),
        (b'{"]":[' * 9000 + b"]}" * 9000, '{"]":[{'),
        (b"9" * 5000, '"9999'),
        (b'[NaN,1e999,"\\ud800\xff\x00\n"]', '["NaN","1e999","\ufffd\ufffd\\u0000\\n"]'),
    ],
    ids=["deep", "deep objects", "long integer", "not quite JSON"],
)
def test_no_content_keeps_a_call_out(vlog, value, kept):
    vlog("init")
    fields = {
        "tool_input": {"command": "ls", "pad": "@"},
        "transcript_path": "@",
        "duration_ms": "@",
        "more": "@",
    }
    for name in ("PreToolUse", "PostToolUse"):
        send(vlog, [], event(CLAUDE, name, "a", **fields).encode().replace(b'"@"', value))
    [entry] = eventually(vlog.entries)
    assert (entry["tool_name"], entry["outcome"], entry["session_id"]) == ("Bash", "allowed", "s1")
    assert entry["tool_args"].startswith('{"command":"ls","pad":' + kept)


@pytest.mark.parametrize(("size", "cause"), [(10, "not valid JSON"), (65 << 20, "larger than 64 MiB")])
def test_an_event_that_cannot_be_read_is_recorded_as_text(vlog, size, cause):
    vlog("init")
    text = event(CLAUDE, "PostToolUse", "a", tool_response="x" * size)[:-1]
    assert cause in vlog("hook", stdin=text, status=4).err
    [entry] = eventually(vlog.entries)
    assert (entry["tool_name"], entry["outcome"], entry["session_id"]) == ("Bash", "allowed", "s1")
    assert entry["tool_args"] == text[:4096] and cause in entry["details"]["hook"]["unreadable"]


def test_each_call_that_a_damaged_spool_loses_is_counted_once(vlog, tmp_path):
    def dropped():
        return sum(entry["details"]["dropped"] for entry in vlog.entries("--tool", "spool.dropped"))

    vlog("init")
    (spool := tmp_path / "spool").mkdir()
    (spool / "spool.db").write_text("not a database" * 99)
    for name, call in [*(("PreToolUse", call) for call in "abc"), ("PostToolUse", "a")]:
        vlog("hook", "--spool", spool, stdin=event(CLAUDE, name, call), status=4)
    assert eventually(dropped) == 1
    (spool / "spool.db").unlink()
    send(vlog, ["--spool", spool], event(CLAUDE, "PostToolUse", "b"), event(CLAUDE, "SessionEnd"))
    vlog("spool", "ship", "--spool", spool)
    assert dropped() == 2
    assert [entry["tool_args"] for entry in vlog.entries("--tool", "Bash")] == ['{"command":"b"}']


def test_a_loss_is_counted_with_no_folder_to_count_it_in(vlog, tmp_path):
    vlog("init")
    (tmp_path / "file").touch()
    vlog("hook", "--spool", tmp_path / "file" / "spool", stdin=event(CLAUDE, "PostToolUse", "a"), status=4)
    assert eventually(vlog.entries)[0]["details"] == {"type": "spool.dropped", "dropped": 1}


def test_a_shipper_that_is_stuck_holds_up_the_next_only_so_long(tmp_path, monkeypatch):
    monkeypatch.setattr(hooking, "TURN_SECONDS", 0.1)
    sender = Sender(Target(tmp_path, "default", None, None, None), tmp_path)
    with open_marker(tmp_path / "turn") as stuck, open_marker(tmp_path / "turn") as working:
        assert try_lock(stuck)
        assert hooking.wait_for_turn(sender, working)


def test_no_failure_blocks_the_agent(vlog, tmp_path):
    vlog("init")
    good = event(CLAUDE, "Stop")
    (tmp_path / "file").touch()
    for options, text, cause in [
        ([], "", "not one hook event"),
        ([], "{", "not valid JSON"),
        ([], b"\xff\xfe\xfd", "not valid"),
        ([], '{"hook_event_name": 1}', "not one hook event"),
        (["--colour"], good, "--colour"),
        (["--agent", ""], good, "empty"),
        (["--token", "t"], good, "--url"),
        (["--spool", tmp_path / "file" / "below"], good, "file"),
    ]:
        done = vlog("hook", *options, stdin=text, status=4)
        assert (done.out, cause in done.err) == ("", True), done.err


@pytest.mark.parametrize("options", [["--vkey", "bad"], ["--url", "no-scheme"]])
def test_a_wrong_setting_fails_a_later_hook_which_still_spools(vlog, options):
    vlog("init")
    eventually(lambda: vlog.start("hook", *options, stdin=event(CLAUDE, "Stop")).wait() == 4)
    assert "the event is spooled, but" in vlog.started[-1].err
    sent = len(vlog.started) - 1
    assert vlog("spool", "status", "--json", status=4).json[0]["waiting"] == sent


def test_it_lets_go_of_the_agents_pipes_while_the_log_hangs(log, vlog):
    release = threading.Event()
    with closing(Relay(log)) as relay:
        relay.on_append = lambda body, forward: release.wait(120) and forward(body)
        options = ["--url", relay.url, "--token", log.token]
        done = subprocess.run(
            [sys.executable, "-m", "vlog", "hook", *options],
            input=event(CLAUDE, "Stop"),
            cwd=Path(__file__).parents[3],
            capture_output=True,
            text=True,
        )
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
        eventually(lambda: relay.appends)
        send(vlog, options, *[event(CLAUDE, "Stop")] * 4, event(CLAUDE, "SessionEnd"))
        assert (relay.appends, log.entries()) == (1, [])
        release.set()
        assert len(ended(log)) == 6
