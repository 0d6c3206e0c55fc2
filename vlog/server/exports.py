"""The routes for auditors: exports and the report. Each needs the scope `read`."""

import asyncio
import logging
from functools import partial

from aiohttp import HttpVersion11, web

from vlog.clock import now_ms
from vlog.entry.fields import parse_parts
from vlog.entry.query import Query, parse_query
from vlog.entry.tabular import FORMATS
from vlog.entry.times import parse_duration
from vlog.errors import BusyError, InputError, VlogError
from vlog.log.audit import audit_folder, own_keys
from vlog.log.report import ReportOrder, make_report
from vlog.server.calls import Call, admit, json_answer

routes = web.RouteTableDef()
logger = logging.getLogger(__name__)
_STALL_SECONDS = 60
_MAX_EXPORTS = 8


def _check_room(call: Call) -> None:
    if call.hosted.exporting >= _MAX_EXPORTS:
        raise BusyError(f"{_MAX_EXPORTS} exports or reports are under way")


@routes.get("/v1/export")
async def export(request: web.Request) -> web.StreamResponse:
    call = await admit(request, "read", [*Query._fields, "format", "hide", "witnessed"])
    form, hide = call.choice("format", *FORMATS), parse_parts([call.parameters.get("hide", "")])
    witnessed = call.choice("witnessed", "false", "true") == "true"
    if form != "bundle" and request.version < HttpVersion11:
        raise InputError(
            "over HTTP/1.0, an export that broke off would look whole; use HTTP/1.1, in a proxy too"
        )
    _check_room(call)
    chunks = call.log.export(form, parse_query(call.parameters, now_ms()), hide, witnessed)
    response = web.StreamResponse(
        headers={"Content-Type": FORMATS[form], "Content-Disposition": f'attachment; filename="vlog.{form}"'}
    )
    call.hosted.exporting += 1
    try:
        while (chunk := await call.hosted.exports.run(lambda: next(chunks, None))) is not None:
            await response.prepare(request)
            async with asyncio.timeout(_STALL_SECONDS):  # A bundle holds a snapshot open.
                await response.write(chunk)
    except (VlogError, OSError) as error:
        if not response.prepared:
            raise
        logger.error("An export was broken off: %s", error, extra={"log": call.log.folder.name})
        if request.transport:  # Without the last chunk, no client takes it for a whole one.
            request.transport.abort()
    finally:
        call.hosted.exporting -= 1
        await call.hosted.exports.run(chunks.close)
    return response


@routes.get("/v1/report")
async def report(request: web.Request) -> web.Response:
    from vlog.log.report_page import render_report

    call = await admit(request, "read", ["since", "until", "silence", "sample", "format"])
    period, as_page = parse_query(call.parameters, now_ms()), call.choice("format", "json", "html") == "html"
    sample = call.integer("sample", 0, 1000)
    order = ReportOrder(
        period.since,
        period.until,
        parse_duration(call.parameters.get("silence", "1h")),
        25 if sample is None else sample,
    )

    def answer() -> web.Response:
        keys = own_keys(call.log)
        made = make_report(
            call.log, partial(audit_folder, call.log, keys, lambda *_: None), keys, False, order, now_ms()
        )
        return (
            web.Response(body=render_report(made), content_type="text/html", charset="utf-8")
            if as_page
            else json_answer(made)
        )

    _check_room(call)
    call.hosted.exporting += 1
    try:
        return await call.hosted.exports.run(answer)
    finally:
        call.hosted.exporting -= 1
