"""The routes that show content. Each needs the scope `read`."""

from aiohttp import web

from vlog.api.query import MAX_PAGE, Query, parse_query
from vlog.entry.fields import entry_to_json, parse_parts
from vlog.server.calls import admit, json_answer, text_answer
from vlog.system.clock import now_ms
from vlog.verify.sealing import SEALED_AT_ONCE

routes = web.RouteTableDef()


@routes.get("/v1/entries")
async def list_entries(request: web.Request) -> web.Response:
    call = await admit(request, "read", [*Query._fields, "cursor", "limit", "order"])
    query = parse_query(call.parameters, now_ms())
    cursor, limit = call.integer("cursor"), call.page_size()
    newest_first = call.choice("order", "desc", "asc") == "desc"

    def answer() -> web.Response:
        entries, following = call.log.page(query, cursor, limit, newest_first)
        return json_answer(
            {"entries": list(map(entry_to_json, entries)), "next": following and str(following)}
        )

    return await call.hosted.queries.run(answer)


@routes.get("/v1/entries/{seq}")
async def get_entry(request: web.Request) -> web.Response:
    call = await admit(request, "read")
    return json_answer(
        entry_to_json(await call.hosted.lookups.run(call.log.entry, call.required_integer("seq")))
    )


@routes.get("/v1/entries/{seq}/proof")
async def get_proof(request: web.Request) -> web.Response:
    call = await admit(request, "read", ["hide", "witnessed"])
    seq, witnessed = call.required_integer("seq"), call.choice("witnessed", "false", "true") == "true"
    hide = parse_parts([call.parameters.get("hide", "")])
    return text_answer(await call.hosted.lookups.run(call.log.prove, seq, hide, witnessed))


@routes.get("/v1/sessions")
async def list_sessions(request: web.Request) -> web.Response:
    call = await admit(request, "read", [*Query._fields, "cursor", "limit"])
    query = parse_query(call.parameters, now_ms())
    limit = call.page_size()
    found = await call.hosted.queries.run(call.log.sessions, query, call.integer("cursor"), limit + 1)
    following = str(found[limit - 1].last_seq) if len(found) > limit else None
    return json_answer({"sessions": [session._asdict() for session in found[:limit]], "next": following})


@routes.get("/v1/sealed-removals")
async def list_sealed_removals(request: web.Request) -> web.Response:
    call = await admit(request, "read", ["cursor", "limit"])
    paging = (call.integer("cursor") or 0, min(call.page_size(), SEALED_AT_ONCE))
    found = await call.hosted.queries.run(call.log.sealed_removals, *paging)
    removals = [{"id": number, "evidence": evidence.decode(errors="replace")} for number, evidence in found]
    return json_answer({"removals": removals, "next": str(found[-1][0]) if len(found) == paging[1] else None})


@routes.get("/v1/disclosures")
async def list_disclosures(request: web.Request) -> web.Response:
    call = await admit(request, "read", ["first", "last"])
    first = call.required_integer("first", 1)
    last = min(call.required_integer("last"), first + MAX_PAGE - 1)

    def answer() -> web.Response:
        records = [
            {"disclosure": disclosure.encode().decode(), "leaf": leaf and leaf.encode().decode()}
            for disclosure, leaf in call.log.records(first, last)
        ]
        return json_answer({"records": records})

    return await call.hosted.queries.run(answer)
