"""The routes that show views derived from entries. Each needs the scope `read`."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from aiohttp import web

from vlog.api import wire
from vlog.api.paging import Page
from vlog.api.query import FILTERS
from vlog.api.views import FindingFilter
from vlog.api.wire import Form
from vlog.server.calls import PAGED, Call, admit, answer, json_answer
from vlog.server.streams import stream
from vlog.text.times import parse_duration

routes = web.RouteTableDef()
_Read = Callable[[int, int], Page[Any]]


def _pieces(form: Form[Page[Any]], read: _Read, page: Page[Any], limit: int) -> Iterator[bytes]:
    """One answer of up to `limit` rows, from `page` and the short pages that follow it."""
    (name, rows), (_, following) = form.encode(page).items()
    yield f'{{"{name}":{json.dumps(rows, separators=(",", ":"))[:-1]}'.encode()
    while page.cursor and (limit := limit - len(page.items)) and (page := read(page.cursor, limit)).items:
        rows, following = form.encode(page).values()
        yield f",{json.dumps(rows, separators=(',', ':'))[1:-1]}".encode()
    yield f'],"next":{json.dumps(following if page.items else None)}}}'.encode()


async def _rows(request: web.Request, call: Call, form: Form[Page[Any]], read: _Read) -> web.StreamResponse:
    """Answer with a page whose cursor is how many rows to skip.

    Release 1's command line counts the rows itself, and takes a short page for the last. So for a cursor
    that does not start with `wire.SKIPPING` the page is filled, as a stream.
    """
    cursor, limit = call.paging()
    page = await call.hosted.queries.run(read, cursor or 0, limit)
    if page.cursor and len(page.items) < limit and call.parameters.get("cursor") == str(cursor):
        return await stream(
            request, call, {"Content-Type": "application/json"}, _pieces(form, read, page, limit)
        )
    return json_answer(form.encode(page))


@routes.get("/v1/runs")
async def list_runs(request: web.Request) -> web.Response:
    call = await admit(request, "read", PAGED)
    return await answer(call.hosted.queries, wire.RUNS, call.log.runs, call.query(), *call.paging())


@routes.get("/v1/runs/{run:(?s:.+)}")
async def get_run(request: web.Request) -> web.Response:
    call = await admit(request, "read", ["kind", "cursor", "limit"])
    wanted = ((query := call.query()).run or "", query.kind, *call.paging(least=0))
    return await answer(call.hosted.queries, wire.TIMELINE, call.log.timeline, *wanted)


@routes.get("/v1/flows")
async def list_tasks(request: web.Request) -> web.StreamResponse:
    call = await admit(request, "read", ["flow", "cursor", "limit"])
    return await _rows(request, call, wire.TASKS, partial(call.log.tasks, call.parameters.get("flow")))


@routes.get("/v1/findings")
async def list_findings(request: web.Request) -> web.StreamResponse:
    call = await admit(request, "read", [*FindingFilter._fields, "cursor", "limit"])
    wanted = FindingFilter._make(map(call.parameters.get, FindingFilter._fields))
    return await _rows(request, call, wire.FINDINGS, partial(call.log.findings, wanted))


@routes.get("/v1/activity")
async def get_activity(request: web.Request) -> web.Response:
    call = await admit(request, "read", FILTERS)
    return await answer(call.hosted.queries, wire.ACTIVITY, call.log.activity, call.query())


@routes.get("/v1/silences")
async def list_silences(request: web.Request) -> web.Response:
    call = await admit(request, "read", ["longer_than", "submitter", "since", "until"])
    query, longer_ms = call.query(), parse_duration(call.parameters.get("longer_than", "1h"))
    return await answer(call.hosted.queries, wire.SILENCES, call.log.silences, longer_ms, query)
