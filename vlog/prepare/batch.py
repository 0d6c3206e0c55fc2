"""A request's entries, parsed, redacted, salted and hashed as far as that needs no lock."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from vlog.entry.disclosure import SEED_SIZE, PartDigests, open_commitment
from vlog.prepare.identity import Identity, identity, retry_tag
from vlog.prepare.schema import Draft, Redaction, make_drafts
from vlog.redact.ner import name_finder
from vlog.redact.redactor import Redactor


class PreparedEntry(NamedTuple):
    draft: Draft
    seed: bytes
    digests: PartDigests | None
    """None where the log has yet to set a field: the timestamp, or `source_check`."""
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
    seeds = os.urandom(
        SEED_SIZE * len(drafts)
    )  # One system call, since each lets other threads take the GIL.
    for start, draft in zip(range(0, len(seeds), SEED_SIZE), drafts, strict=True):
        entry, seed = draft.entry, seeds[start : start + SEED_SIZE]
        digests = None if draft.link or entry.timestamp_ms is None else open_commitment(entry, seed)
        key = identity(entry)
        prepared.append(tuple.__new__(PreparedEntry, (draft, seed, digests, key, key and retry_tag(key))))
    return PreparedBatch(prepared, redact)
