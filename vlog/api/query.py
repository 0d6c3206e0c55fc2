"""The filters. The command line, the API, the MCP tools and both stores all take them from `Query`."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple, get_type_hints

from vlog.entry.fields import INTEGER_FIELDS, KINDS, MAX_INTEGER
from vlog.errors import InputError
from vlog.text.times import parse_time


class Filter(NamedTuple):
    field: str
    metavar: str
    help: str
    test: Literal["=", ">=", "<", "contains", "about"] = "="
    """`contains` ignores ASCII case, and is `=` in an export. `about` also reads an entry's run and trace."""

    @property
    def is_time(self) -> bool:
        return self.metavar == "TIME"


def _name(field: str, whose: str) -> Filter:
    return Filter(field, "TEXT", f"The {whose} name contains this, ignoring ASCII case.", "contains")


_SINCE = "Sent at or after: a date, an ISO time (UTC by default), or an age such as 7d."
_LOGGED_SINCE = "Logged at or after, by the log's clock."
_PERSON = "About this person, ignoring ASCII case: by its obo_sub or, with none, its run's or trace's."
_Text = str | None
_Number = int | None


class Query(NamedTuple):
    """Every filter that is set must hold. Ranges include their start and exclude their end."""

    agent: Annotated[_Text, _name("agent_name", "agent's")] = None
    tool: Annotated[_Text, _name("tool_name", "tool's")] = None
    outcome: Annotated[
        _Text, Filter("outcome", "TEXT", "Exactly this outcome, such as error or denied_acl.")
    ] = None
    session: Annotated[_Text, Filter("session_id", "ID", "In this session.")] = None
    trace: Annotated[_Text, Filter("trace_id", "ID", "In this trace.")] = None
    run: Annotated[_Text, Filter("run_id", "ID", "In this run.")] = None
    kind: Annotated[_Text, Filter("kind", "KIND", "Of this kind, such as tool_call or log_event.")] = None
    submitter: Annotated[
        _Text, Filter("submitter", "NAME", "Appended by this token, or by local or vlog.")
    ] = None
    source: Annotated[_Text, Filter("source", "NAME", "Imported from this source.")] = None
    source_seq: Annotated[_Number, Filter("source_seq", "N", "With this seq in its source.")] = None
    since: Annotated[_Number, Filter("timestamp_ms", "TIME", _SINCE, ">=")] = None
    until: Annotated[_Number, Filter("timestamp_ms", "TIME", "Sent before.", "<")] = None
    logged_since: Annotated[_Number, Filter("logged_at_ms", "TIME", _LOGGED_SINCE, ">=")] = None
    logged_until: Annotated[_Number, Filter("logged_at_ms", "TIME", "Logged before.", "<")] = None
    person: Annotated[_Text, Filter("obo_sub", "USER", _PERSON, "about")] = None
    obo_sub: Annotated[_Text, Filter("obo_sub", "USER", "With exactly this obo_sub.")] = None

    def chosen(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value is not None}

    def parameters(self) -> dict[str, str]:
        """Text that `parse_query` reads back."""
        chosen = self.chosen().items()
        return {name: f"{value:012}" if FILTERS[name].is_time else str(value) for name, value in chosen}


FILTERS: dict[str, Filter] = {
    name: hint.__metadata__[0] for name, hint in get_type_hints(Query, include_extras=True).items()
}


def parse_integer(text: str, what: str, low: int = 0, high: int = MAX_INTEGER) -> int:
    if not (text.isascii() and text.isdigit() and len(text) <= 20 and low <= int(text) <= high):
        raise InputError(f"{what} must be a whole number from {low} to {high}")
    return int(text)


def _parse_filter(meaning: Filter, text: str, now_ms: int) -> str | int:
    if meaning.is_time:
        return parse_time(text, now_ms)
    if meaning.field in INTEGER_FIELDS:
        return parse_integer(text, "it")
    if meaning.field == "kind" and text not in KINDS:
        raise InputError(f"it must be one of {', '.join(KINDS)}")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InputError("it is not UTF-8") from None
    return text


def parse_query(parameters: Mapping[str, str | None], now_ms: int) -> Query:
    """Read the filters among `parameters`; other keys are the caller's business."""
    filters: dict[str, Any] = {}
    for name, meaning in FILTERS.items():
        if (text := parameters.get(name)) is not None:
            try:
                filters[name] = _parse_filter(meaning, text, now_ms)
            except InputError as error:
                raise InputError(f"{name}: {error}") from None
    return Query(**filters)
