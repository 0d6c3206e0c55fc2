"""The routes that show views derived from entries. Each needs the scope `read`."""

import json
from collections.abc import Callable, Iterator
from functools import partial

from aiohttp import web

from vlog.api.query import MAX_PAGE, Query, ViewPage, parse_query
from vlog.entry.fields import entry_to_json
from vlog.log.read.trail import Finding, FindingFilter, Task
from vlog.server.calls import Call, admit, json_answer
from vlog.server.streams import stream
from vlog.system.clock import now_ms
from vlog.text.times import parse_duration

routes = web.RouteTableDef()
_Rows = ViewPage[Task] | ViewPage[Finding]


def _pieces(name: str, read: Callable[[int, int], _Rows], page: _Rows, limit: int) -> Iterator[bytes]:
    """One answer of up to `limit` rows, from `page` and the short pages that follow it."""
    start = f'{{"{name}":['
    while page.items:
        yield (
            start + ",".join(json.dumps(row._asdict(), separators=(",", ":")) for row in page.items)
        ).encode()
        start, limit = ",", limit - len(page.items)
        if page.cursor is None or not limit:
            break
        page = read(page.cursor, limit)
    yield f'],"next":{json.dumps(page.cursor and f"0{page.cursor}")}}}'.encode()


async def _rows(
    request: web.Request, call: Call, name: str, read: Callable[[int, int], _Rows]
) -> web.StreamResponse:
    """A cursor is how many rows to skip, and those that this server gives out start with a further 0.

    Release 1's command line counts the rows itself, and takes a short page for the last. So for a cursor
    without that 0 the page is filled, as a stream.
    """
    cursor, limit = call.integer("cursor"), call.page_size()
    page = await call.hosted.queries.run(read, cursor or 0, limit)
    if page.cursor and len(page.items) < limit and call.parameters.get("cursor") == str(cursor):
        return await stream(
            request, call, {"Content-Type": "application/json"}, _pieces(name, read, page, limit)
        )
    return json_answer(
        {name: [row._asdict() for row in page.items], "next": page.cursor and f"0{page.cursor}"}
    )


@routes.get("/v1/runs")
async def list_runs(request: web.Request) -> web.Response:
    call = await admit(request, "read", [*Query._fields, "cursor", "limit"])
    query, limit = parse_query(call.parameters, now_ms()), call.page_size()
    runs, following = await call.hosted.queries.run(call.log.runs, query, call.integer("cursor"), limit)
    return json_answer({"runs": [run._asdict() for run in runs], "next": following and str(following)})


@routes.get("/v1/runs/{run:(?s:.+)}")
async def get_run(request: web.Request) -> web.Response:
    call = await admit(request, "read", ["kind", "cursor", "limit"])
    query, limit = parse_query(call.parameters, 0), call.integer("limit", 0, MAX_PAGE)
    paging = (call.integer("cursor") or 0, call.page_size() if limit is None else limit)

    def answer() -> web.Response:
        run, steps, following = call.log.timeline(query.run or "", query.kind, *paging)
        return json_answer(
            {
                "run": run._asdict(),
                "steps": list(map(entry_to_json, steps)),
                "next": following and str(following),
            }
        )

    return await call.hosted.queries.run(answer)


@routes.get("/v1/flows")
async def list_tasks(request: web.Request) -> web.StreamResponse:
    call = await admit(request, "read", ["flow", "cursor", "limit"])
    return await _rows(request, call, "tasks", partial(call.log.tasks, call.parameters.get("flow")))


@routes.get("/v1/findings")
async def list_findings(request: web.Request) -> web.StreamResponse:
    call = await admit(request, "read", [*FindingFilter._fields, "cursor", "limit"])
    wanted = FindingFilter._make(map(call.parameters.get, FindingFilter._fields))
    return await _rows(request, call, "findings", partial(call.log.findings, wanted))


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
