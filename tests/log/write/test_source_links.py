"""Which hash a row of navra's chain is checked against."""

import pytest

from tests.log.rows import NOON, claw_row, erase, expire, log_old_expiry, short_digest
from tests.log.tamper import append
from tests.log.write.test_retries import chain, checks, row
from tests.support.processes import call
from vlog.log.log import Log


def test_a_row_follows_the_rewritten_one_that_came_with_it(log):
    append(log, *chain(1))
    other = row(1, "0" * 64, "other")
    assert checks(log, other, row(2, other["hash"])) == ["rewritten", "ok"]


def test_a_duplicates_hash_never_replaces_the_stored_one(log):
    one, two, three = chain(3)
    append(log, one, two)
    assert checks(log, row(2, "f" * 64), three) == ["ok", "ok"]


def test_a_duplicate_supplies_the_hash_that_redaction_dropped(folder, log):
    one, two = chain(2)
    log.set_setting("redact", "on")
    append(log, one)
    with Log(folder) as restarted:
        assert checks(restarted, one, two) == ["ok"] * 2
        assert checks(restarted, {**two, "hash": "f" * 64}, row(3, "f" * 64)) == ["ok", "unchecked"]


def test_the_row_after_a_bad_one_follows_the_hash_that_it_claimed(log):
    one, two = chain(2)
    log.set_setting("redact", "on")
    assert checks(log, {**one, "tool_args": "edited"}) + checks(log, two) == ["bad_hash", "ok"]


def test_the_hash_of_a_later_row_fills_no_gap(log):
    rows = chain(5)
    assert checks(log, rows[4]) + checks(log, rows[2]) == ["gap", "gap"]


def test_a_row_after_an_expired_one_follows_no_gap(folder, log):
    rows = chain(5)
    append(log, *rows[:2])
    expire(log, 2)
    with Log(folder) as restarted:
        assert checks(restarted, rows[2], rows[4]) == ["unchecked", "gap"]


def test_hashes_are_remembered_for_a_bounded_number_of_sources(log):
    one, two, three = chain(3)
    log.set_setting("redact", "on")
    append(log, one)
    append(log, {**one, "source": "other"})
    assert checks(log, two) == ["ok"]
    append(log, *({**one, "source": f"gw{number}"} for number in range(1000)))
    append(log, {**two, "source": "other"})
    assert checks(log, three) == ["unchecked"]


def test_a_repeat_vouches_for_the_next_link_only_if_its_content_was_compared(folder, log):
    one, two, three = chain(3)
    log.set_setting("redact", "on")
    append(log, one)
    with Log(folder) as restarted:
        assert checks(restarted, one, two)[1] == "ok"
        erase(restarted, 3)
        assert checks(restarted, two, three)[1] == "unchecked"


@pytest.mark.parametrize(
    ("redacted", "check", "expected"),
    [
        ("never", "unchecked", None),
        ("later", "unchecked", None),
        ("always", "ok", None),
        ("always", "unchecked", "unchecked"),
        ("always", "bad_hash", "unchecked"),
    ],
)
def test_a_claw_row_after_a_repeat_that_was_not_confirmed_is_unchecked(log, redacted, check, expected):
    log.set_setting("redact", "on" if redacted == "always" else "off")
    append(log, claw_row("a", 1))
    log.set_setting("redact", "off" if redacted == "never" else "on")
    assert checks(log, claw_row("a", 1, check), claw_row("b", 2), claw_row("c", 3))[1:] == [expected, None]


def test_only_a_sound_claw_row_right_after_such_a_repeat_is_marked(log):
    append(log, claw_row("a", 1))
    erase(log, 1)
    for later in (claw_row("b", 2, "bad_hash"), claw_row("c", 3), claw_row("d", 1), call(source_seq=2)):
        assert checks(log, claw_row("a", 1), {**later, "source": "claw"})[1] is None
    assert checks(log, claw_row("a", 1), claw_row("e", 2))[1] == "unchecked"


def test_a_claw_row_with_no_hash_confirms_nothing(log):
    append(log, claw_row("a", 1))
    assert checks(log, claw_row("a", 1, "unchecked", source_hash=None), claw_row("b", 2))[1] == "unchecked"


def test_an_entry_between_them_does_not_lift_the_doubt_on_a_claw_row(log):
    append(log, claw_row("a", 1))
    erase(log, 1)
    assert checks(log, claw_row("a", 1), call(source="claw"), claw_row("b", 2))[2] == "unchecked"


def test_a_row_after_a_claw_row_of_its_source_has_no_hash_to_follow(log):
    two = chain(2)[1]
    assert checks(log, claw_row("a", 1, source=two["source"]), two)[1] == "unchecked"


def test_a_row_below_a_mark_may_never_have_been_held_and_so_fills_no_gap(log):
    _, two, three = chain(3)
    log_old_expiry(log, marks={short_digest(two["source"]): [5, NOON]})
    below, later = append(log, {**two, "timestamp_ms": NOON}, {**three, "timestamp_ms": NOON + 1}).placements
    assert (below.by_mark, later.source_check) == (True, "gap")
