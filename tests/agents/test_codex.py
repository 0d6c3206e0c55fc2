"""The real Codex, set up by `vlog setup`."""

import json

import pytest

from tests.agents.recorded import calls_by_id, details, session_entries, set_up, write
from tests.agents.workstation import USER

pytestmark = pytest.mark.heavy
WRITING = ("--sandbox", "workspace-write")
OUTCOMES = ("allowed", "error", "denied_acl", "unknown", "unanswered")
TOUCH = [("exec_command", {"cmd": "touch made"})]


def add_to_config(machine, text):
    with (machine.home / ".codex/config.toml").open("a") as file:
        file.write(text)


def told(machine):
    items = json.loads(machine.requests("responses")[-1])["input"]
    return {item["call_id"]: item["output"] for item in items if "output" in item}


def ways(entries, user=USER):
    calls = calls_by_id(entries, "codex", user)
    return {call_id: sorted(details(entry)["via"] for entry in found) for call_id, found in calls.items()}


def test_every_call_is_shown_once_with_its_true_outcome(machine):
    project, outside = machine.project, machine.home / "outside"
    for name in ("keep", "doomed"):
        write(project / name, "")
    write(machine.home / ".codex/rules/own.rules", 'prefix_rule(pattern=["unlink"], decision="forbidden")\n')
    add_to_config(machine, "[sandbox_workspace_write]\nexclude_slash_tmp = true\n")
    assert "Codex trusts the hooks" in set_up(machine, "codex").stdout
    script = [
        *TOUCH,
        ("exec_command", {"cmd": "ls missing"}),
        ("exec_command", {"cmd": f"touch {outside}"}),
        ("exec_command", {"cmd": "unlink keep"}),
        ("exec_command", {"cmd": "sh", "tty": True, "yield_time_ms": 300}),
        ("write_stdin", {"session_id": "$SESSION", "chars": "rm doomed; exit\n", "yield_time_ms": 20000}),
    ]
    machine.codex(script, *WRITING, prompt="A private thought", env={"VLOG_USER": "bob", "VLOG_LOG": "other"})

    said = told(machine)
    assert sorted(path.name for path in project.iterdir() if path.is_file()) == ["keep", "made"]
    assert "code 2" in said["call_2"] and "Read-only" in said["call_3"] and not outside.exists()
    assert "forbid" in said["call_4"] and "code 0" in said["call_6"]

    entries = session_entries(machine)
    both = {f"call_{number}": ["event", "hook"] for number in range(1, 6)}
    assert ways(entries) == both | {"call_6": ["event"]}
    calls = calls_by_id(entries, "codex")
    assert "rm doomed" in calls["call_6"][0]["tool_args"]
    rows = [line.split() for line in machine.vlog("audit", "--kind", "tool_call").splitlines()[1:]]
    shown = {row[0]: next(word for word in row if word in OUTCOMES) for row in rows}
    # The shell of the fifth call outlasts it, so nothing tells how it ended.
    expected = ["allowed", "error", "denied_acl", "denied_acl", "unknown", "allowed"]
    seqs = (
        "+".join(str(seq) for seq in sorted(entry["seq"] for entry in calls[call])) for call in sorted(calls)
    )
    assert len(rows) == 6 and shown == dict(zip(seqs, expected, strict=True))
    assert "private thought" not in json.dumps(entries)


def test_odd_paths_a_named_person_and_prompts(machine):
    odd = machine.home / 'it\'s "my" $(touch pwned) dätä'
    own = (machine.home / ".codex").rename(
        machine.home / "Åsa's codex"
    )  # Codex itself would expand a `$` here.
    (link := machine.home / "link").symlink_to(own)
    env = {"XDG_DATA_HOME": str(odd), "CODEX_HOME": str(link)}
    set_up(machine, "codex", "--prompts", "--user", "Åsa O'Neil", env=env)
    machine.codex(TOUCH, *WRITING, prompt="A shared thought", env=env)
    entries = session_entries(machine)
    assert ways(entries, "Åsa O'Neil") == {"call_1": ["event", "hook"]}
    assert [entry["tool_name"] for entry in entries if "shared thought" in json.dumps(entry)] == [
        "hook.UserPromptSubmit"
    ]
    assert not list(machine.home.rglob("pwned")) and not (machine.project / "pwned").exists()


def test_a_codex_folder_that_is_a_link_is_trusted_too(machine):
    (machine.home / ".codex").rename(machine.home / "dotfiles")
    (machine.home / ".codex").symlink_to("dotfiles")
    assert "Codex trusts the hooks" in set_up(machine, "codex").stdout


def turn_off_in_repository(machine):
    write(machine.project / ".codex/config.toml", '[features]\nhooks = false\n[otel]\nexporter = "none"\n')
    add_to_config(machine, f'[projects."{machine.project}"]\ntrust_level = "trusted"\n')


def test_setup_says_when_codex_will_not_run_the_hooks(machine):
    turn_off_in_repository(machine)
    failed = machine.run("vlog", "setup", "codex", env=machine.sending, status=4)
    assert "Codex will not run the hooks" in failed.stderr


def test_neither_a_repository_nor_a_user_turns_off_the_managed_set_up(machine):
    """With a token of the user's own, too."""
    turn_off_in_repository(machine)
    add_to_config(machine, '[features]\nhooks = false\n[otel]\nexporter = "none"\n')
    write(machine.home / "own.token", machine.sending["VLOG_TOKEN"])
    set_up(machine, "codex", "--managed", "--token-file", "~/own.token")
    assert "--token-file '~/own.token'" in (machine.folder / "etc/codex/hooks.json").read_text()
    assert not (machine.folder / "etc/vlog/codex.token").exists()
    machine.codex(TOUCH, *WRITING)
    assert ways(session_entries(machine)) == {"call_1": ["event", "hook"]}

    machine.run("vlog", "setup", "codex", "--managed", "--remove")
    assert [*(machine.folder / "etc").glob("codex/*"), *(machine.folder / "etc").glob("vlog/*")] == []
