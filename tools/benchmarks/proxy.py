"""The time that `vlog proxy` adds to a call, while it ships to a server. As a program, this is the MCP server."""

import http.client
import json
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median

from aiohttp import web

from benchmarks.common import ROUNDS, VLOG, Row, fresh_server, listening, made_up_entries, vlog

Send = Callable[[bytes], bytes]
_CALLS = 500
_SERVER = (sys.executable, "-m", "benchmarks.proxy")
_RESULT = {"content": [{"type": "text", "text": "word " * 80}]}


def _answer(request: bytes) -> bytes:
    return json.dumps({"jsonrpc": "2.0", "id": json.loads(request)["id"], "result": _RESULT}).encode() + b"\n"


def _serve_http() -> None:
    async def handle(request: web.Request) -> web.Response:
        return web.Response(body=_answer(await request.read()), content_type="application/json")

    app = web.Application()
    app.router.add_post("/", handle)
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"Listening on http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    web.run_app(app, sock=listener, access_log=None, print=None)


@contextmanager
def _over_stdio(*command: str | Path) -> Iterator[Send]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def send(request: bytes) -> bytes:
            process.stdin.write(request)
            process.stdin.flush()
            return process.stdout.readline()

        yield send


@contextmanager
def _over_http(url: str) -> Iterator[Send]:
    with closing(http.client.HTTPConnection(url.removeprefix("http://"))) as connection:

        def send(request: bytes) -> bytes:
            connection.request("POST", "/", request, {"Content-Type": "application/json"})
            return connection.getresponse().read()

        yield send


def _median_ms(send: Send) -> float:
    times = []
    for number, entry in enumerate(made_up_entries(_CALLS)):
        params = {"name": entry["tool_name"], "arguments": json.loads(entry["tool_args"])}
        request = (
            json.dumps({"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}).encode()
            + b"\n"
        )
        started = time.perf_counter()
        answer = send(request)
        times.append(time.perf_counter() - started)
        if answer != _answer(request):
            sys.exit("a call got the wrong answer")
    return median(times) * 1000


def _compare(transport: str, direct: Send, proxied: Send) -> Row:
    rounds = [(_median_ms(direct), _median_ms(proxied)) for _ in range(ROUNDS)]
    alone, through = map(median, zip(*rounds, strict=True))
    return f"MCP proxy, {transport}: added to a call", f"{through - alone:.2f} ms", f"direct {alone:.2f} ms"


def run(folder: Path) -> Iterator[Row]:
    with fresh_server(folder / "log") as (url, token):
        options = ("--url", url, "--token", token, "--spool", folder / "spool")
        proxy = (*VLOG, "proxy", *options)
        with _over_stdio(*_SERVER) as direct, _over_stdio(*proxy, "--", *_SERVER) as proxied:
            yield _compare("stdio", direct, proxied)
        with (
            listening(*_SERVER, "http") as upstream,
            listening(*proxy, "--upstream", upstream, "--listen", "127.0.0.1:0") as address,
            _over_http(upstream) as direct,
            _over_http(address) as proxied,
        ):
            yield _compare("HTTP", direct, proxied)
        vlog("spool", "ship", *options)
    entries = vlog("audit", "--json", "--limit", "0", "--dir", folder / "log").splitlines()
    if sum(json.loads(line)["outcome"] == "allowed" for line in entries) != 2 * ROUNDS * _CALLS:
        sys.exit("not every call has exactly one entry")


if __name__ == "__main__":
    if sys.argv[1:] == ["http"]:
        _serve_http()
    else:
        for line in sys.stdin.buffer:
            sys.stdout.buffer.write(_answer(line))
            sys.stdout.buffer.flush()
