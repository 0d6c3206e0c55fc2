"""A deadline for a whole HTTP exchange. httpx times each read alone, so a server that drips would never fail."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import httpx2

_WRITE_BYTES = 16 << 10
_deadline: ContextVar[float] = ContextVar("deadline")


@contextmanager
def within(seconds: float) -> Iterator[None]:
    """Requests that carry `BOUNDED` read and write only inside this block, and only for so long."""
    token = _deadline.set(time.monotonic() + seconds)
    try:
        yield
    finally:
        _deadline.reset(token)


def _seconds_left() -> float:
    if (left := _deadline.get() - time.monotonic()) <= 0:
        raise httpx2.TimeoutException("timed out")
    return left


def _bound_new_connection(event: str, facts: Mapping[str, Any]) -> None:
    """Replaces the timeout of each read and write on a connection with the time that is left."""
    if not event.endswith((".connect_tcp.complete", ".start_tls.complete")):
        return
    stream = facts["return_value"]
    read, write = stream.read, stream.write

    def bounded_read(max_bytes: int, timeout: float | None = None) -> Any:
        return read(max_bytes, _seconds_left())

    def bounded_write(buffer: bytes, timeout: float | None = None) -> None:
        for start in range(0, len(buffer), _WRITE_BYTES):
            write(buffer[start : start + _WRITE_BYTES], _seconds_left())

    stream.read, stream.write = bounded_read, bounded_write


BOUNDED = {"trace": _bound_new_connection}
"""The `extensions` of a request."""
