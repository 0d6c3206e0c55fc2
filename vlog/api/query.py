"""The filters that the command line and the API share, and the shapes of their answers."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Generic, NamedTuple, TypeVar

from vlog.entry.fields import KINDS, MAX_INTEGER, Entry
from vlog.errors import InputError
from vlog.text.times import parse_time

MAX_PAGE = 1000
OTHERS = "(others)"
"""Stands for the names that a view has no room to count one by one."""
Item = TypeVar("Item")
_TIMES = ("since", "until", "logged_since", "logged_until")


class Query(NamedTuple):
    """Every filter that is set must hold. Ranges include their start and exclude their end."""

    agent: str | None = None
    tool: str | None = None
    outcome: str | None = None
    session: str | None = None
    trace: str | None = None
    run: str | None = None
    kind: str | None = None
    submitter: str | None = None
    source: str | None = None
    source_seq: int | None = None
    since: int | None = None
    until: int | None = None
    logged_since: int | None = None
    logged_until: int | None = None

    def parameters(self) -> dict[str, str]:
        """Text that `parse_query` reads back."""
        chosen = {name: value for name, value in self._asdict().items() if value is not None}
        return {name: f"{value:012}" if name in _TIMES else str(value) for name, value in chosen.items()}


def parse_integer(text: str, what: str, low: int = 0, high: int = MAX_INTEGER) -> int:
    if not (text.isascii() and text.isdigit() and len(text) <= 20 and low <= int(text) <= high):
        raise InputError(f"{what} must be a whole number from {low} to {high}")
    return int(text)


def _parse_filter(name: str, text: str, now_ms: int) -> str | int:
    if name in _TIMES:
        return parse_time(text, now_ms)
    if name == "source_seq":
        return parse_integer(text, "it")
    if name == "kind" and text not in KINDS:
        raise InputError(f"it must be one of {', '.join(KINDS)}")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InputError("it is not UTF-8") from None
    return text


def parse_query(parameters: Mapping[str, str | None], now_ms: int) -> Query:
    """Read the filters among `parameters`; other keys are the caller's business."""
    filters: dict[str, Any] = {}
    for name in Query._fields:
        if (text := parameters.get(name)) is not None:
            try:
                filters[name] = _parse_filter(name, text, now_ms)
            except InputError as error:
                raise InputError(f"{name}: {error}") from None
    return Query(**filters)


class Page(NamedTuple):
    entries: list[Entry]
    cursor: int | None
    """The seq to go on from, or None after the last match."""


class ViewPage(NamedTuple, Generic[Item]):
    """It may be short though more follows."""

    items: list[Item]
    cursor: int | None
    """None after the last item."""


def view_pages(
    read: Callable[[int | None, int], ViewPage[Item]], limit: int, size: int = MAX_PAGE
) -> Iterator[list[Item]]:
    """The first `limit` items (0 for all), in pages of up to `size`. `read` takes a cursor and a limit."""
    cursor, left = None, limit or MAX_INTEGER
    while left > 0:
        items, cursor = read(cursor, min(left, size))
        yield items
        left = 0 if cursor is None else left - len(items)


class Session(NamedTuple):
    session_id: str
    entries: int
    first_ms: int
    last_ms: int
    first_seq: int
    last_seq: int
    agent_name: str
    """The agent of its first matching entry."""
