"""A server that keeps a connection alive byte by byte holds no caller past its timeout."""

import socket
import threading
from contextlib import closing, contextmanager, suppress

import pytest

from vlog import UnavailableError
from vlog.net.endpoint import Endpoint

OK = b"HTTP/1.1 200 OK\r\n"
CALLS = {
    "fetch": lambda endpoint: endpoint.fetch("GET", "checkpoint", 1 << 20),
    "stream": lambda endpoint: list(endpoint.stream("v1/export", {})),
    "notify": lambda endpoint: endpoint.notify(b"{}"),
}
DRIPS = {
    "headers": (OK + b"X: ", b"x"),
    "interim answers": (b"", b"HTTP/1.1 102 Processing\r\n\r\n"),
    "body": (OK + b"Content-Length: 1000000\r\n\r\n", b"x"),
    "chunk header": (OK + b"Transfer-Encoding: chunked\r\n\r\n1;", b"x"),
}


@contextmanager
def endpoint_of(handle):
    """`handle(connection, pause)` must still be at work when the caller gives up."""
    over, outlasted = threading.Event(), []

    def serve():
        with listener.accept()[0] as connection, suppress(OSError):
            handle(connection, lambda: not over.wait(0.01))
            outlasted.append(not over.is_set())

    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := threading.Thread(target=serve, daemon=True)).start()
        with closing(Endpoint(f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=0.3)) as endpoint:
            yield endpoint
        over.set()
        thread.join()
    assert not any(outlasted)


def drip(connection, pause, start, piece):
    connection.recv(1 << 16)
    connection.sendall(start)
    for _ in range(1000):
        if pause():
            connection.sendall(piece)


@pytest.mark.parametrize(
    ("call", "part"), [*(("fetch", part) for part in DRIPS), ("stream", "body"), ("notify", "headers")]
)
def test_an_answer_that_drips(call, part):
    with endpoint_of(lambda *given: drip(*given, *DRIPS[part])) as endpoint, pytest.raises(UnavailableError):
        CALLS[call](endpoint)


def test_a_request_that_is_read_slowly():
    def sip(connection, pause):
        for _ in range(500):
            if pause():
                connection.recv(1 << 17)

    with endpoint_of(sip) as endpoint, pytest.raises(UnavailableError, match="timed out"):
        endpoint.fetch("POST", "v1/entries", 100, body=bytes(96 << 20))
