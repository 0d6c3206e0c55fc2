"""What every route starts with: its log, its token and its parameters."""

import json
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from aiohttp import web

from vlog.api.paging import MAX_PAGE
from vlog.api.query import FILTERS, Query, parse_integer, parse_query
from vlog.api.receipt import Appended
from vlog.api.tokens import token_digest
from vlog.api.wire import Form, Value
from vlog.entry.fields import MAX_INTEGER
from vlog.errors import InputError, TokenError
from vlog.log.log import Log
from vlog.log.write.appending import TRIES, Read, StaleError, Submission
from vlog.server.host import HOST, Host
from vlog.server.hosted import HostedLog
from vlog.server.limits import Arguments, Lane
from vlog.system.clock import now_ms

PAGED = (*FILTERS, "cursor", "limit")
_DEFAULT_PAGE = 100
_SMALL_BYTES = 16 << 10
_LEAST_ENTRY_BYTES = 200


class Call(NamedTuple):
    request: web.Request
    host: Host
    hosted: HostedLog
    parameters: Mapping[str, str]
    token_name: str = ""
    token_digest: str | None = None

    @property
    def log(self) -> Log:
        return self.hosted.log

    async def submit(self, read: Read, size: int | None = None, despite_marks: bool = False) -> Appended:
        """Append entries under this call's token. `size` is the body's, in bytes."""
        prepare = partial(self.log.prepare, read, self.token_name, self.token_digest, despite_marks)
        for _ in range(TRIES):
            try:
                return await self._submit(prepare, size)
            except StaleError:
                continue
            except InputError:  # A token that was admitted on stale knowledge learns nothing more.
                await self.hosted.receipts.run(self.log.authorize, self.token_digest or "", "append")
                raise
        raise StaleError

    async def _submit(self, prepare: Callable[[], Submission], size: int | None) -> Appended:
        if size is not None and size <= _SMALL_BYTES and self.log.last_known_redact() != "names":
            return await self.hosted.submit(prepare, 1 + size // _LEAST_ENTRY_BYTES, self.token_name)
        submission = await self.hosted.parsers.run(prepare)
        return await self.hosted.submit(lambda: submission, len(submission.batch.entries), self.token_name)

    def integer(self, name: str, low: int = 0, high: int = MAX_INTEGER) -> int | None:
        text = self.parameters.get(name)
        return None if text is None else parse_integer(text, name, low, high)

    def paging(self, least: int = 1) -> tuple[int | None, int]:
        """The cursor and the limit."""
        cursor, limit = self.integer("cursor"), self.integer("limit", least, MAX_PAGE)
        return cursor, _DEFAULT_PAGE if limit is None else limit

    def query(self) -> Query:
        return parse_query(self.parameters, now_ms())

    def flag(self, name: str) -> bool:
        return self.choice(name, "false", "true") == "true"

    def required_integer(self, name: str, low: int = 0) -> int:
        if (number := self.integer(name, low)) is None:
            raise InputError(f"the parameter {name} is required")
        return number

    def choice(self, name: str, *choices: str) -> str:
        """The first choice is the default."""
        value = self.parameters.get(name, choices[0]).lower()
        if value not in choices:
            raise InputError(f"{name} must be {' or '.join(choices)}")
        return value


_Handler = Callable[[Call], Awaitable[web.StreamResponse]]


def _bearer_digest(request: web.Request) -> str:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise TokenError("this needs a token: send `Authorization: Bearer TOKEN`, or give --token")
    return token_digest(secret.strip())


def _is_light(request: web.Request) -> bool:
    """Whether a token that has just been revoked could cause little work with this request."""
    is_small = request.content_length is not None and request.content_length <= _SMALL_BYTES
    return is_small and request.path.endswith("/v1/entries") and "Content-Encoding" not in request.headers


async def _token_name(request: web.Request, hosted: HostedLog, digest: str, scope: str) -> str:
    token = None
    # An append is judged again under the write lock, so what was last known is enough to admit a light one.
    known = hosted.log.last_verified_config()
    if scope == "append" and known and known.setting("rate-limit") in (None, "off") and _is_light(request):
        with suppress(TokenError):
            token = (config := known).authorize(digest, scope)
    if token is None:
        lane = hosted.receipts if scope == "append" else hosted.lookups
        token, config = await lane.run(hosted.log.authorize, digest, scope)
    if (rate := config.setting("rate-limit") or "off") == "off":
        hosted.rates.forget()
    elif scope != "admin":  # Or a limit that is too low could not be lifted.
        hosted.rates.admit(token.name, int(rate))
    return token.name


def _check_parameters(request: web.Request, allowed: Collection[str]) -> None:
    """A mistyped filter must not quietly match everything."""
    for name in request.query:
        if name not in allowed:
            raise InputError(
                f"unknown parameter {name[:40]!r}; this route takes {', '.join(allowed) or 'none'}"
            )
        if len(request.query.getall(name)) > 1:
            raise InputError(f"the parameter {name} is given more than once")


async def admit(request: web.Request, scope: str | None, parameters: Collection[str] | None = ()) -> Call:
    """`scope` is None for a public route, and `parameters` for one that ignores any."""
    host = request.app[HOST]
    hosted = await host.log(request.match_info.get("log"))
    digest, name = None, ""
    if scope is not None:
        digest = _bearer_digest(request)
        name = await _token_name(request, hosted, digest, scope)
    _check_parameters(request, request.query if parameters is None else parameters)
    return Call(request, host, hosted, {**request.query, **request.match_info}, name, digest)


class Routes(list[web.RouteDef]):
    def add(
        self, route: str, scope: str | None, parameters: Collection[str] | None = ()
    ) -> Callable[[_Handler], _Handler]:
        """Declare a route, such as `GET /healthz`. Its handler runs only once the request is admitted."""
        method, path = route.split(" ")

        def declare(handler: _Handler) -> _Handler:
            async def admitted(request: web.Request) -> web.StreamResponse:
                return await handler(await admit(request, scope, parameters))

            self.append(web.route(method, path, admitted))
            return handler

        return declare


def json_answer(document: object, status: int = 200) -> web.Response:
    body = json.dumps(document, separators=(",", ":")).encode()
    return web.Response(status=status, body=body, content_type="application/json")


async def answer(
    lane: Lane, form: Form[Value], work: Callable[[*Arguments], Value], *arguments: *Arguments
) -> web.Response:
    """Do the work and encode its result, both off the event loop."""
    return await lane.run(lambda: json_answer(form.encode(work(*arguments))))


def text_answer(data: bytes) -> web.Response:
    return web.Response(body=data, content_type="text/plain", charset="utf-8")
