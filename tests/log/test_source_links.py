"""Which hash a row of navra's chain is checked against."""

from tests.log.rows import expire
from tests.log.tamper import append
from tests.log.test_retries import chain, checks, row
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
