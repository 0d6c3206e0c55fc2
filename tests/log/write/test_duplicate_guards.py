"""The edges of `duplicate`: what nearly matches is new, and what matches in another form is not."""

import pytest

from tests.log.rows import (
    NOON,
    claw_row,
    erase,
    erase_as_release_1,
    expire,
    log_old_expiry,
    repeats,
    short_digest,
)
from tests.log.tamper import append, edit
from tests.log.write.test_retries import chain, placed
from tests.support.processes import call
from vlog.store.snapshot import ERASED_TAG


def test_only_an_entry_that_can_be_repeated_has_a_retry_tag(folder, log):
    append(log, call(), call(id="a"))
    erase(log, 1)
    erase(log, 2)
    assert edit(folder, "SELECT retry_tag FROM blackbox WHERE seq < 3 ORDER BY seq") == [
        (None,),
        (ERASED_TAG,),
    ]


def test_a_field_is_in_doubt_from_the_shortest_length_that_a_clip_leaves(log):
    whole = call(id="a", session_id="x" * 4092)
    one, other = (call(id="a", session_id="x" * 4093 + end) for end in "😀😁")
    assert repeats(log, whole, whole, one, other) == [False, True, False, False]


def test_a_marker_is_plain_text_to_a_log_that_never_redacted(log):
    sent = call(id="a", tool_args="[REDACTED:email]")
    assert repeats(log, sent, sent) == [False, True]


def test_a_redaction_past_the_clip_leaves_nothing_to_compare(log):
    log.set_setting("redact", "on")
    ann, bob, clean = (call(id="a", tool_args="x " * 2100 + end) for end in ("ann@x.org", "bob@x.org", "y"))
    assert repeats(log, ann, bob, clean, clean) == [False, False, False, True]


@pytest.mark.parametrize("settings", [("on", "off"), ("off", "on")])
def test_a_retry_matches_the_form_that_the_other_setting_stored(log, settings):
    for setting, expected in zip(settings, (False, True), strict=True):
        log.set_setting("redact", setting)
        assert repeats(log, call(id="a", tool_args="ann@x.org", timestamp_ms=5)) == [expected]


def test_an_erased_entry_stands_for_no_undated_one_in_the_same_batch(log):
    sent = call(id="a", obo_sub="alice", timestamp_ms=5)
    append(log, sent)
    erase(log, 1, "subject")
    assert repeats(log, sent, call(id="a")) == [True, False]


def test_a_duplicate_says_whether_another_submitted_it(log):
    rows = chain(1)
    placed(log, *rows, by="gw")
    answers = log.submit([log.prepare(lambda: rows, by, None) for by in ("gw", "other")])
    assert [answer.placements[0].of_another for answer in answers] == [False, True]


def test_what_is_left_of_an_erased_row_tells_it_from_another_at_its_place(log):
    [erased] = chain(1)
    other = {**erased, "outcome": "denied"}
    append(log, erased)
    erase(log, 1)
    assert placed(log, erased, other) == [(1, True), (3, False)]
    expire(log, 1)
    assert repeats(log, erased, other) == [True, True]


def test_an_undated_row_is_new_after_an_expiry(log):
    [sent] = chain(1)
    append(log, sent)
    expire(log, 1)
    assert repeats(log, sent, {**sent, "timestamp_ms": None}) == [True, False]


def test_a_claw_row_is_the_same_wherever_its_export_began(log):
    append(log, claw_row())
    assert placed(log, claw_row(seq=7, check="unchecked")) == [(1, True)]
    assert repeats(log, claw_row(), claw_row(seq=7, timestamp_ms=None)) == [True, False]


def test_a_hash_tells_claw_rows_apart_only_if_both_have_one(log):
    append(log, claw_row())
    assert repeats(log, claw_row(source_hash=None), claw_row(source_hash="b")) == [True, False]
    [first] = chain(1)
    assert repeats(log, first, {**first, "hash": "b"}) == [False, True]


@pytest.mark.parametrize(
    "fields",
    [
        {"details": {"type": "t", "id": "a"}},
        {"details": {"type": "t", "id": "a", "request": {"chain_check": "ok"}}},
        {"kind": "tool_call", "tool_name": "t"},
    ],
    ids=["no check", "a check in the request", "a call"],
)
def test_any_other_row_is_known_by_its_seq(log, fields):
    one, two, three = (claw_row(seq=seq, **fields) for seq in (1, 2, 3))
    assert repeats(log, one) + repeats(log, one, two) == [False, True, False]
    expire(log, 2)
    assert repeats(log, one, three) == [True, False]


def test_an_entry_with_no_source_seq_is_no_claw_row(log):
    plain = claw_row(seq=None, id="a")
    assert repeats(log, plain) + repeats(log, claw_row()) == [False, False]
    assert repeats(log, claw_row(), {**plain, "id": "b"}) == [True, False]


def test_an_erased_claw_row_stands_only_for_itself(log):
    append(log, claw_row())
    erase(log, 1)
    assert repeats(log, claw_row(), claw_row(seq=7), claw_row("twin")) == [True, True, False]


def test_a_claw_row_that_release_1_erased_is_known_by_what_is_left(log):
    append(log, claw_row())
    erase_as_release_1(log, 1)
    assert placed(log, claw_row(), claw_row(seq=7)) == [(1, True), (1, True)]
    expire(log, 1)
    assert repeats(log, claw_row()) == [True]


def test_release_1s_word_on_a_row_is_taken_and_that_on_a_range_can_be_overruled(log):
    marks, singles = {short_digest("gw"): [1, NOON]}, [short_digest("gw", 3, 3)]
    log_old_expiry(log, marks=marks, singles=singles)
    for despite, expected in ((False, (True, True)), (True, (False, False))):
        [answer] = log.submit([log.prepare(lambda: chain(3), "local", None, despite)])
        found = [(placement.removed, placement.by_mark) for placement in answer.placements]
        assert found == [expected, (False, False), (True, False)]
