"""The small JSON bodies of administrative requests."""

from typing import TypeVar

from aiohttp import web
from pydantic import BaseModel, ConfigDict, ValidationError

from vlog.errors import InputError
from vlog.serving import body_chunks


class Order(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


Shape = TypeVar("Shape", bound=Order)


async def read_order(request: web.Request, shape: type[Shape]) -> Shape:
    body = b"".join([chunk async for chunk in body_chunks(request, 64 << 10, "64 KiB")])
    try:
        return shape.model_validate_json(body)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{'.'.join(map(str, first['loc']))[:60] or 'the body'}: {first['msg']}") from None
