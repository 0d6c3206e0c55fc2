"""Making content of the wrong type fit its field, so that it does not keep the entry out of the log."""

from typing import Any

from pydantic import ValidationError

from vlog.entry.fields import compact_json
from vlog.prepare.kinds import DETAILS
from vlog.prepare.schema import SentEntry

_TEXTS = [name for name, form in SentEntry.__annotations__.items() if form == str | None]
_TEXTS += ["agent_permissions", "agent_perms"]


def _mended_details(kind: str, details: dict[str, Any]) -> dict[str, Any]:
    try:
        DETAILS[kind].model_validate(details)
    except ValidationError as error:
        unfit = {}
        for fault in error.errors(include_input=False, include_url=False):
            name = str(fault["loc"][0])
            if fault["type"] == "string_type" and len(fault["loc"]) == 1:
                details[name] = compact_json(details[name])
            elif name in details:
                unfit[name] = details.pop(name)
        if unfit:
            details["_unfit"] = unfit
    return details


def mended(entry: dict[str, Any]) -> dict[str, Any]:
    """Takes an entry's JSON. What should be text becomes its JSON text, and any other typed member of the
    details that does not fit moves under `_unfit`."""
    texts = {name: entry[name] for name in _TEXTS if not isinstance(entry.get(name), str | None)}
    changes: dict[str, Any] = {name: compact_json(value) for name, value in texts.items()}
    kind, details = entry.get("kind", "tool_call"), entry.get("details")
    typed = isinstance(kind, str) and kind in DETAILS and (kind != "tool_call" or "run_id" in entry)
    if typed and isinstance(details, dict):
        changes["details"] = _mended_details(kind, dict(details))
    return entry | changes
