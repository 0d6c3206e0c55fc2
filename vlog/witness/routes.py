"""The witness's HTTP interface, as C2SP tlog-witness defines it."""

import asyncio

from aiohttp import web
from aiohttp.typedefs import Handler

from vlog.errors import NotFoundError, VlogError
from vlog.system.listener import ANSWER_ERRORS, read_bytes
from vlog.tlog.note import MAX_NOTE_BYTES
from vlog.tlog.witnessing import SIZE_CONTENT_TYPE, parse_add_checkpoint
from vlog.witness.witness import Witness

_WITNESS = web.AppKey("witness", Witness)


async def _answer_errors(handler: Handler, request: web.Request) -> web.StreamResponse:
    try:
        response = await handler(request)
    except VlogError as error:
        text = "the witness cannot answer now" if error.http_status == 503 else str(error)  # It names paths.
        response = web.Response(status=error.http_status, text=f"{text}\n")
    response.headers.update({"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"})
    return response


async def _add_checkpoint(request: web.Request) -> web.Response:
    body = await read_bytes(request, MAX_NOTE_BYTES, "1 MiB")
    answer = await asyncio.to_thread(request.app[_WITNESS].add_checkpoint, parse_add_checkpoint(body))
    if isinstance(answer, int):
        return web.Response(status=409, body=b"%d\n" % answer, content_type=SIZE_CONTENT_TYPE)
    return web.Response(text=answer.line())


async def _get_checkpoint(request: web.Request) -> web.Response:
    note = await asyncio.to_thread(request.app[_WITNESS].cosigned, request.match_info["origin_hash"])
    if note is None:
        raise NotFoundError("this witness has cosigned no head of that log")
    return web.Response(text=note.decode(), headers={"Access-Control-Allow-Origin": "*"})


def make_app(witness: Witness) -> web.Application:
    app = web.Application()
    app[ANSWER_ERRORS] = _answer_errors
    app[_WITNESS] = witness
    app.router.add_post("/add-checkpoint", _add_checkpoint)
    app.router.add_get("/{origin_hash:[0-9a-f]{64}}/checkpoint", _get_checkpoint)
    return app
