"""Which stored heads are believed, and what a process remembers of those that it has verified."""

import os

import pytest

from tests.log.tamper import edit, fill, remove, restore, save
from tests.log.timing import fill_unseen, unseen_writer
from vlog.api.removals import Selector
from vlog.errors import EvidenceError
from vlog.keys.signers import SeedSigner
from vlog.log.checked.tip import VerifiedTip
from vlog.log.log import Log
from vlog.ops.successor import SuccessorOptions, start_successor
from vlog.tlog.checkpoint import check_signed


def test_heads_are_signed_by_the_keys_that_are_not_retired(log):
    old, new = log.key(), log.rotate_key(None)
    assert check_signed(fill(log, 1).checkpoint, [old, new]) == [old, new]
    log.retire_key()
    assert check_signed(fill(log, 1).checkpoint, [old, new]) == [new]


@pytest.mark.parametrize("column", ["mac", "vkey"])
def test_an_altered_head_is_refused_even_if_it_was_read_without_the_key(folder, log, column):
    fill_unseen(folder, 1)
    other = str(SeedSigner(log.key().name, os.urandom(32)).vkey)
    edit(folder, f"UPDATE head SET {column} = ?", (bytes(32) if column == "mac" else other,))
    key = (folder / "key").rename(folder / "elsewhere")
    assert not isinstance(log.history.current_tip(), VerifiedTip)
    key.rename(folder / "key")
    with pytest.raises(EvidenceError, match="head was altered"):
        log.config()


@pytest.mark.sqlite
def test_a_sealed_key_checks_its_own_heads_and_no_others(folder):
    old = save(folder)
    with Log(folder) as log:
        log.rotate_key(None)
        log.retire_key()
    sealed = start_successor(folder, None, SuccessorOptions(force=True)).sealed
    edit(sealed, "UPDATE head SET mac = ?", (bytes(32),))
    with Log(sealed) as log, pytest.raises(EvidenceError, match="head was altered"):
        log.config()
    restore(sealed, old)
    with Log(sealed) as log, log.store.read() as snapshot:
        assert not isinstance(log.history.tips.of(snapshot), VerifiedTip)


@pytest.mark.parametrize("more", [0, 1])
def test_nothing_is_kept_of_the_configuration_of_another_history(folder, log, more):
    empty = save(folder)
    with unseen_writer(folder) as other:
        other.create_token("lost", ["read"])
    assert [token.name for token in log.tokens()] == ["lost"]
    restore(folder, empty)
    with unseen_writer(folder) as other:
        other.set_setting("redact", "on")
        fill(other, more)
    assert (log.tokens(), log.last_known_redact()) == ([], "on")


@pytest.mark.sqlite
def test_a_last_entry_that_lost_parts_without_an_event_is_refused(folder):
    with unseen_writer(folder) as other:
        fill(other, 1, obo_sub="alice")
        whole = save(folder)
        other.erase(Selector(obo_sub="alice"), (), "request", False)
    [row] = edit(folder, "SELECT * FROM blackbox WHERE seq = 1")
    restore(folder, whole)
    edit(folder, f"REPLACE INTO blackbox VALUES ({', '.join('?' * len(row))})", row)
    with Log(folder) as log, pytest.raises(EvidenceError, match="part of the last entry"):
        log.config()


@pytest.mark.sqlite
def test_a_last_entry_may_be_removed_by_a_successor(folder):
    fill_unseen(folder, 1)
    sealed = start_successor(folder, None, SuccessorOptions(force=True)).sealed
    with Log(sealed) as log:
        log.expire(None, 1, "expiry", False)
    with Log(sealed) as log:
        assert log.history.current_tip().last_hash is None


def test_a_reader_behind_does_not_bring_back_an_old_setting(folder, log):
    with log.store.read() as behind:
        behind.head()
        with Log(folder) as other:
            other.set_setting("redact", "on")
        log.config()
        assert log.history.tips.of(behind).config.setting("redact") is None
    assert log.last_known_redact() == "on"


def test_a_reader_behind_verifies_nothing_again(log):
    tips = log.history.tips
    fill(log, 1)
    with log.store.read() as behind:
        tip = tips.of(behind)
        fill(log, 1)
        for _ in range(8):
            log.sequencer.sign_newest()
        assert tips.of(behind) is tip


def test_events_are_not_read_again_when_others_append(folder, log):
    log.set_setting("redact", "on")
    config = log.history.current_tip().config
    fill_unseen(folder, 1)
    assert log.history.current_tip().config is config


def test_a_copy_without_its_key_remembers_the_tip_but_not_as_authentic(folder):
    fill_unseen(folder, 1)
    remove(folder, "key")
    with Log(folder) as log:
        tip, tips = log.history.current_tip(), log.history.tips
        assert log.history.current_tip() is tip
        assert tips.last_config() is tip.config and tips.newest is None
