"""The append route."""

from aiohttp import web

from vlog.entry.reading import decode_text, read_values
from vlog.entry.receipt import Appended
from vlog.entry.schema import Draft, make_drafts
from vlog.errors import InputError
from vlog.log.appending import Submission
from vlog.log.log import Log
from vlog.server.bodies import queued_body
from vlog.server.calls import admit, json_answer

routes = web.RouteTableDef()
_INLINE_BYTES = 16 << 10  # Below this, handing over to a thread costs more than the parsing.


def _drafts(body: bytes, submitter: str) -> list[Draft]:
    if body.startswith(b"\x1f\x8b"):
        raise InputError("the request's body is compressed; send it with `Content-Encoding: gzip`")
    text = decode_text(body)
    if not text or text.isspace():
        raise InputError("the request's body is empty; send a JSON object, an array, or JSON Lines")
    return make_drafts(read_values(text), submitter)


def _receipt(log: Log, appended: Appended, with_proofs: bool) -> web.Response:
    checkpoint, placements = appended
    entries = [placement.to_json() for placement in placements]
    if with_proofs:
        proofs = log.prove_all([placement.seq for placement in placements], (), checkpoint)
        for entry, proof in zip(entries, proofs, strict=True):
            entry["proof"] = proof.decode()
    return json_answer({"checkpoint": checkpoint.encode().decode(), "entries": entries})


@routes.post("/v1/entries")
async def append(request: web.Request) -> web.Response:
    call = await admit(request, "append", ["proof"])
    with_proofs = call.choice("proof", "false", "true") == "true"
    async with queued_body(request, call.host) as body:
        if len(body) <= _INLINE_BYTES:
            drafts = _drafts(body, call.token_name)
        else:
            drafts = await call.host.parsers.run(_drafts, body, call.token_name)
        appended = await call.hosted.submit(Submission(drafts, call.token_digest))
        if with_proofs:
            return await call.host.receipts.run(_receipt, call.log, appended, True)
        return _receipt(call.log, appended, False)
