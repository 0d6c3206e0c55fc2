"""A request's entries, parsed, redacted, salted and hashed as far as that needs no lock."""

import os
from collections.abc import Iterable
from pathlib import Path

from vlog.entry.disclosure import SEED_SIZE, open_commitment
from vlog.prepare.prepared import PreparedBatch, PreparedEntry, identity, retry_tag
from vlog.prepare.schema import Redaction, make_drafts
from vlog.redact.ner import name_finder
from vlog.redact.redactor import Redactor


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
