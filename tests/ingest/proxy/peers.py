"""Both ends of a real proxy, in the test's own hands, so that it decides every byte and its order."""

import http.client
import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, chdir
from pathlib import Path

# A server that hands its input and output to the test, and exits with the status that it is sent.
_PUPPET = """
import os, socket, sys
test = socket.socket(socket.AF_UNIX)
test.connect("puppet")
print("the server's own words", os.environ.get("VLOG_TOKEN"), file=sys.stderr, flush=True)
socket.send_fds(test, [b"%d" % os.getpid()], [0, 1])
os.close(0), os.close(1)
os._exit(int(test.recv(9) or 0))
"""
PUPPET = (sys.executable, "-SIc", _PUPPET)
VLOG = (sys.executable, "-m", "vlog")
TRACE = "0af7651916cd43dd8448eb211c80319c"
TRACEPARENT = f"00-{TRACE}-b7ad6b7169203331-01"
MODERN = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientInfo": {"name": "modern"},
    "io.modelcontextprotocol/clientCapabilities": {},
}


def request(number, method, **params):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


def notification(method, **params):
    return {"jsonrpc": "2.0", "method": method, "params": params}


def call(number, name, **params):
    return request(number, "tools/call", name=name, **params)


def initialize(name="editor"):
    return request(0, "initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo={"name": name})


def result(number, **members):
    return {"jsonrpc": "2.0", "id": number, "result": members}


def failure(number):
    return {"jsonrpc": "2.0", "id": number, "error": {"code": -32602, "message": "no"}}


def encoded(message):
    return message if isinstance(message, bytes) else json.dumps(message).encode() + b"\n"


def outcomes(entries, kind="tool_call"):
    return [(entry["tool_name"], entry["outcome"]) for entry in entries if entry["kind"] == kind]


def named(entries, name):
    [entry] = [entry for entry in entries if entry["tool_name"] == name]
    return entry


def recorded(vlog):
    return sorted(vlog.entries(), key=lambda entry: entry["seq"])


def environment(vlog, **more):
    checkout = str(Path(__file__).parents[3])
    return {**os.environ, "VLOG_DIR": str(vlog.directory), "PYTHONPATH": checkout, **more}


class Stdio(ExitStack):
    def __init__(self, vlog, *options, wrapper=(), **variables):
        super().__init__()
        self._errors = vlog.cwd / "stderr"
        address = vlog.cwd / "puppet"
        address.unlink(missing_ok=True)
        with socket.socket(socket.AF_UNIX) as listener, self._errors.open("wb") as errors:
            with chdir(vlog.cwd):  # A socket's path must be short.
                listener.bind(address.name)
            listener.listen()
            listener.settimeout(30)
            self.process = subprocess.Popen(
                [*VLOG, "proxy", *map(str, options), "--", *wrapper, *PUPPET],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                cwd=vlog.cwd,
                env=environment(vlog, **variables),
            )
            self.enter_context(self.process)
            self.callback(self.process.kill)
            self._control = self.enter_context(listener.accept()[0])
        pid, (heard, said), *_ = socket.recv_fds(self._control, 20, 2)
        self.server_pid = int(pid)
        self.server_input = self.enter_context(os.fdopen(heard, "rb"))
        self.server_output = self.enter_context(os.fdopen(said, "wb"))

    @property
    def err(self):
        return self._errors.read_text()

    def _passes(self, messages, source, sink):
        for data in map(encoded, messages):
            with ThreadPoolExecutor(1) as pool:
                pool.submit(lambda data=data: (source.write(data), source.flush()))
                assert sink.readline() == data, self.err

    def client(self, *messages):
        """Each must reach the server unchanged before the next is sent."""
        self._passes(messages, self.process.stdin, self.server_input)

    def server(self, *messages):
        self._passes(messages, self.server_output, self.process.stdout)

    def exit(self, status=0):
        """The server exits. Returns the proxy's status."""
        self._control.send(b"%d" % status)
        return self.wait()

    def wait(self):
        self.server_output.close()
        status = self.process.wait(30)
        assert "Traceback" not in self.err, self.err
        return status

    def end(self):
        """The client leaves, and then the server, which has heard nothing more."""
        self.process.stdin.close()
        assert self.server_input.read() == b""
        assert self.exit() == 0


class Exchange:
    """One HTTP request that has reached the server."""

    def __init__(self, client, server):
        self.client, self.server = client, server
        with server.makefile("rb") as stream:
            self.line = stream.readline().decode().strip()
            self.headers = http.client.parse_headers(stream)
            self.body = stream.read(int(self.headers.get("Content-Length", 0)))

    def _head(self, status=200, **headers):
        lines = [f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items()]
        return f"HTTP/1.1 {status} X\r\nConnection: close\r\n{''.join(lines)}\r\n".encode()

    def reply(self, message):
        data = encoded(message)
        self.server.sendall(self._head(Content_Type="application/json", Content_Length=len(data)) + data)

    def answer(self, message=b"", status=200, **headers):
        data = encoded(message)
        head = self._head(status, Content_Type="application/json", Content_Length=len(data), **headers)
        with ThreadPoolExecutor(1) as pool:
            pool.submit(self.server.sendall, head + data)
            self.response = self.client.getresponse()
            assert (self.response.status, self.response.read()) == (status, data)
        return self

    def stream(self, *pieces, **headers):
        self.server.sendall(
            self._head(Content_Type="text/event-stream", Transfer_Encoding="chunked", **headers)
        )
        self.response = self.client.getresponse()
        return self.send(*pieces)

    def send(self, *pieces):
        """Each piece must reach the client before the next is sent. A message goes as an event."""
        for piece in pieces:
            data = piece if isinstance(piece, bytes) else b"data: " + encoded(piece) + b"\n"
            with ThreadPoolExecutor(1) as pool:
                pool.submit(self.server.sendall, b"%x\r\n%b\r\n" % (len(data), data))
                assert self.response.read(len(data)) == data
        return self

    def end(self):
        self.server.sendall(b"0\r\n\r\n")
        assert self.response.read() == b""


class Http(ExitStack):
    def __init__(self, vlog, *options, user=""):
        super().__init__()
        self.listener = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.listener.settimeout(30)
        self.upstream = f"127.0.0.1:{self.listener.getsockname()[1]}"
        url = f"http://{user}{self.upstream}/mcp"
        self.process = vlog.start("proxy", "--upstream", url, "--listen", "127.0.0.1:0", *options).listening()

    def send(self, message=b"", method="POST", path="/", **headers):
        client = http.client.HTTPConnection(self.process.url.removeprefix("http://"), timeout=30)
        self.callback(client.close)
        client.request(
            method, path, encoded(message), {name.replace("_", "-"): value for name, value in headers.items()}
        )
        return client

    def ask(self, message=b"", **options):
        client = self.send(message, **options)
        server = self.enter_context(self.listener.accept()[0])
        server.settimeout(30)
        exchange = Exchange(client, server)
        assert exchange.body == encoded(message)
        return exchange

    def end(self):
        assert self.process.stop() == 0
        assert "Traceback" not in self.process.err, self.process.err
