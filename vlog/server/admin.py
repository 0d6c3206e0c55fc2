"""The routes that change a log's configuration. Each needs the scope `admin`."""

from typing import TypeVar

from aiohttp import web
from pydantic import BaseModel, ConfigDict, ValidationError

from vlog.entry.settings import parse_setting
from vlog.entry.tokens import parse_scopes
from vlog.errors import InputError
from vlog.server.calls import admit, json_answer
from vlog.serving import body_chunks

routes = web.RouteTableDef()


class _Order(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


class _NewToken(_Order):
    name: str
    scopes: list[str]


class _NewValue(_Order):
    value: str


Order = TypeVar("Order", bound=_Order)


async def _read_order(request: web.Request, shape: type[Order]) -> Order:
    body = b"".join([chunk async for chunk in body_chunks(request, 64 << 10, "64 KiB")])
    try:
        return shape.model_validate_json(body)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{'.'.join(map(str, first['loc']))[:60] or 'the body'}: {first['msg']}") from None


@routes.get("/v1/tokens")
async def list_tokens(request: web.Request) -> web.Response:
    call = await admit(request, "admin")
    return json_answer(
        {"tokens": [token._asdict() for token in await call.host.lookups.run(call.log.tokens)]}
    )


@routes.post("/v1/tokens")
async def create_token(request: web.Request) -> web.Response:
    call = await admit(request, "admin")
    order = await _read_order(request, _NewToken)
    secret = await call.host.commits.run(call.log.create_token, order.name, order.scopes, call.token_digest)
    return json_answer({"name": order.name, "scopes": parse_scopes(order.scopes), "token": secret}, 201)


@routes.delete("/v1/tokens/{name}")
async def revoke_token(request: web.Request) -> web.Response:
    call = await admit(request, "admin")
    name = call.parameters["name"]
    seq = await call.host.commits.run(call.log.revoke_token, name, call.token_digest)
    return json_answer({"name": name, "seq": seq})


@routes.get("/v1/settings")
async def list_settings(request: web.Request) -> web.Response:
    call = await admit(request, "admin")
    return json_answer({"settings": await call.host.lookups.run(call.log.settings)})


@routes.put("/v1/settings/{name}")
async def set_setting(request: web.Request) -> web.Response:
    call = await admit(request, "admin")
    name = call.parameters["name"]
    value = parse_setting(name, (await _read_order(request, _NewValue)).value)
    seq = await call.host.commits.run(call.log.set_setting, name, value, call.token_digest)
    return json_answer({"name": name, "value": value, "seq": seq})
