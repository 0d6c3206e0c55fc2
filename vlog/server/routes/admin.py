"""The routes of the scope `admin`. Those that erase or hold take names only in their bodies."""

from aiohttp import web

from vlog.api import wire
from vlog.api.bodies import ErasureBody, ExpiryBody, HoldBody, SettingBody, TokenBody
from vlog.api.settings import parse_setting
from vlog.api.tokens import parse_scopes
from vlog.server.bodies import read_body
from vlog.server.calls import admit, answer, json_answer

routes = web.RouteTableDef()


@routes.get("/v1/tokens")
async def list_tokens(request: web.Request) -> web.Response:
    call = await admit(request, "admin")
    return await answer(call.hosted.lookups, wire.TOKENS, call.log.tokens)


@routes.post("/v1/tokens")
async def create_token(request: web.Request) -> web.Response:
    call = await admit(request, "admin")
    body = await read_body(request, TokenBody)
    secret = await call.hosted.commits.run(call.log.create_token, body.name, body.scopes, call.token_digest)
    return json_answer(
        {"name": body.name, "scopes": parse_scopes(body.scopes), **wire.SECRET.encode(secret)}, 201
    )


@routes.delete("/v1/tokens/{name}")
async def revoke_token(request: web.Request) -> web.Response:
    call = await admit(request, "admin")
    name = call.parameters["name"]
    seq = await call.hosted.commits.run(call.log.revoke_token, name, call.token_digest)
    return json_answer({"name": name, **wire.SEQ.encode(seq)})


@routes.get("/v1/settings")
async def list_settings(request: web.Request) -> web.Response:
    call = await admit(request, "admin")
    return await answer(call.hosted.lookups, wire.SETTINGS, call.log.settings)


@routes.put("/v1/settings/{name}")
async def set_setting(request: web.Request) -> web.Response:
    call = await admit(request, "admin")
    name = call.parameters["name"]
    value = parse_setting(name, (await read_body(request, SettingBody)).value)
    seq = await call.hosted.commits.run(call.log.set_setting, name, value, call.token_digest)
    return json_answer({"name": name, "value": value, **wire.SEQ.encode(seq)})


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
