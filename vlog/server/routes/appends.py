"""The append route."""

from collections.abc import Iterator

import orjson
from aiohttp import web

from vlog.api.receipt import Appended
from vlog.api.wire import APPENDED
from vlog.errors import InputError
from vlog.log.log import Log
from vlog.server.bodies import queued_body
from vlog.server.calls import Call, Routes
from vlog.text.reading import check_value_count, decode_text, read_values

routes = Routes()


def _values(body: bytes) -> Iterator[object]:
    if body.startswith(b"\x1f\x8b"):
        raise InputError("the request's body is compressed; send it with `Content-Encoding: gzip`")
    text = decode_text(body)
    if not text or text.isspace():
        raise InputError("the request's body is empty; send a JSON object, an array, or JSON Lines")
    check_value_count(text)
    return read_values(text)


def _receipt(log: Log, appended: Appended, with_proofs: bool) -> web.Response:
    checkpoint, placements = appended
    if with_proofs:
        proofs = log.prove_all([(placed.seq, placed.hidden_parts()) for placed in placements], checkpoint)
        placements = [placed._replace(proof=proof) for placed, proof in zip(placements, proofs, strict=True)]
    body = orjson.dumps(APPENDED.encode(Appended(checkpoint, placements)))
    return web.Response(body=body, content_type="application/json")


@routes.add("POST /v1/entries", "append", ["proof", "despite_marks"])
async def append(call: Call) -> web.Response:
    with_proofs = call.flag("proof")
    despite_marks = call.flag("despite_marks")
    async with queued_body(call) as body:
        appended = await call.submit(lambda: _values(body), len(body), despite_marks)
        if with_proofs:
            return await call.hosted.receipts.run(_receipt, call.log, appended, True)
        return _receipt(call.log, appended, False)
