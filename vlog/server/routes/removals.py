"""The routes that erase, expire and hold. Each needs the scope `admin`, and takes names only in its body."""

from typing import Annotated

from aiohttp import web
from pydantic import Field

from vlog.entry.events import Selector
from vlog.entry.fields import MAX_INTEGER
from vlog.server.calls import admit, json_answer
from vlog.server.requests import Order, read_order

routes = web.RouteTableDef()
Seq = Annotated[int, Field(ge=1, le=MAX_INTEGER)]


class _Chosen(Order):
    seqs: tuple[Seq, Seq] | None = None
    session: str | None = None
    obo_sub: str | None = None
    reason: str

    def selector(self) -> Selector:
        return Selector(self.seqs, self.session, self.obo_sub)


class _Erasure(_Chosen):
    parts: tuple[str, ...] = ()
    dry_run: bool = False


class _Expiry(Order):
    older_than: str | None = None
    through_seq: Seq | None = None
    reason: str = "expiry"
    dry_run: bool = False


@routes.post("/v1/erase")
async def erase(request: web.Request) -> web.Response:
    call = await admit(request, "admin")
    order = await read_order(request, _Erasure)
    arguments = (order.selector(), order.parts, order.reason, order.dry_run, call.token_digest)
    return json_answer((await call.hosted.removals.run(call.log.erase, *arguments))._asdict())


@routes.post("/v1/expire")
async def expire(request: web.Request) -> web.Response:
    call = await admit(request, "admin")
    order = await read_order(request, _Expiry)
    removed = await call.hosted.removals.run(
        lambda: call.log.expire(
            order.older_than, order.through_seq, order.reason, order.dry_run, call.token_digest
        )
    )
    return json_answer(removed._asdict())


@routes.get("/v1/holds")
async def list_holds(request: web.Request) -> web.Response:
    call = await admit(request, "admin")
    return json_answer({"holds": [hold._asdict() for hold in await call.hosted.lookups.run(call.log.holds)]})


@routes.post("/v1/holds")
async def add_hold(request: web.Request) -> web.Response:
    call = await admit(request, "admin")
    order = await read_order(request, _Chosen)
    hold = await call.hosted.commits.run(call.log.add_hold, order.selector(), order.reason, call.token_digest)
    return json_answer({"id": hold}, 201)


@routes.delete("/v1/holds/{id}")
async def release_hold(request: web.Request) -> web.Response:
    call = await admit(request, "admin")
    hold = call.required_integer("id")
    return json_answer(
        {"id": hold, "seq": await call.hosted.commits.run(call.log.release_hold, hold, call.token_digest)}
    )
