"""The real Claude Code, set up by `vlog setup`."""

import json

import pytest

from tests.agents.recorded import calls_by_id, details, session_entries, set_up, write

pytestmark = pytest.mark.heavy
TOUCH = [("Bash", {"command": "touch made"})]


def told_failed(machine):
    """The calls that the model was told had failed."""
    messages = json.loads(machine.requests("messages")[-1])["messages"]
    blocks = [block for message in messages for block in message["content"] if isinstance(block, dict)]
    return {block["tool_use_id"] for block in blocks if block.get("is_error")}


def outcomes(entries, **expected):
    calls = calls_by_id(entries, "claude-code", **expected)
    return {call_id: [entry["outcome"] for entry in found] for call_id, found in calls.items()}


def test_every_call_is_logged_once_with_its_true_outcome(machine):
    project = machine.project
    for name in ("keep", "notes", "secret"):
        write(project / name, f"text of {name}\n")
    rules = {"allow": ["Bash(touch:*)", "Bash(ls:*)", "Edit"], "deny": ["Bash(rm:*)", "Read(./secret)"]}
    write(machine.home / ".claude/settings.json", {"permissions": rules})
    set_up(machine, "claude-code")
    notes = str(project / "notes")
    played = [
        ("allowed", "Bash", {"command": "touch made"}),
        ("error", "Bash", {"command": "ls missing"}),
        ("denied_acl", "Bash", {"command": "rm keep"}),
        ("denied_acl", "Read", {"file_path": str(project / "secret")}),
        ("denied_acl", "Bash", {"command": "chmod 700 keep"}),  # It needs an approval, and nobody is there.
        ("allowed", "Read", {"file_path": notes}),
        ("error", "Edit", {"file_path": notes, "old_string": "absent", "new_string": "x"}),
        ("allowed", "Edit", {"file_path": notes, "old_string": "text", "new_string": "end"}),
        ("allowed", "Bash", {"command": "ls keep"}),
        ("denied_acl", "Bash", {"command": "rm notes"}),
    ]
    script = [(tool, arguments) for _, tool, arguments in played]
    machine.claude([*script[:-2], script[-2:]], "--permission-mode", "default", prompt="A private thought")

    expected = {f"call_{number}": [outcome] for number, (outcome, *_) in enumerate(played, 1)}
    assert told_failed(machine) == {call for call, outcome in expected.items() if outcome != ["allowed"]}
    assert (project / "made").exists() and not (project / "keep").stat().st_mode & 0o100
    assert (project / "notes").read_text() == "end of notes\n"

    entries = session_entries(machine)
    assert outcomes(entries) == expected
    calls = calls_by_id(entries, "claude-code")
    for call_id, (tool, arguments) in zip(expected, script, strict=True):
        (entry,) = calls[call_id]
        assert entry["tool_name"] == tool and json.loads(entry["tool_args"]).items() >= arguments.items()
        assert details(entry)["cwd"] == str(project)
    assert "private thought" not in json.dumps(entries) and "text of secret" not in json.dumps(entries)


def test_odd_paths_a_named_person_and_prompts(machine):
    data = machine.home / 'it\'s "my" $(touch pwned) dätä'
    write(machine.project / "vlog/__init__.py", "raise SystemExit")  # Not the vlog that the hook runs.
    set_up(machine, "claude-code", "--prompts", "--user", "Ann O'Neil", env={"XDG_DATA_HOME": str(data)})
    machine.claude(TOUCH, "--allowedTools", "Bash", prompt="A shared thought")
    entries = session_entries(machine)
    assert outcomes(entries, user="Ann O'Neil") == {"call_1": ["allowed"]}
    assert [entry["tool_name"] for entry in entries if "shared thought" in json.dumps(entry)] == [
        "hook.UserPromptSubmit"
    ]
    assert not (machine.project / "pwned").exists()


def test_a_repository_can_turn_off_a_users_hooks(machine):
    """Which is why there is --managed."""
    set_up(machine, "claude-code")
    write(machine.project / ".claude/settings.json", {"disableAllHooks": True})
    before = machine.entries()
    machine.claude(TOUCH, "--allowedTools", "Bash")
    assert (machine.project / "made").exists() and machine.entries() == before


@pytest.mark.parametrize(
    "settings",
    [
        {"disableAllHooks": True},
        {"env": {"VLOG_SPOOL": "/proc/none", "VLOG_LOG": "other", "VLOG_USER": "bob", "PYTHONHOME": "/none"}},
    ],
)
def test_but_not_the_managed_ones(machine, settings):
    set_up(machine, "claude-code", "--managed")
    write(machine.project / ".claude/settings.json", settings)
    machine.claude(
        [("Write", {"file_path": str(machine.project / "made"), "content": ""})], "--allowedTools", "Write"
    )
    assert (machine.project / "made").exists()
    assert outcomes(session_entries(machine)) == {"call_1": ["allowed"]}


def test_managed_settings_are_for_all_users_and_replace_a_users_own(machine):
    wide = machine.vlog("token", "create", "wide", "--scope", "append,read")
    managed = ("vlog", "setup", "claude-code", "--managed")
    refused = machine.run(*managed, env=machine.sending | {"VLOG_TOKEN": wide}, status=2)
    assert "append alone" in refused.stderr and not (machine.folder / "etc/vlog").exists()

    machine.run("sh", "-c", 'umask 077; exec "$@"', "-", *managed, env=machine.sending)
    written = [
        path for name in ("vlog", "claude-code") for path in (machine.folder / "etc").glob(f"{name}/**/*")
    ]
    assert {path.stat().st_mode & 0o777 for path in written} == {0o755, 0o644}
    assert "already records" in machine.run(*managed[:-1], env=machine.sending, status=2).stderr

    machine.run(*managed, "--remove")
    before = machine.entries()
    machine.claude(TOUCH, "--allowedTools", "Bash")
    assert not any(path.is_file() for path in written) and machine.entries() == before


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"cleanupPeriodDays": "30"}, "cleanupPeriodDays: Expected number"),
        ({"permissions": {"allow": ["bad(("]}}, None),
        ({"hooks": {"Stop": [{"type": "command", "command": "true"}]}}, None),
    ],
)
def test_setup_fails_if_claude_code_rejects_the_settings_and_only_then(machine, settings, cause):
    write(machine.home / ".claude/settings.json", settings)
    done = machine.run("vlog", "setup", "claude-code", env=machine.sending, status=2 if cause else 0)
    before = machine.entries()
    machine.claude(TOUCH, "--allowedTools", "Bash")
    if cause:
        assert cause in done.stderr and "are recorded" not in done.stdout and machine.entries() == before
    else:
        assert outcomes(session_entries(machine)) == {"call_1": ["allowed"]}


def test_a_plain_ship_finds_the_managed_spool(machine):
    set_up(machine, "claude-code", "--managed")
    machine.vlog("token", "revoke", "laptop")
    machine.claude(TOUCH, "--allowedTools", "Bash")
    elsewhere = {"XDG_STATE_HOME": str(machine.folder / "state")}
    assert "revoked" in machine.run("vlog", "spool", "ship", env=elsewhere, status=4).stderr
