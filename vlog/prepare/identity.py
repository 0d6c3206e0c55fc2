"""What must match for one entry to repeat another."""

from hashlib import sha256
from operator import attrgetter

import orjson

from vlog.entry.fields import Entry

Identity = tuple[object, ...]
# Stored retry tags hash these fields in this order, so the list never changes.
SENT_FIELDS = (
    *("kind", "submitter", "agent_name", "tool_name", "outcome", "id", "agent_permissions", "session_id"),
    *("run_id", "trace_id", "duration_us", "ifc_label", "source", "source_seq", "obo_sub", "act_chain"),
    *("tool_args", "tool_args_size", "tool_args_sha256", "tool_result", "tool_result_size"),
    *("tool_result_sha256", "details", "source_prev_hash", "source_hash"),
)
_SET_BY_CARRIER = {"submitter", "id", "source_prev_hash", "source_hash"}
_sent = attrgetter(*SENT_FIELDS)
_sourced = attrgetter(*(name for name in SENT_FIELDS if name not in _SET_BY_CARRIER))


def identity(entry: Entry) -> Identity | None:
    """What must match, besides the timestamp, for an entry to be a duplicate. None if it never is."""
    if entry.source_seq is not None:
        return tuple(_sourced(entry))
    return None if entry.id is None else tuple(_sent(entry))


def retry_tag(key: Identity | None) -> int | None:
    """Narrows the index, so that an id reused for much other content stays cheap to look up."""
    return None if key is None else int.from_bytes(sha256(orjson.dumps(key)).digest()[:6]) >> 1
