"""How a row from Claw is named, since its `source_seq` is only its place in the export that brought it."""

from vlog.entry.fields import Entry, compact_json, parse_details


def own_id(entry: Entry) -> str | None:
    """The id of a row from Claw. None for any other entry."""
    if (
        entry.kind != "interaction"
        or entry.source_seq is None
        or '"chain_check":' not in (entry.details or "")
    ):
        return None
    details = parse_details(entry.details or "")
    return str(details.get("id")) if "chain_check" in details else None


def is_checked(entry: Entry) -> bool:
    """Whether it is such a row, and its importer found it to match its hash."""
    return bool(own_id(entry)) and parse_details(entry.details or "")["chain_check"] == "ok"


def unnumbered(entry: Entry) -> Entry:
    """Such a row without what depends on where its export began."""
    details = entry.details and compact_json(parse_details(entry.details) | {"chain_check": None})
    return entry._replace(source_seq=-1, details=details)
