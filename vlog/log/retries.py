"""Finding what the log already holds: retried entries, and the rows of other chains."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from operator import attrgetter

import orjson

from vlog.entry.fields import ZERO_HASH, Entry
from vlog.entry.receipt import Placement
from vlog.entry.schema import Draft
from vlog.errors import EvidenceError
from vlog.log.stored import check_row
from vlog.store.sql import Snapshot
from vlog.tlog.tree import Tree

Identity = tuple[object, ...]
SentHashes = dict[str | None, tuple[int, str]]
"""Each source's last seq and hash, in memory only: with redaction on, the log stores no source hash."""

_REMEMBERED_SOURCES = 1000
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
        by_id, by_source = [], []
        for entry, tag in self._forms(drafts):
            if entry.source_seq is not None:
                by_source.append((entry.source, entry.source_seq, tag, entry.timestamp_ms))
            else:
                by_id.append((entry.id, tag, entry.timestamp_ms))
        for seq in sorted({*snapshot.first_with_id(by_id), *snapshot.first_from_source(by_source)}):
            # An altered row is no duplicate: the entry is recorded again rather than lost.
            with suppress(EvidenceError):
                for row in snapshot.rows(seq, seq):
                    self.add(identity(row.entry), check_row(tree(), row).entry)

    def _forms(self, drafts: Sequence[Draft]) -> Iterator[tuple[Entry, int]]:
        for draft, tag in zip(drafts, self.tags, strict=True):
            if tag is not None:
                yield draft.entry, tag
                if draft.other_form:
                    yield draft.other_form, retry_tag(identity(draft.other_form)) or 0

    def find(self, key: Identity, draft: Draft) -> Placement | None:
        time = draft.entry.timestamp_ms
        entry = self._entries.get((key, time))
        if entry is None and draft.other_form:
            entry = self._entries.get((identity(draft.other_form), time))
        return entry and Placement(entry.seq, entry.hash, True, entry.source_check)

    def add(self, key: Identity | None, entry: Entry) -> None:
        self._entries.setdefault((key, entry.timestamp_ms), entry)
        self._entries.setdefault((key, None), entry)


class SourceChains:
    """Re-checks navra's rows against those that came before them from the same source."""

    def __init__(self, snapshot: Snapshot, drafts: Sequence[Draft], sent: SentHashes) -> None:
        places = {
            (draft.entry.source, draft.link.seq - back) for draft in drafts if draft.link for back in (0, 1)
        }
        self._hashes = snapshot.source_hashes(list(places))
        self._sent = sent

    def check(self, draft: Draft) -> str | None:
        """The worst thing found about a new row."""
        source, link = draft.entry.source, draft.link
        if link is None:
            return None
        if (source, link.seq) in self._hashes:
            return "rewritten"
        if not link.holds:
            return "bad_hash"
        if link.seq <= 1:
            return "ok" if link.prev_hash == ZERO_HASH else "bad_link"
        if (source, link.seq - 1) not in self._hashes:
            return "gap"
        expected = self._hashes[source, link.seq - 1]
        if expected is None and (sent := self._sent.get(source)) and sent[0] == link.seq - 1:
            expected = sent[1]
        return "ok" if expected in (None, link.prev_hash) else "bad_link"

    def add(self, draft: Draft, duplicate: bool) -> None:
        if draft.link is not None:
            if not duplicate:
                self._hashes[draft.entry.source, draft.link.seq] = draft.entry.source_hash
            if len(self._sent) > _REMEMBERED_SOURCES:
                self._sent.clear()
            self._sent[draft.entry.source] = (draft.link.seq, draft.link.hash)
