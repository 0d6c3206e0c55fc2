"""The routes that erase, expire and hold. Each needs the scope `admin`, and takes names only in its body."""

from aiohttp import web

from vlog.api import wire
from vlog.api.bodies import ErasureBody, ExpiryBody, HoldBody
from vlog.server.calls import admit, answer, json_answer
from vlog.server.requests import read_body

routes = web.RouteTableDef()


@routes.post("/v1/erase")
async def erase(request: web.Request) -> web.Response:
    call = await admit(request, "admin")
    body = await read_body(request, ErasureBody)
    order = (body.selector(), body.parts, body.reason, body.dry_run, call.token_digest)
    return await answer(call.hosted.removals, wire.REMOVED, call.log.erase, *order)


@routes.post("/v1/expire")
async def expire(request: web.Request) -> web.Response:
    call = await admit(request, "admin")
    body = await read_body(request, ExpiryBody)
    order = (body.older_than, body.through_seq, body.reason, body.dry_run, call.token_digest)
    return await answer(call.hosted.removals, wire.REMOVED, lambda: call.log.expire(*order))


@routes.get("/v1/holds")
async def list_holds(request: web.Request) -> web.Response:
    call = await admit(request, "admin")
    return await answer(call.hosted.lookups, wire.HOLDS, call.log.holds)


@routes.post("/v1/holds")
async def add_hold(request: web.Request) -> web.Response:
    call = await admit(request, "admin")
    body = await read_body(request, HoldBody)
    hold = await call.hosted.commits.run(call.log.add_hold, body.selector(), body.reason, call.token_digest)
    return json_answer(wire.ID.encode(hold), 201)


@routes.delete("/v1/holds/{id}")
async def release_hold(request: web.Request) -> web.Response:
    call = await admit(request, "admin")
    hold = call.required_integer("id")
    seq = await call.hosted.commits.run(call.log.release_hold, hold, call.token_digest)
    return json_answer(wire.ID.encode(hold) | wire.SEQ.encode(seq))
