"""The routes that need no token. They show only what a checkpoint covers, and no content."""

from aiohttp import web

from vlog.api import wire
from vlog.errors import InputError, NotFoundError
from vlog.server.calls import admit, json_answer, text_answer
from vlog.tlog.tiles import IMMUTABLE, parse_tile_path

routes = web.RouteTableDef()


@routes.get("/checkpoint")
async def get_checkpoint(request: web.Request) -> web.Response:
    call = await admit(request, None, request.query)  # Clients add parameters to get past caches.
    return text_answer((await call.hosted.lookups.run(call.log.checkpoint)).encode())


@routes.get("/checkpoint/witnessed")
async def get_witnessed_checkpoint(request: web.Request) -> web.Response:
    call = await admit(request, None, request.query)
    return text_answer((await call.hosted.lookups.run(call.log.witnessed_checkpoint)).encode())


@routes.get("/tile/{path:.+}")
async def get_tile(request: web.Request) -> web.Response:
    call = await admit(request, None, request.query)
    try:
        tile = parse_tile_path(f"tile/{request.match_info['path']}")
    except InputError as error:
        raise NotFoundError(str(error)) from None
    response = web.Response(
        body=await call.hosted.lookups.run(call.log.tile, tile),
        content_type="application/octet-stream",
        headers={"Cache-Control": IMMUTABLE, "Vary": "Accept-Encoding"},
    )
    if tile.level is None and "gzip" in request.headers.get("Accept-Encoding", ""):
        response.enable_compression(web.ContentCoding.gzip)
    return response


@routes.get("/v1/proof/inclusion")
async def prove_inclusion(request: web.Request) -> web.Response:
    call = await admit(request, None, ["seq", "size"])
    seq = call.required_integer("seq")
    proof = await call.hosted.lookups.run(call.log.inclusion_proof, seq, call.integer("size"))
    return json_answer({"seq": seq, **wire.INCLUSION.encode(proof)})


@routes.get("/v1/proof/consistency")
async def prove_consistency(request: web.Request) -> web.Response:
    call = await admit(request, None, ["from", "to"])
    old = call.required_integer("from")
    proof = await call.hosted.lookups.run(call.log.consistency_proof, old, call.integer("to"))
    return json_answer({"from": old, **wire.CONSISTENCY.encode(proof)})


@routes.get("/v1/key")
async def get_key(request: web.Request) -> web.Response:
    call = await admit(request, None)
    key, history = await call.hosted.lookups.run(lambda: (call.log.key(), call.log.key_history()))
    return json_answer(wire.KEY.encode(key) | wire.KEYS.encode(history))


@routes.get("/healthz")
async def get_health(request: web.Request) -> web.Response:
    call = await admit(request, None)
    await call.hosted.check_health()
    checkpoint = await call.hosted.lookups.run(call.log.checkpoint)
    return json_answer({"status": "ok", "size": checkpoint.size})
