"""Finding what the log already holds: retried entries, and the rows of other chains."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from operator import attrgetter

import orjson

from vlog.entry.fields import ZERO_HASH, Entry, without
from vlog.entry.receipt import Placement
from vlog.entry.schema import Draft
from vlog.errors import EvidenceError
from vlog.log.events import Config
from vlog.log.marks import Marks
from vlog.log.stored import check_row
from vlog.store.sql import ERASED_TAG, Snapshot
from vlog.tlog.tree import Tree

Identity = tuple[object, ...]
_Key = tuple[Identity | None, int | None, tuple[str, ...]]
"""An identity, a timestamp or None for any, and the parts that were removed."""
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


def stored_tag(entry: Entry) -> int | None:
    key = identity(entry)
    return ERASED_TAG if key is not None and entry.removed else retry_tag(key)


class Earlier:
    """The entries that some drafts may repeat, looked up together, and then the drafts as they are placed."""

    def __init__(
        self,
        snapshot: Snapshot,
        tree: Callable[[], Tree],
        config: Config,
        tagged: Sequence[tuple[Draft, int]],
    ) -> None:
        self._marks = config.marks
        self._erasures: set[tuple[str, ...]] = set()
        self._placements: dict[_Key, Placement] = {}
        by_id, by_source = [], []
        for entry, tag in self._forms(tagged):
            if entry.source_seq is not None:
                by_source.append((entry.source, entry.source_seq, tag, entry.timestamp_ms))
            else:
                by_id.append((entry.id, tag, entry.timestamp_ms))
        seqs = {*snapshot.first_with_id(by_id), *snapshot.first_from_source(by_source)}
        if config.has_erasures:
            seqs.update(snapshot.erased_with_id([(key, time) for key, _, time in by_id]))
            seqs.update(snapshot.erased_from_source([(name, seq, time) for name, seq, _, time in by_source]))
        for seq in sorted(seqs):
            # An altered row is no duplicate: the entry is recorded again rather than lost.
            with suppress(EvidenceError):
                for row in snapshot.rows(seq, seq):
                    entry = check_row(tree(), row).entry
                    placement = Placement(entry.seq, entry.hash, True, entry.source_check)
                    self.add(identity(entry), entry.timestamp_ms, placement, entry.removed)
                    if entry.removed:
                        self._erasures.add(entry.removed)

    def _forms(self, tagged: Sequence[tuple[Draft, int]]) -> Iterator[tuple[Entry, int]]:
        for draft, tag in tagged:
            yield draft.entry, tag
            if draft.other_form:
                yield draft.other_form, retry_tag(identity(draft.other_form)) or 0

    def find(self, key: Identity, draft: Draft) -> Placement | None:
        found = self._placements.get((key, draft.entry.timestamp_ms, ()))
        if found is None and (draft.other_form or self._erasures):
            found = next(filter(None, map(self._placements.get, self._other_keys(draft))), None)
        if found is not None:
            return found._replace(duplicate=True)
        event = self._marks.removed_by(draft.entry)
        return None if event is None else Placement(event, None, True, removed=True)

    def _other_keys(self, draft: Draft) -> Iterator[_Key]:
        """After an erasure, the parts that remain decide."""
        for form in filter(None, (draft.entry, draft.other_form)):
            for parts in ((), *self._erasures):
                rest = without(form, parts)
                yield identity(rest), rest.timestamp_ms, parts

    def add(
        self,
        key: Identity | None,
        timestamp_ms: int | None,
        placement: Placement,
        removed: tuple[str, ...] = (),
    ) -> None:
        self._placements.setdefault((key, timestamp_ms, removed), placement)
        self._placements.setdefault((key, None, removed), placement)


class SourceChains:
    """Re-checks navra's rows against those that came before them from the same source."""

    def __init__(self, snapshot: Snapshot, marks: Marks, drafts: Sequence[Draft], sent: SentHashes) -> None:
        self._marks = marks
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
        if (source, link.seq - 1) not in self._hashes and self._marks.expired_through(source) != link.seq - 1:
            return "gap"
        expected = self._hashes.get((source, link.seq - 1))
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
