"""Who a call is for, and where it went."""

import json
import os
import pwd
import shlex
import socket
from base64 import urlsafe_b64encode

import pytest
from multidict import CIMultiDict

from tests.ingest.proxy.peers import MODERN, Http, call, initialize, notification, recorded, result
from vlog.ingest.proxy.identity import UserSource, server_of_command, server_of_url
from vlog.ingest.whereabouts import login_name


def sent(vlog):
    return [entry for entry in recorded(vlog) if entry["kind"] != "log_event"]


def test_a_stdio_proxy_names_its_user_and_place(vlog, monkeypatch):
    monkeypatch.delenv("VLOG_USER", raising=False)
    for options, variables in (
        ((), {"USER": "another", "LOGNAME": "another"}),
        ((), {"VLOG_USER": "bob"}),
        ((), {"VLOG_USER": ""}),
        (("--user", "alice"), {"VLOG_USER": "bob"}),
        (("--user", ""), {"VLOG_USER": "bob"}),
    ):
        vlog(
            "proxy",
            *options,
            "--",
            "sh",
            "-c",
            "cat # PLANTED",
            stdin=json.dumps(call(1, "a")),
            env=variables,
        )
    entries = sent(vlog)
    users = [pwd.getpwuid(os.getuid()).pw_name, "bob", None, "alice", None]
    assert [entry["obo_sub"] for entry in entries] == [user for user in users for _ in ("call", "end")]
    assert {tuple(entry["details"][name] for name in ("host", "server", "cwd")) for entry in entries} == {
        (socket.gethostname(), "sh", str(vlog.cwd))
    }


def test_an_account_without_a_name(monkeypatch):
    uid = max(account.pw_uid for account in pwd.getpwall()) + 54321
    monkeypatch.setattr(os, "getuid", lambda: uid)
    assert login_name() == f"uid:{uid}"


def test_people_who_share_credentials_stay_apart(vlog):
    alice, bob = ({"X_User": name, "Authorization": "Bearer shared"} for name in ("alice", "bob"))
    with Http(vlog, "--user-header", "x-user", user="user:PLANTED@") as peers:
        peers.ask(initialize("hers"), **alice).answer(result(0))
        peers.ask(initialize("his"), **bob).answer(result(0))
        running = peers.ask(call(1, "runs"), **alice)
        peers.ask(notification("notifications/cancelled", requestId=1), **bob).answer(status=202)
        peers.ask(call(1, "runs"), **bob).answer(result(1))
        running.answer(result(1))
        peers.ask(call(1, "asks", _meta=MODERN), **alice).answer(result(1, resultType="input_required"))
        peers.ask(call(1, "asks", _meta=MODERN, inputResponses={}), **bob).answer(result(1))

        peers.ask(initialize("shared"), **alice).answer(result(0), Mcp_Session_Id="s")
        for who in (bob, {}):
            peers.ask(call(1, "in her session"), Mcp_Session_Id="s", **who).answer(result(1))
        peers.end()
    calls = [entry for entry in sent(vlog) if entry["kind"] == "tool_call"]
    assert [(e["tool_name"], e["outcome"], e["obo_sub"], e["agent_name"]) for e in calls] == [
        ("runs", "allowed", "bob", "his"),
        ("runs", "allowed", "alice", "hers"),
        ("asks", "allowed", "bob", "modern"),
        ("in her session", "allowed", "bob", "shared"),
        ("in her session", "allowed", None, "shared"),
        ("asks", "input_required", "alice", "modern"),
    ]
    assert calls[0]["details"] == {
        "host": socket.gethostname(),
        "server": f"http://{peers.upstream}/mcp",
        "user_from": {"header": "x-user", "verified": False},
    }


def test_without_a_session_a_cancellation_may_be_anothers(vlog):
    with Http(vlog, "--user", "team") as peers:
        running = peers.ask(call(1, "runs"))
        peers.ask(notification("notifications/cancelled", requestId=1)).answer(status=202)
        running.answer(result(1))
        peers.end()
    assert [(entry["outcome"], entry["obo_sub"]) for entry in sent(vlog)] == [("allowed", "team")]


def test_claims():
    def user(claim, payload):
        token = f"bearer e30.{urlsafe_b64encode(payload).decode().rstrip('=')}.c2ln"
        return UserSource(claim=claim).of(CIMultiDict(Authorization=token))

    claims = json.dumps({"sub": "é", "n": 7, "act": {"sub": "b"}, "https://a.example/id": "c", "list": ["d"]})
    names = ("sub", "n", "act.sub", "https://a.example/id", "list", "act", "missing")
    assert [user(name, claims.encode()) for name in names] == ["é", "7", "b", "c", None, None, None]
    assert [user("sub", payload) for payload in (b"\xff", b"{", b"[]", b"7", b"[" * 9000)] == [None] * 5
    assert UserSource(claim="sub").of(CIMultiDict(Authorization="Bearer opaque")) is None
    assert UserSource(header="U").of(CIMultiDict([("u", "forged"), ("U", "alice")])) == "forged, alice"


def test_options_that_do_not_fit(vlog):
    upstream = ("--upstream", "http://mcp.invalid/", "--listen", "no address")
    for options, cause in (
        (("--user-claim", "sub", "true"), "go with --upstream"),
        (("--user", "a", "--user-claim", "sub", *upstream), "only one of"),
        (("--user-header", "Authorization", *upstream), "would record a credential"),
        (("--user-header", "X-User: a", *upstream), "the name of a header"),
    ):
        assert cause in vlog("proxy", *options, status=2).err


@pytest.mark.parametrize(
    ("command", "server"),
    [
        ("/opt/bin/files SECRET", "files"),
        ("npx -y @scope/server@1.2 --key SECRET", "npx @scope/server@1.2"),
        ("npx --token SECRET server", "npx"),
        ("npx https://user:SECRET@example.com/server.tgz", "npx"),
        ("uvx --from git+https://SECRET@example.com/a server SECRET", "uvx server"),
        ("/usr/bin/python3.12 -u -m server postgres://a:SECRET@db", "python3.12 server"),
        (
            "docker run -i --rm -e KEY=SECRET --env=K=SECRET example.com/server:2 SECRET",
            "docker example.com/server:2",
        ),
        ("env KEY=SECRET server", "env"),
        ("node -e code SECRET", "node"),
        ("sh -c SECRET", "sh"),
    ],
)
def test_no_secret_of_a_command_line_names_the_server(command, server):
    assert server_of_command(shlex.split(command)) == server


def test_no_secret_of_a_url_does():
    assert server_of_url("https://a:SECRET@example.com:8/v1/s/9fQ2x/mcp?key=SECRET#SECRET") == (
        "https://example.com:8/v1/s/*/mcp"
    )
