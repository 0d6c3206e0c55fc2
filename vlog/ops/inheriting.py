"""What a successor takes over: what was removed from other chains and, on request, settings and holds."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from vlog.api.removals import Hold
from vlog.entry.fields import LOCAL_SUBMITTER, Entry, parse_details
from vlog.errors import EvidenceError
from vlog.keys.secrets import fingerprint_key, xor
from vlog.log.checked import fingerprints
from vlog.log.checked.events import HOLD_EVENTS, INHERIT, SETTING_SET, Config, events_after
from vlog.log.checked.rows import check_row, own_tree
from vlog.log.log import Log

_AN_EVENT = 2000


class Inheritance(NamedTuple):
    """What is left of the old log."""

    config: Config
    pseudonym_key: bytes | None
    """None if its signing key is lost. Fingerprints and holds on sessions and people are then unreadable."""
    events: Callable[[], Iterable[Entry]]
    erased_rows: Callable[[], Iterable[Entry]]
    """What remains of them. Format 1 kept no fingerprint of those that can still be named."""

    def kept_holds(self) -> list[Hold]:
        """A hold on seqs stays with the log whose seqs they are."""
        return [hold for hold in self.config.holds.values() if hold.pseudonym and self.pseudonym_key]

    def loses_fingerprints(self) -> bool:
        return self.pseudonym_key is None and any(map(fingerprints.listed_in, self.events()))


def stored_events(log: Log) -> Iterator[Entry]:
    with suppress(EvidenceError), log.store.read() as snapshot:  # What is damaged is part of the loss.
        yield from events_after(snapshot, own_tree(snapshot), snapshot.head().last_event, 0)


def erased_rows(log: Log, config: Config) -> Iterator[Entry]:
    with suppress(EvidenceError), log.store.read() as snapshot:
        tree = own_tree(snapshot)
        erased_ids = fingerprints.ErasedIds(config)
        for erasure in config.erasures:
            for row in (row for span in erasure.ranges for row in snapshot.rows(*span)):
                if row.entry.source_seq is not None:
                    yield erased_ids.undated(check_row(tree, row).entry)


def _fingerprints(inheritance: Inheritance, key: bytes) -> Iterator[tuple[list[str], int]]:
    """Some at a time, each with a time that all their rows are dated before."""
    for event in inheritance.events() if inheritance.pseudonym_key else ():
        if listed := fingerprints.listed_in(event):
            yield listed, parse_details(event.details or "")["fingerprinted_until_ms"]
    rows = iter(inheritance.erased_rows())
    while some := list(islice(rows, _AN_EVENT)):
        yield fingerprints.of_removed(key, some)


def inherit(log: Log, inheritance: Inheritance, keep_config: bool) -> None:
    """Log it in the successor, which has only its first entry."""
    by, old, old_key = LOCAL_SUBMITTER, inheritance.config, inheritance.pseudonym_key
    with log.sequencer.commit() as commit:
        own_key, first = commit.pseudonym_key(), old.marks.details()
        if keep_config and old_key and inheritance.kept_holds():
            own_key, first["mask"] = old_key, xor(own_key, old_key).hex()
        key = fingerprint_key(old_key, old.fingerprint_mask) if old_key else fingerprint_key(own_key, b"")
        batches = _fingerprints(inheritance, key)
        batch = next(batches, None)
        if first or batch:
            mask = xor(fingerprint_key(own_key, b""), key).hex()
            commit.log_event(INHERIT, by=by, fingerprint_mask=mask, **first)
        for name, setting in old.settings.items() if keep_config else ():
            commit.log_event(SETTING_SET, by=by, name=name, value=setting.value)
        for hold in inheritance.kept_holds() if keep_config else ():
            commit.log_event(
                HOLD_EVENTS[hold.on], by=by, reason=hold.reason, on=hold.on, pseudonym=hold.pseudonym
            )
    while batch:
        with log.sequencer.commit() as commit:
            for _ in range(20):
                if batch:
                    members = fingerprints.members(*batch, commit.config.fingerprinted_until_ms)
                    commit.log_event(INHERIT, by=by, skip_to=commit.config.last_needed, **members)
                    batch = next(batches, None)
