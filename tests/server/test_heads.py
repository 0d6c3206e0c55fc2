"""A request's head is bounded, and nothing else is counted as part of it."""

import json
import re
import time
from contextlib import closing

import pytest

from tests.support.processes import call

GET = b"GET /checkpoint HTTP/1.1\r\nHost: vlog\r\n"
BODY = json.dumps(call()).encode() + b" " * 400_000


def padding(kib):
    return b"".join(b"X-%d: " % number + b"x" * 4000 + b"\r\n" for number in range(kib // 4))


def post(token, *more):
    lines = ["POST /v1/entries HTTP/1.1", "Host: vlog", f"Authorization: Bearer {token}", *more]
    return "\r\n".join([*lines, f"Content-Length: {len(BODY)}", "", ""]).encode()


@pytest.fixture
def exchange(common):
    """Sends pieces on one connection, each to arrive by itself, and returns the answers' statuses and bodies."""
    with closing(common.connect()) as connection, connection.sock.makefile("rb") as stream:
        connection.sock.settimeout(10)

        def answer():
            head = b"".join(iter(lambda: stream.readline() or b"\r\n", b"\r\n"))
            return int(head.split()[1]), stream.read(int(re.search(rb"Content-Length: (\d+)", head)[1]))

        def send(*pieces, answers=1):
            for piece in pieces:
                connection.sock.sendall(piece)
                time.sleep(0.02)
            return [answer() for _ in range(answers)]

        yield send


@pytest.mark.parametrize("before", ["nothing", "blank lines", "a read", "an append", "a refused append"])
def test_an_unfinished_head_is_refused_past_96_kib(common, exchange, before):
    requests = {
        "a read": GET + b"\r\n",
        "an append": post(common.token) + BODY,
        "a refused append": post("wrong") + BODY,
    }
    if before in requests:
        exchange(requests[before])
    start = b"\r\n\r\n" * (before == "blank lines") + GET
    assert exchange(start, padding(92), padding(8)) == [(400, b"the request's head is larger than 96 KiB")]


def test_heads_on_one_connection_do_not_add_up(exchange):
    assert [exchange(GET, padding(92), b"\r\n")[0][0] for _ in range(2)] == [200, 200]


def test_a_body_is_no_part_of_a_head(common, exchange):
    append = post(common.token) + BODY
    assert exchange(append)[0][0] == 200
    assert [status for status, _ in exchange(GET + b"\r\n" + append * 3, answers=4)] == [200] * 4
    for head, status in [(post("wrong"), 401), (post(common.token, "Expect: much"), 417)]:
        assert exchange(head)[0][0] == status
        assert exchange(BODY, GET + b"\r\n")[0][0] == 200
