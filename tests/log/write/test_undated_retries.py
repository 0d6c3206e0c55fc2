"""PostgreSQL cannot compare a time with a column of nulls, so no lookup by time may get only undated entries."""

import pytest

from tests.log.rows import claw_row, erase, repeats
from tests.log.tamper import fill
from tests.support.processes import call


@pytest.mark.parametrize("store", ["sqlite", "postgresql"], indirect=True)
def test_undated_entries_are_recorded_once_in_a_log_with_an_erasure(log):
    fill(log, 1)
    erase(log, 1)
    for sent in (call(id="a"), claw_row(timestamp_ms=None)):
        assert repeats(log, sent) + repeats(log, sent) == [False, True]
