"""The routes that change a log's configuration. Each needs the scope `admin`."""

from aiohttp import web

from vlog.api import wire
from vlog.api.bodies import SettingBody, TokenBody
from vlog.api.settings import parse_setting
from vlog.api.tokens import parse_scopes
from vlog.server.calls import admit, answer, json_answer
from vlog.server.requests import read_body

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
