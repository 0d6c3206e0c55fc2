"""Reading bodies: the small ones of orders, and those of appends, within a bound on the memory that all hold."""

import json
import zlib
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import TypeVar

from aiohttp import web
from pydantic import ValidationError

from vlog.api.bodies import RequestBody
from vlog.entry.limits import MAX_BATCH, MAX_BODY_BYTES
from vlog.errors import BusyError, InputError, LimitError
from vlog.server.calls import Call
from vlog.system.listener import body_chunks

MAX_QUEUED_BYTES = 96 << 20
_MAX_QUEUED_BY_ALL = 128 << 20  # So one log that is full leaves room for the others.
_REQUEST_OVERHEAD_BYTES = 16 << 10
_LIMIT_NAME = "32 MiB"
_GZIP = 16 + zlib.MAX_WBITS
_NOT_GZIP = "the request's body is not valid gzip"
_SLICE_BYTES = 16 << 10  # zlib copies all that follows a member.


def _gunzip(data: bytes) -> bytes:
    """Not by the gzip module, which takes seconds over a body of empty members, padding or one long name."""
    pieces: list[bytes] = []
    room, members, member = MAX_BODY_BYTES, 1, zlib.decompressobj(_GZIP)
    for start in range(0, len(data), _SLICE_BYTES):
        rest = data[start : start + _SLICE_BYTES]
        while rest:
            if member.eof:
                members, member = members + 1, zlib.decompressobj(_GZIP)
            if members > MAX_BATCH:
                raise LimitError(f"the request's body has more than {MAX_BATCH:,} gzip members")
            try:
                pieces.append(member.decompress(rest, room + 1))
            except zlib.error:
                raise InputError(_NOT_GZIP) from None
            if (room := room - len(pieces[-1])) < 0:
                pieces.clear()  # The error's traceback would keep them.
                raise LimitError(f"the request's body is larger than {_LIMIT_NAME} after decompression")
            rest = member.unused_data
    if not member.eof:
        raise InputError(_NOT_GZIP)
    return b"".join(pieces)


@contextmanager
def queued(call: Call) -> Iterator[Callable[[int], None]]:
    """Yields a function that counts bytes against the queue until the block ends, or raises if it is full."""
    host, hosted, held = call.host, call.hosted, 0

    def hold(size: int) -> None:
        nonlocal held
        if host.queued_bytes + size > _MAX_QUEUED_BY_ALL or hosted.queued_bytes + size > MAX_QUEUED_BYTES:
            raise BusyError("the queue of appends is full; nothing of this request was stored")
        host.queued_bytes += size
        hosted.queued_bytes += size
        held += size

    try:
        yield hold
    finally:
        host.queued_bytes -= held
        hosted.queued_bytes -= held


@asynccontextmanager
async def queued_body(call: Call) -> AsyncIterator[bytes]:
    """The body, decompressed. It counts against the queue until the block ends."""
    encoding = call.request.headers.get("Content-Encoding", "identity").strip().lower()
    if encoding not in ("identity", "gzip"):
        raise web.HTTPUnsupportedMediaType(text="the only Content-Encoding taken is gzip")
    with queued(call) as hold:
        hold(_REQUEST_OVERHEAD_BYTES)
        chunks = []
        async for chunk in body_chunks(call.request, MAX_BODY_BYTES, _LIMIT_NAME):
            hold(len(chunk))
            chunks.append(chunk)
        body = b"".join(chunks)
        chunks.clear()
        if encoding == "gzip":
            body = await call.hosted.parsers.run(_gunzip, body)
            hold(len(body))
        yield body


Shape = TypeVar("Shape", bound=RequestBody)


def _refuse_repeats(members: list[tuple[str, object]]) -> None:
    for name, times in Counter(name for name, _ in members).items():
        if times > 1:
            raise InputError(f"the member {name} is given more than once")


async def read_body(request: web.Request, shape: type[Shape]) -> Shape:
    body = b"".join([chunk async for chunk in body_chunks(request, 64 << 10, "64 KiB")])
    try:
        parsed = shape.model_validate_json(body)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{'.'.join(map(str, first['loc']))[:60] or 'the body'}: {first['msg']}") from None
    json.loads(body, object_pairs_hook=_refuse_repeats, parse_int=str)  # pydantic keeps the last, in silence.
    return parsed
