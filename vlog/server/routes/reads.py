"""The routes that show content. Each needs the scope `read`."""

from aiohttp import web

from vlog.api import wire
from vlog.api.paging import MAX_PAGE
from vlog.entry.fields import parse_parts
from vlog.server.calls import PAGED, admit, answer, text_answer

routes = web.RouteTableDef()


@routes.get("/v1/entries")
async def list_entries(request: web.Request) -> web.Response:
    call = await admit(request, "read", [*PAGED, "order"])
    wanted = (call.query(), *call.paging(), call.choice("order", "desc", "asc") == "desc")
    return await answer(call.hosted.queries, wire.ENTRIES, call.log.page, *wanted)


@routes.get("/v1/entries/{seq}")
async def get_entry(request: web.Request) -> web.Response:
    call = await admit(request, "read")
    return await answer(call.hosted.lookups, wire.ENTRY, call.log.entry, call.required_integer("seq"))


@routes.get("/v1/entries/{seq}/proof")
async def get_proof(request: web.Request) -> web.Response:
    call = await admit(request, "read", ["hide", "witnessed"])
    seq, witnessed = call.required_integer("seq"), call.flag("witnessed")
    hide = parse_parts([call.parameters.get("hide", "")])
    return text_answer(await call.hosted.lookups.run(call.log.prove, seq, hide, witnessed))


@routes.get("/v1/sessions")
async def list_sessions(request: web.Request) -> web.Response:
    call = await admit(request, "read", PAGED)
    return await answer(call.hosted.queries, wire.SESSIONS, call.log.sessions, call.query(), *call.paging())


@routes.get("/v1/sealed-removals")
async def list_sealed_removals(request: web.Request) -> web.Response:
    call = await admit(request, "read", ["cursor", "limit"])
    return await answer(call.hosted.queries, wire.SEALED_REMOVALS, call.log.sealed_removals, *call.paging())


@routes.get("/v1/disclosures")
async def list_disclosures(request: web.Request) -> web.Response:
    call = await admit(request, "read", ["first", "last"])
    first = call.required_integer("first", 1)
    last = min(call.required_integer("last"), first + MAX_PAGE - 1)

    def read() -> list[tuple[bytes, bytes]]:
        return [
            (shown.encode(), leaf.encode() if leaf else b"") for shown, leaf in call.log.records(first, last)
        ]

    return await answer(call.hosted.queries, wire.RECORDS, read)
