"""What a log takes from the files beside its database, when the two disagree."""

import pytest

from tests.log.tamper import edit, fill, remove, restore, save
from tests.log.timing import HEADS, fill_unseen, unchanged, unseen_writer
from tests.tlog.reference import Key
from tests.witness.parties import leaves, signed
from vlog.errors import EvidenceError, RollbackError
from vlog.log.log import Log


def token_names(folder):
    with Log(folder) as log:
        return [token.name for token in log.tokens()]


def foreign_head(log, size):
    return signed(leaves(size), Key(log.key().name)).encode()


def test_retired_keys_are_known_from_the_copy_of_the_events_or_the_database(folder, log):
    old = log.key()
    remove(folder, "events")
    with Log(folder) as other:
        assert other.history.known_keys() == [old]
    new = log.rotate_key(None)
    log.retire_key()
    assert log.history.keys == [new]
    with Log(folder) as other:
        assert old in other.history.known_keys()
    remove(folder, "events")
    assert old in log.history.known_keys()


def test_a_copy_without_its_key_serves_no_head_by_another_key(folder):
    remove(folder, "key")
    with Log(folder) as log:
        assert log.checkpoint().size == 0
        edit(folder, "UPDATE head SET checkpoint = ?", (foreign_head(log, 0),))
        with pytest.raises(EvidenceError, match="not this log's"):
            log.checkpoint()


def test_a_checkpoint_file_by_another_key_binds_but_is_not_served(folder, log):
    own = log.checkpoint()
    (folder / "checkpoint.synced").write_bytes(foreign_head(log, 0))
    assert log.checkpoint() == own
    (folder / "checkpoint.synced").write_bytes(foreign_head(log, 1))
    with pytest.raises(RollbackError, match="has 0 entries, but the log has signed a head of 1"):
        fill(log, 1)


@pytest.mark.parametrize("size", [2, 3])
def test_a_running_process_remembers_its_head_and_refuses_a_fork(folder, log, size):
    empty = save(folder)
    fill(log, 2)
    restore(folder, empty)
    remove(folder, *HEADS)
    fill_unseen(folder, size)
    with pytest.raises(RollbackError, match="does not extend the head of 2"):
        log.checkpoint()


def test_the_largest_signed_head_is_served(folder, log):
    fill(log, 1)
    with Log(folder) as other:
        newest = fill(other, 1).checkpoint
    with log.store.write():  # It has no need to sign.
        assert log.checkpoint() == newest


def test_an_altered_head_is_not_called_a_rollback(folder):
    with Log(folder) as log:
        fill(log, 2)
    edit(folder, "UPDATE head SET size = 1")
    with Log(folder) as log, pytest.raises(EvidenceError, match="head was altered"):
        log.config()


def test_a_database_from_before_the_key_gives_no_configuration_of_its_own(folder):
    old = save(folder)
    with Log(folder) as log:
        log.create_token("later", ["read"])
        log.rotate_key(None)
        log.retire_key()
    restore(folder, old)
    assert token_names(folder) == ["later"]
    (folder / "events").unlink()
    with pytest.raises(RollbackError):
        token_names(folder)


@pytest.mark.parametrize("seen", [False, True])
def test_the_copy_of_the_events_alone_stops_a_running_process(folder, log, seen):
    empty = save(folder)
    log.checkpoint()
    with unchanged(folder, *HEADS), Log(folder) as other:
        other.set_setting("redact", "on")
    if seen:
        log.config()
    restore(folder, empty)
    with pytest.raises(RollbackError):
        log.checkpoint()


def test_the_copy_of_the_events_outweighs_a_restored_or_forked_database(folder):
    empty = save(folder)
    with unseen_writer(folder) as other:
        other.create_token("forked", ["read"])
    fork = save(folder)
    restore(folder, empty)
    with Log(folder) as log:
        log.create_token("kept", ["read"])
    for database in (empty, fork):
        restore(folder, database)
        assert token_names(folder) == ["kept"]


def test_a_restored_database_outweighs_an_older_or_lost_copy_of_the_events(folder):
    with Log(folder) as log:
        log.create_token("a", ["read"])
        with unchanged(folder, "events"):
            log.create_token("b", ["read"])
            old = save(folder)
            fill(log, 1)
            log.close()
    restore(folder, old)
    assert token_names(folder) == ["a", "b"]
    remove(folder, "events")
    assert token_names(folder) == ["a", "b"]


def test_without_the_key_a_token_counts_only_under_a_signed_head_of_this_history(folder):
    with unseen_writer(folder) as other:
        other.create_token("signed", ["read"])
        vouching, shared = other.checkpoint(), save(folder)
        other.create_token("planted", ["read"])
    planted = save(folder)
    restore(folder, shared)
    elsewhere = fill_unseen(folder, 1)
    restore(folder, planted)
    remove(folder, "key")
    (folder / "checkpoint").write_bytes(vouching.encode())
    assert token_names(folder) == ["signed"]
    (folder / "checkpoint.lost").write_bytes(elsewhere.encode())
    assert token_names(folder) == ["signed"]
