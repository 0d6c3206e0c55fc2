"""A request's entries, parsed, redacted, salted and hashed as far as that needs no lock."""

import os
from collections.abc import Iterable
from pathlib import Path

from vlog.api.settings import kept_bytes
from vlog.entry.disclosure import SEED_SIZE, open_commitment
from vlog.prepare.forms import Redaction
from vlog.prepare.prepared import PreparedBatch, PreparedEntry, identity, retry_tag
from vlog.prepare.schema import make_drafts
from vlog.redact.ner import name_finder
from vlog.redact.redactor import NAMES_WITHIN, Redactor


def prepare_batch(
    values: Iterable[object],
    submitter: str,
    redact: str | None,
    directory: Path,
    keep_text: str | None = None,
) -> PreparedBatch:
    """Check all of a request's JSON values, or raise. `directory` is the data folder, which has the model of names."""
    redaction, most_kept = None, None if keep_text is None else kept_bytes(keep_text)
    if redact == "names":
        redaction = Redaction(Redactor(name_finder(directory)), True, NAMES_WITHIN)
        most_kept = most_kept and min(most_kept, NAMES_WITHIN)
    elif redact is not None:
        redaction = Redaction(Redactor(None), redact != "off")
    drafts, prepared = make_drafts(values, submitter, redaction, most_kept), []
    # One system call, since each lets other threads take the GIL.
    seeds = os.urandom(SEED_SIZE * len(drafts))
    for start, draft in zip(range(0, len(seeds), SEED_SIZE), drafts, strict=True):
        entry, seed = draft.entry, seeds[start : start + SEED_SIZE]
        digests, key = open_commitment(entry, seed), identity(entry)
        prepared.append(tuple.__new__(PreparedEntry, (draft, seed, digests, key, key and retry_tag(key))))
    return PreparedBatch(prepared, redact, keep_text)
