"""Reading the small JSON bodies of administrative requests."""

import json
from collections import Counter
from typing import TypeVar

from aiohttp import web
from pydantic import ValidationError

from vlog.api.bodies import RequestBody
from vlog.errors import InputError
from vlog.system.listener import body_chunks

Shape = TypeVar("Shape", bound=RequestBody)


def _refuse_repeats(members: list[tuple[str, object]]) -> None:
    for name, times in Counter(name for name, _ in members).items():
        if times > 1:
            raise InputError(f"the member {name} is given more than once")


async def read_body(request: web.Request, shape: type[Shape]) -> Shape:
    body = b"".join([chunk async for chunk in body_chunks(request, 64 << 10, "64 KiB")])
    try:
        parsed = shape.model_validate_json(body)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{'.'.join(map(str, first['loc']))[:60] or 'the body'}: {first['msg']}") from None
    json.loads(body, object_pairs_hook=_refuse_repeats, parse_int=str)  # pydantic keeps the last, in silence.
    return parsed
