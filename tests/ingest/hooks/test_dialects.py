"""Each call is spooled once, with its true outcome.

`captured/` has what Claude Code 2.1.358 and Codex 0.177.3 sent to their hooks, with other paths, and the tool results
of Claude Code's transcripts. Cursor's events are written from its documentation.
"""

import json
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from vlog.client.addresses import address_of
from vlog.client.losses import Losses
from vlog.client.spool import Spool
from vlog.errors import SpoolFullError
from vlog.ingest.hooks.reading import read_hook_event
from vlog.ingest.hooks.spooling import settle_by_transcripts, spool_hook_event
from vlog.ingest.whereabouts import host_name

CAPTURED = Path(__file__).with_name("captured")
CURSOR = {
    "conversation_id": "c",
    "cursor_version": "2.4",
    "workspace_roots": ["/app"],
    "transcript_path": None,
}


class Hook:
    def __init__(self, folder):
        self.folder, self.limit, self.losses = folder, 1 << 24, Losses(folder, "a")

    def open(self):
        return closing(Spool(self.folder, address_of("log", []), self.limit))

    def send(self, *events, agent=None):
        for event in events:
            spool_hook_event(
                self.open, self.losses, read_hook_event(json.dumps(event).encode(), agent, "ann")
            )
        return self

    def entries(self):
        with self.open() as spool:
            return [json.loads(queued.line) for queued in spool.batch(spool.addresses(), 1 << 24)]

    def calls(self):
        return [entry for entry in self.entries() if "kind" not in entry]

    def by_id(self):
        calls = {entry["details"]["call_id"]: entry for entry in self.calls()}
        assert len(calls) == len(self.calls())
        return calls

    def outcomes(self):
        return {call: entry["outcome"] for call, entry in self.by_id().items()}


@pytest.fixture
def hook(tmp_path):
    return Hook(tmp_path / "spool")


def captured(name):
    return list(map(json.loads, (CAPTURED / name).read_text().splitlines()))


def numbered(**numbers):
    return {f"call_{number}": outcome for outcome, some in numbers.items() for number in some}


