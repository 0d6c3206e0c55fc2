"""The OTLP/HTTP routes."""

from collections.abc import Iterator
from functools import partial

from aiohttp import web

from vlog.entry.reading import check_value_count, decode_text, read_values
from vlog.entry.sending import batches, encode_entry
from vlog.server.bodies import queued_body
from vlog.server.calls import admit

routes = web.RouteTableDef()
_JSON, _PROTOBUF = "application/json", "application/x-protobuf"


def _read(signal: str, body: bytes, is_json: bool) -> tuple[Iterator[str], bytes]:
    """Batches are made one at a time, since each entry repeats its resource's attributes."""
    from vlog.ingest.otlp import read_export  # Most servers never need protobuf.

    if is_json:
        check_value_count(decode_text(body))
    entries, answer, _ = read_export(signal, body, is_json)
    return (b"\n".join(batch).decode() for batch in batches(map(encode_entry, entries))), answer


@routes.post("/v1/traces")
@routes.post("/v1/logs")
async def export(request: web.Request) -> web.Response:
    call = await admit(request, "append")
    if request.content_type not in (_JSON, _PROTOBUF):
        raise web.HTTPUnsupportedMediaType(text=f"the Content-Type must be {_PROTOBUF} or {_JSON}")
    async with queued_body(request, call) as body:
        signal = request.path.rpartition("/")[2]
        texts, answer = await call.hosted.parsers.run(_read, signal, body, request.content_type == _JSON)
        while text := await call.hosted.parsers.run(lambda: next(texts, "")):
            await call.submit(partial(read_values, text))
    return web.Response(body=answer, content_type=request.content_type)
