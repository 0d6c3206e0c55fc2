"""What release 1's expiries remember of other chains."""

import json

import pytest

from tests.log.rows import NOON, claw_row, erase_as_release_1, expire, log_old_expiry, repeats, short_digest
from tests.log.tamper import append
from tests.log.write.test_retries import chain, checks
from tests.support.processes import call
from vlog.log.log import Log
from vlog.ops.successor import SuccessorOptions, start_successor

MARKS = {short_digest("gw"): [2, 50]}


def at(seq, time, source="gw"):
    return call(source=source, source_seq=seq, timestamp_ms=time)


def test_a_mark_covers_the_rows_at_or_below_both_its_seq_and_its_time(log):
    log_old_expiry(log, marks=MARKS)
    assert repeats(log, at(2, 50), at(1, 49)) == [True, True]
    assert repeats(log, at(3, 50), at(2, 51), at(2, 50, "other"), at(1, None)) == [False] * 4


def test_a_single_names_one_row(log):
    log_old_expiry(log, singles=[short_digest("gw", 2, 50)])
    assert repeats(log, at(2, 50), at(1, 50), at(2, 49)) == [True, False, False]


def test_the_row_after_a_mark_follows_no_gap(log):
    log_old_expiry(log, marks=MARKS)
    third = chain(3)[2]
    assert checks(log, third, {**third, "source": "other"}) == ["unchecked", "gap"]


def test_a_successor_takes_the_marks_over_and_lists_nothing_empty(folder):
    with Log(folder) as log:
        log_old_expiry(log, marks=MARKS)
    start_successor(folder, None, SuccessorOptions(force=True))
    with Log(folder) as log:
        [placement] = append(log, at(2, 50)).placements
        assert placement.by_mark
        assert "singles" not in json.loads(log.entry(placement.seq).details)


def test_a_mark_covers_claws_rows_by_their_time_alone(log):
    log_old_expiry(log, marks={short_digest("claw"): [2, NOON]})
    assert repeats(log, claw_row("a", 9), claw_row("b", 1, timestamp_ms=NOON + 1)) == [True, False]


@pytest.mark.parametrize("then", ["expiry", "successor"])
def test_a_claw_row_that_release_1_erased_stays_out_under_another_number(folder, then):
    with Log(folder) as log:
        append(log, claw_row("a", 1))
        erase_as_release_1(log, 1)
        if then == "expiry":
            expire(log, 1)
    if then == "successor":
        start_successor(folder, None, SuccessorOptions(force=True))
    with Log(folder) as log:
        assert repeats(log, claw_row("a", 7), claw_row("b", 8, outcome="error")) == [True, False]


def test_another_interaction_that_release_1_erased_is_still_known_by_its_seq(log):
    sent = claw_row(details={"type": "t", "id": "a"})
    append(log, sent)
    erase_as_release_1(log, 1)
    expire(log, 1)
    assert repeats(log, sent) == [True]
