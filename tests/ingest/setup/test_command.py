"""`vlog setup`, without the agents. tests/agents runs those."""

import json
import sys

import pytest

from vlog.cli.recording import trials
from vlog.cli.shared.sending import Sender
from vlog.cli.shared.target import Target
from vlog.errors import VlogError


def files(home):
    return {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}


@pytest.fixture
def served(vlog):
    vlog("init")
    token = vlog.token("laptop", "append")
    vlog.server = vlog.serve()
    return {"VLOG_URL": vlog.server.url, "VLOG_TOKEN": token}


@pytest.mark.sqlite
def test_from_nothing_to_an_entry(vlog, home):
    planned = vlog("setup", "cursor", "--dry-run").out
    assert f"Would write {home}/.cursor/hooks.json" in planned and '"preToolUse"' in planned
    assert files(home) == {} and not vlog.directory.exists()
    done = vlog("setup", "cursor", env={"VLOG_USER": "ann"})
    (entry,) = vlog.entries("--agent", "cursor")
    assert f"arrived as seq {entry['seq']}: hook.SetupTest by cursor, for ann." in done.out
    assert entry["obo_sub"] == "ann" and "not been run with Cursor" in done.err


def test_the_token_is_in_one_private_file(vlog, home, served):
    token = served["VLOG_TOKEN"]
    assert token not in vlog("setup", "codex", "--dry-run", env=served).out
    done = vlog("setup", "codex", "--vkey", vlog.vkey(), env=served)
    assert "takes Codex's telemetry" in done.out and "was not asked" in done.err
    installed = files(home)
    (holder,) = (path for path, data in installed.items() if token.encode() in data)
    assert holder.stat().st_mode & 0o777 == 0o600 and ".codex" not in holder.parts
    assert [entry["submitter"] for entry in vlog.entries("--agent", "codex")] == ["laptop"]

    again = vlog("setup", "codex", "--dry-run", "--vkey", vlog.vkey(), "--url", served["VLOG_URL"])
    assert again.out == "Nothing to change.\n"
    assert "the hooks now send to" in vlog("setup", "codex", status=2).err
    assert "VLOG_TOKEN" in vlog("setup", "codex", "--url", served["VLOG_URL"] + "/logs/other", status=2).err
    assert "had --vkey" in vlog("setup", "codex", "--dry-run", env=served).err
    assert "Would remove" in vlog("setup", "codex", "--remove", "--dry-run").out and files(home) == installed
    vlog("setup", "codex", "--remove")
    assert files(home) == {}


@pytest.mark.heavy
def test_a_set_up_that_cannot_work_changes_nothing(vlog, home, served):
    other = vlog.at("other")
    other("init")
    faults = [
        ({"VLOG_TOKEN": "vlog_wrong"}, 4, "token"),
        ({"VLOG_TOKEN": ""}, 2, "VLOG_TOKEN"),
        ({"VLOG_TOKEN": vlog.token("reader", "read")}, 4, "scope append"),
        ({"VLOG_VKEY": other.vkey()}, 3, "none of the given keys"),
        ({"VLOG_URL": served["VLOG_URL"].replace("//", "//a:b@")}, 2, "password"),
        ({"VLOG_USER": "a\nb"}, 2, "control character"),
    ]
    for variables, status, cause in faults:
        assert cause in vlog("setup", "claude-code", env=served | variables, status=status).err
    assert "--redact" in vlog("setup", "codex", "--redact", env=served, status=2).err
    assert "give --url" in vlog("setup", "codex", "--managed", "--dry-run", status=2).err
    vlog.server.stop()
    assert "could not be reached" in vlog("setup", "claude-code", env=served, status=4).err
    assert files(home) == {}


@pytest.mark.heavy
def test_a_new_token_ships_what_a_revoked_one_left(vlog, home, served):
    vlog("setup", "claude-code", env=served)
    vlog("token", "revoke", "laptop")
    options = ("--url", served["VLOG_URL"], "--token-file", next(home.rglob("*.token")))
    vlog("hook", *options, stdin=json.dumps({"hook_event_name": "Left", "session_id": "s"}))
    done = vlog("setup", "claude-code", env=served | {"VLOG_TOKEN": vlog.token("new")})
    assert "more than append" in done.err
    assert [entry["submitter"] for entry in vlog.entries("--tool", "hook.Left")] == ["new"]


def test_a_hook_that_spools_nothing_fails_the_test_with_its_own_words(vlog, tmp_path):
    vlog("init")
    sender = Sender(Target(vlog.directory, "default", None, None, None), tmp_path / "spool")
    with pytest.raises(VlogError, match=r"the hook put nothing in .*No module named gone"):
        trials.send_test_entry(sender, f"{sys.executable} -m gone")
