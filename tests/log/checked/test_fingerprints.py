"""Which fingerprints a removal lists, and how little their index is trusted."""

import json

import pytest

from tests.log.rows import NOON, claw_row, erase, erase_as_release_1, expire, repeats
from tests.log.tamper import append, edit, remove
from tests.log.write.test_retries import chain, checks
from tests.support.processes import call
from vlog.errors import EvidenceError
from vlog.log.audit.stored import audit_folder, own_keys
from vlog.log.log import Log
from vlog.ops.successor import SuccessorOptions, start_successor

DAY = 86_400_000


def audit(log):
    return audit_folder(log, own_keys(log), lambda *_: None, [])


def details(log, seq):
    return json.loads(log.entry(seq).details)


@pytest.fixture
def expired(log):
    """A row that was seq 1. Seq 2 is its removal."""
    [sent] = chain(1)
    append(log, sent)
    expire(log, 1)
    return sent


def test_a_removal_is_indexed_at_once(folder, log, expired):
    assert edit(folder, "SELECT event_seq FROM fingerprints") == [(2,), (2,)]
    assert audit(log).expired == 1
    assert repeats(log, expired) == [True]


def test_other_entries_leave_no_fingerprint(log):
    append(log, call(id="a", timestamp_ms=NOON))
    expire(log, 1)
    assert "fingerprints" not in details(log, 2)


def test_the_latest_row_stays_known_when_its_expiry_is_skipped(folder, log):
    rows = [call(source="gw", source_seq=seq, timestamp_ms=NOON - seq * DAY) for seq in range(3)]
    append(log, *rows)
    expire(log, 2)
    expire(log, 3)
    with Log(folder) as restarted:
        assert repeats(restarted, *rows) == [True] * 3


def test_the_last_seq_that_a_source_lost_is_known(folder, log):
    one, two, three = chain(3)
    append(log, one, two)
    expire(log, 2)
    with Log(folder) as restarted:
        assert checks(restarted, three) == ["unchecked"]


@pytest.mark.parametrize("before", [False, True], ids=["whole", "erased in part by release 1"])
def test_a_claw_row_gets_no_fingerprint_by_its_seq_once_its_id_is_erased(log, before):
    append(log, claw_row(), claw_row("b", 2))
    for seq in (1, 2):
        if before:
            erase_as_release_1(log, seq, "subject")
        erase(log, seq)
    expire(log, 2)
    assert len(details(log, log.checkpoint().size)["fingerprints"]) == 16  # The source's last place.
    assert repeats(log, claw_row(), claw_row("twin")) == [True, False]


def test_a_claw_row_that_release_1_erased_gets_its_fingerprint_on_expiry(log):
    append(log, claw_row())
    erase_as_release_1(log, 1)
    expire(log, 1)
    assert repeats(log, claw_row()) == [True]


def test_a_claw_row_is_known_by_its_id_after_expiry(log):
    append(log, claw_row())
    expire(log, 1)
    assert repeats(log, claw_row(seq=7), claw_row("twin")) == [True, False]


def test_what_is_left_of_an_erased_row_outlasts_the_key(folder):
    with Log(folder) as log:
        append(log, *chain(1))
        erase(log, 1)
    remove(folder, "key")
    start_successor(folder, None, SuccessorOptions(force=True))
    with Log(folder) as log:
        assert repeats(log, *chain(2)) == [True, False]


@pytest.mark.parametrize("seq", [0, 3, 99])
def test_the_index_may_name_only_an_event_of_the_log(folder, log, expired, seq):
    append(log, call(details={"fingerprints": details(log, 2)["fingerprints"]}))
    edit(folder, "UPDATE fingerprints SET event_seq = ?", (seq,))
    with pytest.raises(EvidenceError, match="lacks a fingerprint that seq 2 lists"):
        audit(log)
    assert repeats(log, expired) == [False]


def test_the_audit_misses_a_single_fingerprint(folder, log, expired):
    edit(folder, "DELETE FROM fingerprints WHERE id = (SELECT min(id) FROM fingerprints)")
    with pytest.raises(EvidenceError, match="lacks a fingerprint that seq 2 lists"):
        audit(log)


def test_an_index_that_is_behind_is_no_fault(folder, log, expired):
    edit(folder, "DELETE FROM fingerprints; DELETE FROM fingerprinted")
    assert audit(log).expired == 1
    assert repeats(log, expired) == [True]


def test_a_store_that_must_stay_in_format_1_is_searched_without_an_index(folder, log, monkeypatch):
    monkeypatch.setattr("vlog.store.snapshot.Snapshot.format", lambda _: 1)
    rows = chain(4)
    append(log, rows[0])
    expire(log, 1)
    assert edit(folder, "SELECT id FROM fingerprints") == []
    assert repeats(log, rows[0]) == [True]
    assert checks(log, rows[3]) == ["gap"]
