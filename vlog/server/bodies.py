"""Reading the bodies of appends, within a bound on the memory that all of them hold together."""

import gzip
import io
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from vlog.entry.limits import MAX_BODY_BYTES
from vlog.errors import BusyError, InputError, LimitError
from vlog.server.calls import Call
from vlog.serving import body_chunks

MAX_QUEUED_BYTES = 96 << 20
_MAX_QUEUED_BY_ALL = 128 << 20  # So one log that is full leaves room for the others.
_REQUEST_OVERHEAD_BYTES = 16 << 10
_LIMIT_NAME = "32 MiB"


def _gunzip(data: bytes) -> bytes:
    try:
        whole = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BODY_BYTES + 1)
    except (OSError, EOFError, zlib.error):
        raise InputError("the request's body is not valid gzip") from None
    if len(whole) > MAX_BODY_BYTES:
        raise LimitError(f"the request's body is larger than {_LIMIT_NAME} after decompression")
    return whole


@asynccontextmanager
async def queued_body(request: web.Request, call: Call) -> AsyncIterator[bytes]:
    """The body, decompressed. It counts against the queue until the block ends."""
    encoding = request.headers.get("Content-Encoding", "identity").strip().lower()
    if encoding not in ("identity", "gzip"):
        raise web.HTTPUnsupportedMediaType(text="the only Content-Encoding taken is gzip")
    host, hosted, held = call.host, call.hosted, 0

    def hold(size: int) -> None:
        nonlocal held
        if host.queued_bytes + size > _MAX_QUEUED_BY_ALL or hosted.queued_bytes + size > MAX_QUEUED_BYTES:
            raise BusyError("the queue of appends is full; nothing of this request was stored")
        host.queued_bytes += size
        hosted.queued_bytes += size
        held += size

    try:
        hold(_REQUEST_OVERHEAD_BYTES)
        chunks = []
        async for chunk in body_chunks(request, MAX_BODY_BYTES, _LIMIT_NAME):
            hold(len(chunk))
            chunks.append(chunk)
        body = b"".join(chunks)
        chunks.clear()
        if encoding == "gzip":
            body = await hosted.parsers.run(_gunzip, body)
            hold(len(body))
        yield body
    finally:
        host.queued_bytes -= held
        hosted.queued_bytes -= held
