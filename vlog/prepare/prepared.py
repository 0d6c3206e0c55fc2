"""What preparing makes, and what makes two entries the same. Readers import it, so it loads no validator."""

from hashlib import sha256
from operator import attrgetter
from typing import NamedTuple

import orjson

from vlog.entry.disclosure import PartDigests
from vlog.entry.fields import Entry

Identity = tuple[object, ...]
KeptTexts = tuple[bytes | None, bytes | None]
"""The whole args and result, compressed."""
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


class SourceLink(NamedTuple):
    """A row's place in navra's chain, as it was sent."""

    seq: int
    prev_hash: str
    hash: str
    holds: bool
    """Whether the hash matched the text before any redaction or clipping."""


class Draft(NamedTuple):
    entry: Entry
    """Without seq, log time and chain. `timestamp_ms` is None where the sender left it out."""
    link: SourceLink | None = None
    other_forms: tuple[Entry, ...] = ()
    """What it would be under other settings or an older release, so that a change doubles no retry."""
    texts: KeptTexts | None = None


class PreparedEntry(NamedTuple):
    draft: Draft
    seed: bytes
    digests: PartDigests
    """If the log sets the timestamp or `source_check`, it hashes that one part again."""
    identity: Identity | None
    retry_tag: int | None


class PreparedBatch(NamedTuple):
    """Plain data, so it can go to another process."""

    entries: list[PreparedEntry]
    redact: str | None
    """The setting that it was made under, or None in a log that never had one."""
    keep_text: str | None = None
    """Likewise."""


def identity(entry: Entry) -> Identity | None:
    """What must match, besides the timestamp, for an entry to be a duplicate. None if it never is."""
    if entry.source_seq is not None:
        return tuple(_sourced(entry))
    return None if entry.id is None else tuple(_sent(entry))


def retry_tag(key: Identity | None) -> int | None:
    """Narrows the index, so that an id reused for much other content stays cheap to look up."""
    return None if key is None else int.from_bytes(sha256(orjson.dumps(key)).digest()[:6]) >> 1
