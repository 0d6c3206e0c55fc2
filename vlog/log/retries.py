"""Finding what the log already holds: retried entries, and the rows of other chains."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from hashlib import sha256
from operator import attrgetter

import orjson

from vlog.entry.fields import ZERO_HASH, Entry
from vlog.entry.schema import Draft
from vlog.errors import EvidenceError
from vlog.log.stored import check_row
from vlog.store.sql import Snapshot
from vlog.tlog.tree import Tree

Identity = tuple[object, ...]
_SET_BY_LOG = {"seq", "logged_at_ms", "timestamp_ms", "source_check", "prev_hash", "hash"}
_SET_BY_CARRIER = {"submitter", "id", "source_prev_hash", "source_hash"}
_sent = attrgetter(*(name for name in Entry._fields if name not in _SET_BY_LOG))
_sourced = attrgetter(*(name for name in Entry._fields if name not in _SET_BY_LOG | _SET_BY_CARRIER))


def identity(entry: Entry) -> Identity | None:
    """What must match, besides the timestamp, for an entry to be a duplicate. None if it never is."""
    if entry.source_seq is not None:
        return tuple(_sourced(entry))
    return None if entry.id is None else tuple(_sent(entry))


def retry_tag(key: Identity | None) -> int | None:
    """Narrows the index, so that an id reused for much other content stays cheap to look up."""
    return None if key is None else int.from_bytes(sha256(orjson.dumps(key)).digest()[:6]) >> 1


class Earlier:
    """The entries that some drafts may repeat, looked up together, and then the drafts as they are placed."""

    def __init__(self, snapshot: Snapshot, tree: Callable[[], Tree], drafts: Sequence[Draft]) -> None:
        self.identities = [identity(draft.entry) for draft in drafts]
        self.tags = list(map(retry_tag, self.identities))
        self._entries: dict[tuple[Identity | None, int | None], Entry] = {}
        by_id, by_source, places = [], [], set()
        for (entry, holds), tag in zip(drafts, self.tags, strict=True):
            if tag is not None and entry.source_seq is not None:
                by_source.append((entry.source, entry.source_seq, tag, entry.timestamp_ms))
                if holds is not None:
                    places |= {(entry.source, entry.source_seq), (entry.source, entry.source_seq - 1)}
            elif tag is not None:
                by_id.append((entry.id, tag, entry.timestamp_ms))
        self._source_hashes = snapshot.source_hashes(list(places))
        for seq in sorted({*snapshot.first_with_id(by_id), *snapshot.first_from_source(by_source)}):
            # An altered row is no duplicate: the entry is recorded again rather than lost.
            with suppress(EvidenceError):
                for row in snapshot.rows(seq, seq):
                    self._remember(identity(row.entry), check_row(tree(), row).entry)

    def find(self, key: Identity, timestamp_ms: int | None) -> Entry | None:
        return self._entries.get((key, timestamp_ms))

    def add(self, key: Identity, entry: Entry) -> None:
        self._remember(key, entry)
        if entry.source_seq is not None:
            self._source_hashes[entry.source, entry.source_seq] = entry.source_hash

    def _remember(self, key: Identity | None, entry: Entry) -> None:
        self._entries.setdefault((key, entry.timestamp_ms), entry)
        self._entries.setdefault((key, None), entry)

    def source_check(self, draft: Draft) -> str | None:
        """The worst thing found on checking a new navra row against the rows of its source."""
        entry, holds = draft
        if holds is None or entry.source_seq is None:
            return None
        if (entry.source, entry.source_seq) in self._source_hashes:
            return "rewritten"
        if not holds:
            return "bad_hash"
        before = (entry.source, entry.source_seq - 1)
        if entry.source_seq > 1 and before not in self._source_hashes:
            return "gap"
        expected = self._source_hashes[before] if entry.source_seq > 1 else ZERO_HASH
        return "ok" if entry.source_prev_hash == expected else "bad_link"
