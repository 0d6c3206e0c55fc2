"""The proxy, the log or the spool fails."""

import json
import os
import resource
import signal
import socket
import sqlite3
from contextlib import closing

import pytest

from tests.ingest.proxy.peers import (
    Exchange,
    Http,
    Stdio,
    call,
    encoded,
    initialize,
    named,
    outcomes,
    recorded,
    request,
    result,
)
from tests.support.processes import eventually, process_state

pytestmark = pytest.mark.heavy


@pytest.mark.parametrize("recovery", [("spool", "ship"), ("proxy", "--", "true")], ids=["ship", "next start"])
def test_a_killed_proxy_leaves_one_entry_for_each_call(vlog, recovery):
    with Stdio(vlog) as peers:
        peers.client(initialize())
        peers.server(result(0))
        peers.client(call(1, "answered"), call(2, "open", arguments={"n": 2}))
        peers.server(result(1))
        vlog("spool", "ship")
        assert outcomes(recorded(vlog)) == [("answered", "allowed")]  # A live proxy keeps its open calls.
        peers.process.kill()
        assert peers.server_input.read() == b""
        peers.wait()
    for _ in range(2):
        vlog(*recovery)
        entries = [entry for entry in recorded(vlog) if entry["agent_name"] == "editor"]
        assert outcomes(entries) == [("answered", "allowed"), ("open", "unanswered")]
    assert named(entries, "open")["tool_args"] == '{"n":2}'
    assert outcomes(entries, "interaction") == [("mcp.handshake", "success"), ("mcp.session_closed", "error")]
    assert entries[-1]["details"]["reason"] == "the proxy died"


@pytest.mark.parametrize(
    ("number", "script"),
    [
        (signal.SIGKILL, '"$@"; exit'),
        (signal.SIGTERM, '"$@"; exit'),
        pytest.param(signal.SIGKILL, 'trap "" TERM; "$@"; exit', marks=pytest.mark.heavy),
    ],
    ids=["killed", "stopped", "killed, and the server ignores SIGTERM"],
)
def test_a_server_behind_a_wrapper_ends_with_the_proxy(vlog, number, script):
    with Stdio(vlog, wrapper=("sh", "-c", script, "sh")) as peers:
        peers.client(call(1, "open"))
        guard = os.getpgid(peers.server_pid)
        assert process_state(peers.server_pid) and guard != os.getpgrp()
        peers.process.send_signal(number)
        eventually(lambda: not process_state(peers.server_pid))
        peers.wait()


