"""The routes that change a log's configuration. Each needs the scope `admin`."""

from aiohttp import web

from vlog.api.settings import parse_setting
from vlog.api.tokens import parse_scopes
from vlog.server.calls import admit, json_answer
from vlog.server.requests import Order, read_order

routes = web.RouteTableDef()


class _NewToken(Order):
    name: str
    scopes: list[str]


class _NewValue(Order):
    value: str


@routes.get("/v1/tokens")
async def list_tokens(request: web.Request) -> web.Response:
    call = await admit(request, "admin")
    return json_answer(
        {"tokens": [token._asdict() for token in await call.hosted.lookups.run(call.log.tokens)]}
    )


@routes.post("/v1/tokens")
async def create_token(request: web.Request) -> web.Response:
    call = await admit(request, "admin")
    order = await read_order(request, _NewToken)
    secret = await call.hosted.commits.run(call.log.create_token, order.name, order.scopes, call.token_digest)
    return json_answer({"name": order.name, "scopes": parse_scopes(order.scopes), "token": secret}, 201)


@routes.delete("/v1/tokens/{name}")
async def revoke_token(request: web.Request) -> web.Response:
    call = await admit(request, "admin")
    name = call.parameters["name"]
    seq = await call.hosted.commits.run(call.log.revoke_token, name, call.token_digest)
    return json_answer({"name": name, "seq": seq})


@routes.get("/v1/settings")
async def list_settings(request: web.Request) -> web.Response:
    call = await admit(request, "admin")
    return json_answer({"settings": await call.hosted.lookups.run(call.log.settings)})


@routes.put("/v1/settings/{name}")
async def set_setting(request: web.Request) -> web.Response:
    call = await admit(request, "admin")
    name = call.parameters["name"]
    value = parse_setting(name, (await read_order(request, _NewValue)).value)
    seq = await call.hosted.commits.run(call.log.set_setting, name, value, call.token_digest)
    return json_answer({"name": name, "value": value, "seq": seq})
