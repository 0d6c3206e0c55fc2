"""What an erasure or expiry refuses, spares and reports."""

import json
import shutil
from itertools import count
from types import SimpleNamespace

import pytest

from tests.log.rows import erase
from tests.log.tamper import append, edit, fill, put_back
from tests.support.processes import call
from tests.support.traces import traces
from vlog.api.removals import ERASED_BY_DEFAULT, Removed, Selector
from vlog.entry.fields import PARTS
from vlog.errors import EvidenceError, InputError, NotFoundError, UnavailableError
from vlog.log.audit.stored import audit_folder, own_keys
from vlog.log.checked.salts import disclose_row, pack_salts
from vlog.log.folder import create_log
from vlog.log.log import Log
from vlog.ops.backup import back_up
from vlog.ops.successor import SuccessorOptions, start_successor
from vlog.system.layout import SEALED_FILE


def last_event(log):
    return json.loads(log.entry(log.checkpoint().size).details)


def test_a_removal_takes_the_parts_that_were_named_and_only_once(log):
    fill(log, 3)
    erase(log, 1)
    erase(log, 2, "subject")
    assert [log.entry(seq).removed for seq in (1, 2, 3)] == [ERASED_BY_DEFAULT, ("subject",), ()]
    assert log.erase(Selector((1, 1)), (), "request", False) == Removed(0, 0, None, None, 0)
    erase(log, 2)
    erase(log, 3, *PARTS)
    assert edit(log.folder, "SELECT seq FROM blackbox WHERE seq < 4 ORDER BY seq") == [(1,), (2,)]
    found = audit_folder(log, own_keys(log), lambda *_: None, [])
    assert (found.erased, found.expired) == (2, 1)


@pytest.mark.parametrize(
    ("order", "error", "cause"),
    [
        (lambda log: log.erase(Selector((1, 1)), (), " ", False), InputError, "give a reason"),
        (lambda log: log.erase(Selector((1, 3)), (), "r", False), NotFoundError, "3"),
        (lambda log: log.erase(Selector((2, 2)), (), "r", False), InputError, "is a log event"),
        (lambda log: log.erase(Selector((1, 1)), (), "for Alice", False), InputError, "names the person"),
        (lambda log: log.expire(None, 1, " ", False), InputError, "give a reason"),
        (lambda log: log.expire(None, 3, "r", False), NotFoundError, "3"),
        (lambda log: log.expire(None, None, "r", False), InputError, "exactly one"),
        (lambda log: log.expire("1d", 1, "r", False), InputError, "exactly one"),
    ],
)
def test_a_bad_order_changes_nothing(log, order, error, cause):
    append(log, call(obo_sub="alice"))
    log.create_token("t", ["read"])
    with pytest.raises(error, match=cause):
        order(log)
    assert log.checkpoint().size == 2


def test_a_range_may_start_at_a_log_event_or_an_expired_entry(log):
    log.create_token("t", ["read"])
    fill(log, 2)
    log.expire(None, 2, "expiry", False)
    assert log.erase(Selector((1, 3)), (), "request", True) == Removed(1, 0, 3, 3, 1)
    assert log.erase(Selector((2, 3)), (), "request", False) == Removed(1, 0, 3, 3, 1)


def test_a_run_waits_for_its_last_entry_but_a_week_at_most(log):
    append(log, call(run_id="long"), call(), call(run_id="ended"))
    log.clock.step(30)
    append(log, call(run_id="long"))
    assert log.expire("29d", None, "expiry", False) == Removed(2, 0, 2, 3, 1)
    assert log.expire("23d", None, "expiry", False).entries == 0
    log.clock.ms += 1
    assert log.expire("23d", None, "expiry", False) == Removed(1, 0, 1, 1, 1)


def test_a_run_is_split_only_if_it_loses_a_context_and_keeps_another(log):
    fill(log, 2, run_id="r")
    erase(log, 1)
    assert "split_runs" not in last_event(log)
    erase(log, 1, "context")
    assert last_event(log)["split_runs"] == [2]
    assert edit(log.folder, "SELECT seq FROM split_runs") == [(2,)]
    erase(log, 2, "context")
    assert "split_runs" not in last_event(log)


def test_a_row_made_to_look_erased_does_not_slip_out_of_a_hold(log):
    append(log, call(obo_sub="alice"))
    log.add_hold(Selector(obo_sub="alice"), "case")
    with log.store.read() as snapshot:
        salts = pack_salts(disclose_row(snapshot.row(1)).hide({"subject"}))
    edit(log.folder, "UPDATE blackbox SET obo_sub = NULL, salts = ? WHERE seq = 1", (salts,))
    with pytest.raises(EvidenceError, match="subject part of seq 1 is missing, and no removal was logged"):
        log.expire(None, 1, "expiry", False)


def test_a_hold_that_comes_just_before_the_lock_protects(log, monkeypatch):
    fill(log, 1)
    write = log.store.write

    def after_a_hold():
        monkeypatch.setattr(log.store, "write", write)
        with Log(log.folder, log.clock) as other:
            other.add_hold(Selector((1, 1)), "case")
        return write()

    monkeypatch.setattr(log.store, "write", after_a_hold)
    assert log.expire(None, 1, "expiry", False) == Removed(0, 1, None, None, 0)
    assert log.entry(1).removed == ()


def test_the_result_adds_up_the_steps_until_it_is_stopped(log):
    fill(log, 1001)
    log.add_hold(Selector((1001, 1001)), "case")
    assert log.expire(None, 1001, "expiry", True) == Removed(1000, 1, 1, 1000, 2)
    assert log.expire(None, 1001, "expiry", True, go_on=lambda: False) == Removed(500, 0, 1, 500, 1)


def test_after_a_slow_step_other_writers_get_a_short_turn(log, monkeypatch):
    pauses = []
    slow = SimpleNamespace(monotonic=count(step=10).__next__, sleep=pauses.append)
    monkeypatch.setattr("vlog.log.admin.removing.time", slow)
    fill(log, 1)
    erase(log, 1)
    assert pauses == [0.2]


def test_a_removal_leaves_no_bytes_and_warns_of_a_copy_that_keeps_them(log, caplog):
    append(log, call(session_id="s", tool_args="SECRET"), call())
    assert log.erase(Selector(session="s"), (), "request", False).entries == 1
    assert not traces(log.folder.parents[1], "SECRET")
    (log.folder / SEALED_FILE).touch()
    log.expire(None, 2, "expiry", True)
    assert log.erase(Selector((2, 2)), (), "request", True).entries == 1
    assert not caplog.text
    erase(log, 2)
    assert "keeps what was removed" in caplog.text


@pytest.mark.sqlite
def test_an_expiry_is_repeated_after_a_restore_despite_a_later_hold_or_a_name(vlog, tmp_path):
    create_log(vlog.folder)
    with Log(vlog.folder) as log:
        append(log, call(obo_sub="retention", tool_args="SECRET"))
        back_up(log, tmp_path / "copy", False)
        assert log.expire(None, 1, "retention 1d", False).entries == 1
        log.add_hold(Selector((1, 1)), "case")
    put_back(vlog.folder, tmp_path / "copy")
    with Log(start_successor(vlog.folder, None, SuccessorOptions()).sealed) as sealed:
        assert sealed.remove_again() == 1
        assert not traces(vlog.directory, "SECRET")
        shutil.rmtree(vlog.folder)
        with pytest.raises(UnavailableError, match="successor's folder beside it"):
            sealed.expire(None, 1, "expiry", True)
