"""The routes that show views derived from entries. Each needs the scope `read`."""

from collections.abc import Sequence

from aiohttp import web

from vlog.clock import now_ms
from vlog.entry.fields import entry_to_json
from vlog.entry.query import MAX_PAGE, Query, parse_query
from vlog.entry.times import parse_duration
from vlog.entry.trail import Finding, FindingFilter, Task
from vlog.server.calls import admit, json_answer

routes = web.RouteTableDef()


def _page(name: str, found: Sequence[Task | Finding], cursor: int, limit: int) -> web.Response:
    following = str(cursor + limit) if len(found) > limit else None
    return json_answer({name: [item._asdict() for item in found[:limit]], "next": following})


@routes.get("/v1/runs")
async def list_runs(request: web.Request) -> web.Response:
    call = await admit(request, "read", [*Query._fields, "cursor", "limit"])
    query, limit = parse_query(call.parameters, now_ms()), call.page_size()
    found = await call.hosted.queries.run(call.log.runs, query, call.integer("cursor"), limit)
    following = str(found[-1][1]) if len(found) == limit else None
    return json_answer({"runs": [run._asdict() for run, _ in found], "next": following})


@routes.get("/v1/runs/{run:(?s:.+)}")
async def get_run(request: web.Request) -> web.Response:
    call = await admit(request, "read", ["kind", "cursor", "limit"])
    query, limit = parse_query(call.parameters, 0), call.integer("limit", 0, MAX_PAGE)
    paging = (call.integer("cursor") or 0, call.page_size() if limit is None else limit)
    run, steps, following = await call.hosted.queries.run(
        call.log.timeline, query.run or "", query.kind, *paging
    )
    return json_answer(
        {"run": run._asdict(), "steps": list(map(entry_to_json, steps)), "next": following and str(following)}
    )


@routes.get("/v1/flows")
async def list_tasks(request: web.Request) -> web.Response:
    call = await admit(request, "read", ["flow", "cursor", "limit"])
    cursor, limit = call.integer("cursor") or 0, call.page_size()
    found = await call.hosted.queries.run(call.log.tasks, call.parameters.get("flow"), cursor, limit + 1)
    return _page("tasks", found, cursor, limit)


@routes.get("/v1/findings")
async def list_findings(request: web.Request) -> web.Response:
    call = await admit(request, "read", [*FindingFilter._fields, "cursor", "limit"])
    wanted = FindingFilter._make(map(call.parameters.get, FindingFilter._fields))
    cursor, limit = call.integer("cursor") or 0, call.page_size()
    return _page(
        "findings", await call.hosted.queries.run(call.log.findings, wanted, cursor, limit + 1), cursor, limit
    )


@routes.get("/v1/activity")
async def get_activity(request: web.Request) -> web.Response:
    call = await admit(request, "read", Query._fields)
    first_seq, width_ms, buckets = await call.hosted.queries.run(
        call.log.activity, parse_query(call.parameters, now_ms()), 90
    )
    counts = [
        {"start_ms": first - first % width_ms, "outcome": name, "entries": count}
        for name, first, _, count in buckets
    ]
    return json_answer({"first_seq": first_seq, "width_ms": width_ms, "buckets": counts})


@routes.get("/v1/silences")
async def list_silences(request: web.Request) -> web.Response:
    call = await admit(request, "read", ["longer_than", "submitter", "since", "until"])
    query, longer_ms = (
        parse_query(call.parameters, now_ms()),
        parse_duration(call.parameters.get("longer_than", "1h")),
    )
    found = await call.hosted.queries.run(
        call.log.silences, longer_ms, query.submitter, query.since, query.until
    )
    return json_answer({"silences": [silence._asdict() for silence in found]})
