"""Whatever keeps a hook's entries from the log is said, and nothing is lost."""

import json
import re
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.client.parties import Log
from tests.support.processes import eventually
from vlog.ingest.whereabouts import login_name
from vlog.system.ancestry import calling_process, has_ended

CALL = {"session_id": "s", "tool_name": "Bash", "tool_input": {"command": "ls"}, "tool_use_id": "a"}
PRE, POST, STOP = (
    json.dumps({**CALL, "hook_event_name": name}) for name in ("PreToolUse", "PostToolUse", "Stop")
)
AGENT = """
import subprocess, sys
subprocess.run(sys.argv[1], shell=True, input=sys.argv[2], text=True, capture_output=True, check=True)
print(flush=True)
sys.stdin.read()
"""


@pytest.fixture
def log(vlog):
    with closing(Log(vlog)) as running:
        yield running


def stuck(vlog, cause):
    """Waits until `spool status` gives this cause."""

    def told():
        status = vlog.start("spool", "status", "--json")
        return status.wait() == 4 and cause in status.err and cause in status.json[0]["problem"]

    eventually(told)


def test_a_hook_with_no_log_says_so_at_once_and_how_to_get_its_entries_in(log, vlog, tmp_path):
    (token := tmp_path / "token").write_text(log.token)
    said = vlog.at("nothing")("hook", stdin=POST, status=4).err
    assert "there is no log in" in said
    stuck(vlog, "there is no log in")
    advice = shlex.split(re.search("`vlog (spool ship --spool .*?)`", said)[1])
    vlog(*({"URL": log.process.url, "PATH": token}.get(word, word) for word in advice))
    assert [entry["tool_name"] for entry in log.entries()] == ["Bash"]


def test_a_revoked_token_is_named_and_a_new_one_in_its_file_ships_what_waited(log, vlog, tmp_path):
    (token := tmp_path / "token").write_text(vlog.token("laptop", "append"))
    options = ("--url", log.process.url, "--token-file", token)
    vlog("token", "revoke", "laptop")
    vlog("hook", *options, stdin=POST)
    stuck(vlog, "revoked")
    assert "revoked" in vlog("hook", *options, stdin=STOP, status=4).err
    token.write_text(vlog.token("new", "append"), "utf-8-sig")
    vlog("spool", "ship", *options)
    assert [entry["tool_name"] for entry in log.entries()] == ["Bash", "hook.Stop"]
    assert vlog("spool", "status").err == ""


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "cannot be read: No such file"), (b"\r\n", "is empty"), (b"a b", "one token")],
)
def test_a_bad_token_file_is_named_at_once(log, vlog, tmp_path, content, cause):
    token = tmp_path / "token"
    options = ("--url", log.process.url, "--token-file", token)
    if content:
        token.write_bytes(content)
    assert cause in vlog("hook", *options, stdin=POST, status=4).err
    token.write_text(f"{log.token}\r\n", "utf-16")
    vlog("spool", "ship", *options)
    assert [entry["tool_name"] for entry in log.entries()] == ["Bash"]


@pytest.mark.heavy
def test_a_dead_server_a_wrong_url_and_a_wrong_key(log, vlog):
    other = vlog.at("other")
    other("init")
    url, token = log.options[:2], log.options[2:]
    for name, (options, cause) in {
        "url": (("--url", f"{url[1]}/logs/none", *token), "no such log"),
        "key": ((*log.options, "--vkey", other.vkey()), "none of the given keys"),
        "dead": (log.options, "could not be reached"),
    }.items():
        if name == "dead":
            log.process.stop()
        spool = ("--spool", vlog.cwd / name)
        vlog("hook", *options, *spool, stdin=POST)
        eventually(lambda spool=spool: vlog.start("spool", "status", *spool).wait() == 4)
        assert cause in vlog.started[-1].err
        assert cause in vlog("hook", *options, *spool, stdin=STOP, status=4).err
    log.restart()
    vlog("spool", "ship", *options, *spool)
    assert [entry["tool_name"] for entry in log.entries()] == ["Bash", "hook.Stop"]


def test_a_full_spool_says_why_it_does_not_drain(vlog, tmp_path):
    options = ("--url", "no-scheme", "--max-spool-mib", 1)
    vlog("hook", *options, stdin=STOP)
    stuck(vlog, "http://")
    [path] = tmp_path.rglob("spool.db")
    with closing(sqlite3.connect(path, isolation_level=None)) as spool:
        spool.execute("INSERT INTO notes VALUES ('ballast', zeroblob(1 << 20))")
    said = vlog("hook", *options, stdin=POST, status=4).err
    assert "is full, so an entry was NOT recorded" in said and "http://" in said


def test_codex_is_told_in_the_way_that_it_shows(vlog):
    assert vlog("hook", "--agent", "codex", stdin=PRE, status=4).out == ""
    [told] = vlog("hook", "--agent", "codex", stdin=POST).json
    assert told.keys() == {"systemMessage"} and "there is no log in" in told["systemMessage"]


@pytest.mark.sqlite
@pytest.mark.parametrize("wrapper", [pytest.param("", marks=pytest.mark.heavy), "timeout 60"])
def test_a_call_is_open_until_its_agent_is_killed(vlog, wrapper):
    vlog("init")
    hook = (
        f"cat | {wrapper} {shlex.join([sys.executable, '-m', 'vlog', 'hook', '--dir', str(vlog.directory)])}"
    )
    command = [sys.executable, "-c", AGENT, hook, PRE]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as agent:
        assert agent.stdout.readline()
        assert "1 call is still open" in vlog("spool", "ship").err
        assert (vlog("spool", "status").err, vlog.entries()) == ("", [])
        agent.kill()
    status = vlog("spool", "status", "--json")
    if status.json[0]["open_calls"]:  # Or the hook's own shipper was still at work.
        assert status.json[0]["orphaned"] == 1 and "has ended" in status.err
    assert "Nothing is waiting" in vlog("spool", "ship").err
    assert [entry["outcome"] for entry in vlog.entries()] == ["unanswered"]


def test_open_calls_are_sent_on_request(vlog):
    vlog("init")
    vlog("hook", stdin=PRE)
    assert "Nothing is waiting" in vlog("spool", "ship", "--open-calls").err
    assert [entry["outcome"] for entry in vlog.entries()] == ["unanswered"]


def test_a_process_is_not_mistaken_for_another():
    boot, namespace, *_ = (calling_process() or pytest.skip("nothing waits for this process")).split()
    assert has_ended(f"{boot} {namespace} self 0")  # Its pid has been given again.
    assert has_ended(f"earlier {namespace} 1 0")
    assert not has_ended(f"{boot} pid:[1] 4194305 0")  # In another container.


@pytest.mark.heavy
def test_the_user(vlog):
    vlog("init")
    for options, variable in [
        ((), None),
        ((), "bo"),
        ((), ""),
        (("--user", "cy"), "bo"),
        (("--user=",), "bo"),
    ]:
        vlog("hook", *options, stdin=STOP, env={} if variable is None else {"VLOG_USER": variable})
    vlog("spool", "ship")
    entries = sorted(vlog.entries(), key=lambda entry: entry["seq"])
    assert [entry["obo_sub"] for entry in entries] == [login_name(), "bo", None, "cy", None]
