"""The official SDKs on both ends, set up with the manual's own snippets."""

import json
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.ingest.proxy.peers import VLOG, environment, named, outcomes, recorded
from tests.support.programs import require

pytestmark = pytest.mark.heavy

HERE = Path(__file__).parent
MANUAL = (HERE.parents[2] / "specs/manual/proxy.md").read_text()
STDIO, HTTP = (
    json.loads(text)["mcpServers"]["files"] for text in re.findall(r"```json\n(.*?)```", MANUAL, re.S)
)
TOKEN, SERVE = (shlex.split(text)[1:] for text in re.findall(r"```sh\n(.*?)```", MANUAL, re.S))
NEW, OLD = sys.executable, Path(sys.prefix).with_name(".venv-mcp1") / "bin/python"


class Setup(ExitStack):
    def __init__(self, vlog):
        super().__init__()
        self.vlog = vlog
        self.log = {"VLOG_URL": vlog.serve().url, "VLOG_TOKEN": vlog(*TOKEN).out.strip()}
        self.proxies = []

    def stdio(self, python):
        assert STDIO["command"] == "vlog" and STDIO["env"].keys() == self.log.keys()
        options = STDIO["args"][: STDIO["args"].index("--") + 1]
        arguments = [*VLOG[1:], *options, str(python), str(HERE / "sdk_server.py")]
        return {"command": VLOG[0], "args": arguments, "env": environment(self.vlog, **self.log)}

    def http(self, python):
        server = self.enter_context(
            subprocess.Popen([python, HERE / "sdk_server.py", "http"], stdout=subprocess.PIPE)
        )
        self.callback(server.kill)
        ports = {":8000": f":{int(server.stdout.readline())}", ":6963": ":0"}
        arguments = [re.sub(r":\d+", lambda port: ports[port[0]], argument) for argument in SERVE]
        self.proxies.append(self.vlog.start(*arguments, env=self.log).listening())
        return {"url": HTTP["url"].replace("http://127.0.0.1:6963", self.proxies[-1].url)}

    def run(self, python, **servers):
        arguments = [json.dumps({"name": name, **server}) for name, server in servers.items()]
        done = subprocess.run(
            [python, HERE / "sdk_client.py", *arguments], capture_output=True, text=True, timeout=120
        )
        assert done.stdout == "0 2 4 6 8 Hello you\n" * len(servers), done.stderr

    def check(self, **versions):
        assert [proxy.stop() for proxy in self.proxies] == [0] * len(self.proxies)
        self.vlog("spool", "ship", env=self.log)
        everything = recorded(self.vlog)
        assert len(outcomes(everything)) == 7 * len(versions)
        for name, version in versions.items():
            entries = [entry for entry in everything if entry["agent_name"] == name]
            assert outcomes(entries) == [
                *[("double", "allowed")] * 5,
                ("greet", "allowed"),
                ("fail", "error"),
            ]
            assert {
                json.loads(entry["tool_args"])["n"]: json.loads(entry["tool_result"])["content"][0]["text"]
                for entry in entries
                if entry["tool_name"] == "double"
            } == {n: str(2 * n) for n in range(5)}
            modern = version == "2026-07-28"
            assert named(entries, "greet")["details"].get("rounds") == (2 if modern else None)
            handshake = named([entry for entry in entries if entry["outcome"] == "success"], "mcp.handshake")[
                "details"
            ]
            assert (handshake["version"], handshake["tools"]) == (version, ["greet", "double", "fail"])
            assert "tools" in handshake["capabilities"] and handshake["response"]["server"]["name"] == "sdk"
            if not (modern and "http" in name):
                assert named(entries, "mcp.session_closed")["outcome"] == "success"


def test_2x_on_both_ends(vlog):
    with Setup(vlog) as setup:
        http = setup.http(NEW)
        setup.run(NEW, stdio=setup.stdio(NEW), http=http, legacy_http={**http, "mode": "legacy"})
        setup.check(stdio="2026-07-28", http="2026-07-28", legacy_http="2025-11-25")


@pytest.mark.heavy
def test_1x_on_both_ends_and_behind_a_2x_client(vlog):
    require(OLD.exists(), "the 1.x MCP SDK (.ci/install/mcp1)")
    with Setup(vlog) as setup:
        stdio, http = setup.stdio(OLD), setup.http(OLD)
        setup.run(OLD, stdio=stdio, http=http)
        setup.run(NEW, probing_stdio=stdio, probing_http=http)
        setup.check(**dict.fromkeys(("stdio", "http", "probing_stdio", "probing_http"), "2025-11-25"))
    failed = vlog.entries("--tool", "mcp.handshake", "--outcome", "error")
    assert [entry["agent_name"] for entry in failed] == ["probing_http"]
