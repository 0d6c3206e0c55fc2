"""When retention does a pass, when it distrusts the clock, and when it scrubs the files."""

import json
import logging
from unittest.mock import Mock

import pytest

from tests.log.tamper import fill
from tests.ops.retention.test_retention import kept
from vlog.errors import UnavailableError
from vlog.ops.retention import Retention

HOUR = 3600
DAY = 24 * HOUR


@pytest.fixture
def wait(log, monkeypatch):
    """Lets seconds pass on both clocks."""
    monkeypatch.setattr("vlog.ops.retention.monotonic", monotonic := Mock(return_value=0))

    def passing(seconds):
        log.clock.ms += seconds * 1000
        monotonic.return_value += seconds

    return passing


@pytest.fixture
def scrub(log, monkeypatch):
    monkeypatch.setattr(log.store, "scrub", counted := Mock(wraps=log.store.scrub))
    return counted


def started(log, keep="1d"):
    """A retention that has done a pass, and left one entry."""
    fill(log, 1)
    log.set_setting("retention", keep)
    (retention := Retention()).tend(log)
    assert kept(log) == [1]
    return retention


def test_nothing_expires_unless_it_is_on(log, wait):
    fill(log, 1)
    Retention().tend(log)
    log.set_setting("retention", "off")
    wait(DAY)
    Retention().tend(log)
    assert kept(log) == [1]


@pytest.mark.parametrize(("keep", "period"), [(DAY, HOUR), (HOUR, 360)])
def test_a_pass_comes_each_hour_or_tenth_of_the_time(log, wait, caplog, keep, period):
    caplog.set_level(logging.INFO)
    retention = started(log, f"{keep}s")
    for seconds in (keep - 1, period - 1):
        wait(seconds)
        retention.tend(log)
    assert (kept(log), caplog.messages) == ([1], [])
    wait(1)
    retention.tend(log)
    assert (kept(log), caplog.messages) == ([], ["Expired 1 entries"])


def test_a_new_setting_is_applied_at_once(log, wait):
    retention = started(log)
    wait(2)
    log.set_setting("retention", "1s")
    retention.tend(log)
    assert kept(log) == []


@pytest.mark.parametrize("more_ms", [0, 1])
def test_a_jump_of_over_an_hour_pauses_it_until_it_is_set_again(log, wait, caplog, more_ms):
    retention = started(log)
    wait(DAY)
    log.clock.ms += HOUR * 1000 + more_ms
    retention.tend(log)
    retention.tend(log)
    assert len(kept(log)) == caplog.text.count("is paused") == more_ms
    log.set_setting("retention", "1d")
    retention.tend(log)
    assert kept(log) == []


@pytest.mark.parametrize(("days", "left"), [(7, []), (8, [1])])
def test_a_restart_allows_a_week_from_the_last_pass(log, wait, days, left):
    retention = started(log, "35d")
    wait(30 * DAY)
    retention.tend(log)
    wait(days * DAY)
    Retention().tend(log)
    assert kept(log) == left


@pytest.mark.parametrize("setting_seq", [1, 3])
def test_a_reading_under_another_setting_vouches_for_nothing(log, wait, setting_seq):
    started(log)
    wait(8 * DAY)
    state = {"format": 1, "setting_seq": setting_seq, "wall_ms": log.clock()}
    (log.folder / "retention").write_text(json.dumps(state))
    Retention().tend(log)
    assert kept(log) == [1]


def test_a_newer_file_is_refused(log):
    started(log)
    (log.folder / "retention").write_text('{"format": 2}')
    with pytest.raises(UnavailableError, match="newer format"):
        Retention().tend(log)


def test_after_the_first_pass_only_one_that_removes_scrubs(log, wait, scrub):
    retention = started(log)
    for seconds, scrubs in ((HOUR, 1), (DAY, 2)):
        wait(seconds)
        retention.tend(log)
        assert scrub.call_count == scrubs


def test_a_pass_that_is_stopped_leaves_its_scrub_to_the_next(log, wait, scrub):
    retention = started(log)
    wait(2 * DAY)
    retention.tend(log, lambda: False)
    assert (kept(log), scrub.call_count) == ([], 1)
    wait(HOUR)
    retention.tend(log)
    assert scrub.call_count == 2


def test_a_pass_that_a_new_setting_cuts_short_scrubs(log, wait, scrub):
    retention = started(log)
    fill(log, 500)
    wait(2 * DAY)

    def turn_off():
        log.set_setting("retention", "off")
        return True

    retention.tend(log, turn_off)
    assert (kept(log), scrub.call_count) == ([502], 2)
