"""A request's entries, parsed, redacted, salted and hashed as far as that needs no lock."""

import os
from collections.abc import Iterable
from hashlib import sha256
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import orjson

from vlog.entry.disclosure import SEED_SIZE, PartDigests, open_commitment
from vlog.entry.fields import Entry
from vlog.prepare.schema import Draft, Redaction, make_drafts
from vlog.redact.ner import name_finder
from vlog.redact.redactor import Redactor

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


def prepare_batch(
    values: Iterable[object], submitter: str, redact: str | None, directory: Path
) -> PreparedBatch:
    """Check all of a request's JSON values, or raise. `directory` is the data folder, which has the model of names."""
    redaction = None
    if redact is not None:
        redaction = Redaction(
            Redactor(name_finder(directory) if redact == "names" else None), redact != "off"
        )
    drafts, prepared = make_drafts(values, submitter, redaction), []
    # One system call, since each lets other threads take the GIL.
    seeds = os.urandom(SEED_SIZE * len(drafts))
    for start, draft in zip(range(0, len(seeds), SEED_SIZE), drafts, strict=True):
        entry, seed = draft.entry, seeds[start : start + SEED_SIZE]
        digests, key = open_commitment(entry, seed), identity(entry)
        prepared.append(tuple.__new__(PreparedEntry, (draft, seed, digests, key, key and retry_tag(key))))
    return PreparedBatch(prepared, redact)


def identity(entry: Entry) -> Identity | None:
    """What must match, besides the timestamp, for an entry to be a duplicate. None if it never is."""
    if entry.source_seq is not None:
        return tuple(_sourced(entry))
    return None if entry.id is None else tuple(_sent(entry))


def retry_tag(key: Identity | None) -> int | None:
    """Narrows the index, so that an id reused for much other content stays cheap to look up."""
    return None if key is None else int.from_bytes(sha256(orjson.dumps(key)).digest()[:6]) >> 1