def write_transcript(path, records, when=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    now = {"timestamp": (when or datetime.now(UTC)).isoformat()}
    path.write_text("".join(json.dumps(record | now) + "\n" for record in records) + '{"cut": "call_2"')


def event(name, call="a", command="ls", **more):
    tool = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": call}
    if name == "PostToolBatch":
        return {"session_id": "s", "hook_event_name": name, "tool_calls": [tool | more]}
    return {"session_id": "s", "hook_event_name": name, **tool, **more}


@pytest.mark.parametrize("installed", [1, 2])
def test_claude_codes_calls(hook, installed):
    hook.send(*(event for event in captured("claude-code-calls.jsonl") for _ in range(installed)))
    assert hook.outcomes() == numbered(
        allowed=[1, 5, 18, 22, 23, 25, 26],
        error=[3, 4, 8, 11, 12, 19],
        denied_acl=[2, 6, 7, 9, 10, 13, 14, 15, 16, 20, 21, 24],
        unknown=[17],  # Its wording is not a known one, and there is no transcript.
    )
    calls = hook.by_id()
    assert {
        call: entry["details"]["server"] for call, entry in calls.items() if "server" in entry["details"]
    } == {f"call_{number}": "files" for number in (18, 19, 20)}
    assert {
        (entry["agent_name"], entry["obo_sub"], *map(entry["details"].get, ("via", "host", "cwd")))
        for entry in hook.entries()
    } == {("claude-code", "ann", "hook", host_name(), "/home/ann/app")}
    assert calls["call_2"]["tool_args"] == '{"file_path":"/home/ann/app/secret.txt"}'
    assert calls["call_6"]["tool_result"] == "Permission to use Bash with command git push has been denied."
    assert "tool_calls" not in calls["call_2"]["details"]["hook"]


def test_a_no_and_an_escape_are_told_apart_by_the_transcript(hook, tmp_path):
    transcript = tmp_path / "s.jsonl"
    *events, end = (
        each | {"transcript_path": str(transcript)} for each in captured("claude-code-prompts.jsonl")
    )
    hook.send(*events)
    write_transcript(transcript, captured("claude-code-prompts.transcript"))
    assert hook.send(end).outcomes() == numbered(allowed=[1, 6], denied_acl=[2, 5], cancelled=[4])
    assert hook.by_id()["call_2"]["details"]["hook"]["outcome_from"] == "transcript"
    assert "use ls" not in json.dumps(hook.entries())  # Typed with the second "no".


def test_without_a_transcript_a_no_is_unanswered(hook):
    hook.send(*captured("claude-code-prompts.jsonl"))
    assert hook.outcomes() == numbered(allowed=[1, 6], denied_acl=[5], unanswered=[2, 4])


def test_an_earlier_call_in_the_transcript_ends_no_later_one(hook, tmp_path):
    transcript = tmp_path / "s.jsonl"
    write_transcript(transcript, captured("claude-code-prompts.transcript"), datetime(2020, 1, 1, tzinfo=UTC))
    hook.send(event("PreToolUse", "call_2", transcript_path=str(transcript)))
    with hook.open() as spool:
        settle_by_transcripts(spool)
    assert hook.calls() == []


def test_a_subagents_calls_and_refusals_in_unknown_words(hook, tmp_path):
    main = tmp_path / "s.jsonl"
    *events, end = (each | {"transcript_path": str(main)} for each in captured("claude-code-subagent.jsonl"))
    own = tmp_path / f"s/subagents/agent-{events[2]['agent_id']}.jsonl"
    for path in (main, own):
        write_transcript(path, [])
    hook.send(*events)
    write_transcript(main, captured("claude-code-subagent.transcript"))
    write_transcript(own, captured("claude-code-subagent.subagent.transcript"))
    assert hook.send(end).outcomes() == {
        **numbered(allowed=[1, 3], denied_acl=[2, 4]),
        "sub_1": "allowed",
        "sub_2": "denied_acl",
        "sub_3": "denied_acl",
    }
    calls = hook.by_id()
    assert {call for call in calls if "agent_id" in calls[call]["details"]["hook"]} == {
        "sub_1",
        "sub_2",
        "sub_3",
    }
    assert (
        json.loads(calls["call_4"]["tool_args"])["file_path"] == "/home/ann/app/a.txt"
    )  # The batch has "a.txt".


def test_a_call_whose_own_end_was_missed_is_not_taken_for_a_refusal(hook):
    quoting = (
        "<tool_use_error>String to replace not found in file.\nString: denied by your permission settings"
    )
    hook.send(event("PreToolUse"), event("PostToolBatch", tool_response="a.txt"))
    hook.send(event("PostToolBatch", "b", tool_response=quoting))
    assert hook.outcomes() == {"a": "unknown", "b": "error"}


def test_a_model_that_gives_every_call_one_id_loses_none(hook):
    for command in ("ls", "ls"):
        hook.send(*(event(name, command=command) for name in ("PreToolUse", "PostToolUse", "PostToolBatch")))
    hook.send(event("PostToolBatch", command="cat", tool_response="<tool_use_error>no"))
    hook.send(event("PreToolUse", command="rm"), event("PreToolUse", command="id"), event("SessionEnd"))
    assert [(json.loads(entry["tool_args"])["command"], entry["outcome"]) for entry in hook.calls()] == [
        *[("ls", "allowed")] * 2,
        *[("cat", "error"), ("rm", "unanswered"), ("id", "unanswered")],
    ]


def test_a_full_spool_ends_its_open_calls_and_counts_the_others_once(hook):
    hook.send(event("PreToolUse", "open"))
    hook.limit = 1
    batch = event("PostToolBatch")
    refusal = {"tool_name": "Bash", "tool_response": "This command requires approval"}
    batch["tool_calls"] += [refusal | {"tool_use_id": call} for call in ("new", "open")]
    for each in (event("PreToolUse"), event("PostToolUse"), batch):
        with pytest.raises(SpoolFullError):
            hook.send(each)
    assert hook.outcomes() == {"open": "denied_acl"}
    assert [account.dropped for account in hook.losses.accounts()] == [2]


@pytest.mark.parametrize("calls", [None, "x", [1, {"tool_name": "Bash"}]])
def test_a_batch_without_ids_is_kept_as_it_came(hook, calls):
    [entry] = hook.send({"hook_event_name": "PostToolBatch", "tool_calls": calls}).entries()
    assert entry["details"]["request"] == {"tool_calls": calls}


def test_codex_does_not_say_whether_a_command_worked(hook):
    hook.send(*captured("codex-shell.jsonl"))
    assert hook.outcomes() == numbered(unknown=[1, 2, 4, 5, 10], unanswered=[3])
    assert {entry["agent_name"] for entry in hook.entries()} == {"codex"}


def test_a_turn_is_enough_to_tell_codex(hook):
    [entry] = hook.send(event("PostToolUse", turn_id="1", tool_response="")).calls()
    assert (entry["agent_name"], entry["outcome"]) == ("codex", "unknown")


def test_codexs_other_tools(hook):
    hook.send(*captured("codex-tools.jsonl"))
    assert [
        (entry["tool_name"], entry["outcome"], entry["details"].get("server")) for entry in hook.calls()
    ] == [
        ("mcp__files__look", "allowed", "files"),
        ("apply_patch", "allowed", None),
        ("Bash", "allowed", None),
        ("mcp__files__fail", "unanswered", "files"),
        ("view_image", "unanswered", None),
    ]


@pytest.mark.parametrize(
    ("response", "outcome"),
    [
        ("", "unknown"),
        ("Exit code: 1\n", "unknown"),
        ("Exit code: 0\nWall time: 0 seconds\n", "unknown"),
        ("Exit code: 2\nWall time: 0 seconds", "error"),
        ("Chunk ID: 1f\nWall time: 0.1 seconds\nProcess exited with code 7\nOutput:\n", "error"),
        ({"metadata": {"exit_code": 0}}, "allowed"),
        ({"content": [], "isError": True}, "error"),
        ({"output": "done"}, "unknown"),
    ],
)
def test_codexs_responses(hook, response, outcome):
    assert hook.send(event("PostToolUse", tool_response=response), agent="codex").outcomes() == {"a": outcome}


@pytest.mark.parametrize("agent", [None, "cursor", "claude-code"])
def test_cursor(hook, agent):
    ends = {
        "allowed": ("postToolUse", {"tool_output": "gone", "duration": 14}),
        "error": ("postToolUse", {"tool_output": '{"exitCode":1,"stdout":""}'}),
        "denied_acl": ("postToolUseFailure", {"failure_type": "permission_denied", "error_message": "no"}),
        "cancelled": ("postToolUseFailure", {"failure_type": "error", "is_interrupt": True}),
        "unanswered": ("sessionEnd", {"session_id": "c"}),
    }
    for call, (name, more) in ends.items():
        tool = {**CURSOR, "tool_name": "Shell", "tool_input": {"command": call}, "tool_use_id": call}
        start = {**tool, "hook_event_name": "preToolUse", "agent_message": "Let me see"}
        hook.send(start, {**tool, "hook_event_name": name, **more}, agent=agent)
    assert hook.outcomes() == dict(zip(ends, ends, strict=True))
    first = hook.calls()[0]
    assert [first[name] for name in ("agent_name", "session_id", "tool_result", "duration_us")] == [
        *("cursor", "c", "gone", 14_000)
    ]
    assert first["details"]["cwd"] == "/app" and "Let me see" not in json.dumps(hook.entries())


def test_only_a_hook_that_is_installed_for_the_conversation_records_it(hook):
    for name in ("SessionStart", "PostToolUse", "UserPromptSubmit", "Stop", "SessionEnd"):
        hook.send(event(name, prompt="my words", last_assistant_message="my words"))
    assert [entry["tool_name"] for entry in hook.entries() if "my words" in json.dumps(entry)] == [
        *("hook.UserPromptSubmit", "hook.Stop")
    ]