def test_a_busy_spool_holds_up_only_what_must_be_recorded(vlog, tmp_path):
    with Http(vlog, "--strict", "--spool", tmp_path / "spool") as peers:
        with closing(sqlite3.connect(tmp_path / "spool/spool.db", isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            waiting = [peers.send(call(1, "waits"), Mcp_Session_Id=str(number)) for number in range(12)]
            for number in range(3):
                peers.ask(request(number, "ping"), Mcp_Session_Id="free").answer(result(number))
        # Had the pings waited until the proxy gave up on the spool, it would have refused a call.
        for _ in waiting:
            with peers.listener.accept()[0] as server:
                Exchange(None, server).reply(result(1))
        assert [json.load(client.getresponse()) for client in waiting] == [result(1)] * 12
        peers.end()
    assert outcomes(recorded(vlog)) == [("waits", "allowed")] * 12


def dropped(entries):
    return sum(entry["details"]["dropped"] for entry in entries if entry["tool_name"] == "spool.dropped")


def test_a_killed_http_proxy(vlog):
    with Http(vlog) as peers:
        peers.ask(initialize()).answer(result(0), Mcp_Session_Id="s")
        peers.ask(call(1, "open"), Mcp_Session_Id="s")
        peers.process.stop(signal.SIGKILL)
    vlog("spool", "ship")
    assert [(e["tool_name"], e["outcome"]) for e in recorded(vlog) if e["session_id"] == "s"] == [
        ("mcp.handshake", "success"),
        ("open", "unanswered"),
        ("mcp.session_closed", "error"),
    ]


def test_calls_go_on_with_the_log_down(vlog):
    with socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        log = ("--url", f"http://{address}", "--token", vlog.token())
        with Stdio(vlog, "--strict", *log) as peers:
            for number in range(3):
                peers.client(call(number, f"call {number}"))
                peers.server(result(number))
            peers.end()
            assert "`vlog spool ship`" in peers.err
    assert outcomes(recorded(vlog)) == []
    vlog.serve(listen=address)
    vlog("spool", "ship", *log)
    entries = recorded(vlog)
    assert outcomes(entries) == [(f"call {number}", "allowed") for number in range(3)]
    assert entries[-1]["submitter"] == "gw"


def test_a_spool_that_cannot_be_opened(vlog, tmp_path):
    (obstacle := tmp_path / "file").touch()
    (damaged := tmp_path / "damaged").mkdir()
    (damaged / "spool.db").write_text("not a database" * 99)
    for spool in (obstacle / "spool", damaged):
        refused = vlog("proxy", "--strict", "--spool", spool, "echo", "started", status=4)
        assert refused.out == "" and str(spool.parent) in refused.err
        assert vlog("proxy", "--spool", spool, "echo", "started").out == "started\n"

    with Stdio(vlog, "--spool", obstacle / "spool") as peers:
        peers.client(call(1, "lost"))
        peers.server(result(1))
        assert "NOT recorded" in peers.err
        obstacle.unlink()
        peers.client(call(2, "kept"))
        peers.server(result(2))
        peers.end()
    entries = recorded(vlog)
    assert outcomes(entries) == [("kept", "allowed")]
    assert dropped(entries) == 3  # The call, and the end of each `echo`.


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
@pytest.mark.parametrize("strict", [False, True])
def test_a_spool_that_cannot_be_written(vlog, strict):
    with Stdio(vlog, *["--strict"] * strict) as peers:
        peers.client(call(1, "before"))
        limits = resource.prlimit(peers.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(peers.process.pid, resource.RLIMIT_FSIZE, (4000, limits[1]))
        peers.server(result(1))
        if strict:
            peers.process.stdin.write(encoded(call(2, "during")))
            peers.process.stdin.flush()
            refusal = json.loads(peers.process.stdout.readline())
            assert refusal["id"] == 2 and "was not made" in refusal["error"]["message"]
        else:
            peers.client(call(2, "during"))
            peers.server(result(2))
        assert "spool.db could not be used" in peers.err
        resource.prlimit(peers.process.pid, resource.RLIMIT_FSIZE, limits)
        peers.client(call(3, "after"))  # The next line that the server sees.
        peers.server(result(3))
        peers.end()
    vlog("spool", "ship")
    entries = recorded(vlog)
    assert sorted(outcomes(entries)) == [("after", "allowed"), ("before", "unanswered")]
    assert named(entries, "spool.dropped")["details"]["dropped"] == 1


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_lost_calls_are_counted_though_the_proxy_is_killed_on_a_full_disk(vlog):
    with Stdio(vlog, "--url", f"{vlog.serve().url}", "--token", vlog.token()) as peers:
        peers.client(call(1, "before"))
        resource.prlimit(peers.process.pid, resource.RLIMIT_FSIZE, (0, 0))
        peers.client(call(2, "answered"), call(3, "open"), call(4, "open"))
        peers.server(result(1), result(2))
        eventually(lambda: dropped(recorded(vlog)) == 1)  # The open ones may yet be spooled.
        peers.process.kill()
        assert peers.server_input.read() == b""
        peers.wait()
    [spool] = vlog("spool", "status", "--json", status=4).json
    assert spool["dropped"] == 2
    vlog(
        "spool", "ship", "--spool", spool["spool"], "--url", spool["destination"], "--token", vlog.token("b")
    )
    entries = recorded(vlog)
    assert (outcomes(entries), dropped(entries)) == ([("before", "unanswered")], 3)


def test_losses_reach_the_log_from_a_folder_that_never_works(vlog, tmp_path):
    (tmp_path / "file").touch()
    with Stdio(vlog, "--spool", tmp_path / "file" / "spool") as peers:
        peers.client(call(1, "answered"), call(2, "open"))
        peers.server(result(1))
        peers.end()
    assert dropped(recorded(vlog)) == 3  # With the session's end.


def test_a_signal_ends_a_proxy_whose_client_has_stopped_reading(vlog):
    with Stdio(vlog) as peers:
        peers.client(call(1, "large"))
        peers.server_output.write(encoded(result(1, text="x" * 1_000_000)))
        peers.server_output.flush()
        eventually(lambda: outcomes(recorded(vlog)))
        peers.process.terminate()
        assert peers.wait() == 128 + signal.SIGTERM


def test_a_full_spool_refuses_strict_http_calls(vlog):
    with Http(vlog, "--strict", "--max-spool-mib", 1) as peers:
        big = {"arguments": {"text": "x" * 65_000}}
        response = peers.send([call(number, "big", **big) for number in range(20)]).getresponse()
        assert [(each["id"], each["error"]["code"]) for each in json.load(response)] == [
            (number, -32603) for number in range(20)
        ]
        eventually(lambda: ("big", "refused") in outcomes(recorded(vlog)))
        peers.ask(call(1, "small")).answer(result(1))  # The first request that the server sees.
        peers.end()
    assert set(outcomes(recorded(vlog))) == {("big", "refused"), ("small", "allowed")}
