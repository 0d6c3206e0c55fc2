"""Which entries of a restored database count as brought back."""

import shutil

import pytest

from tests.log.rows import erase
from tests.log.tamper import fill, put_back
from vlog.api.removals import Selector
from vlog.log.log import Log
from vlog.ops.backup import back_up
from vlog.ops.successor import SuccessorOptions, start_successor


def returned(folder):
    with Log(folder) as log:
        return [found.seqs for found in log.state.returned()]


def test_only_what_was_removed_after_the_backup_and_is_still_held(folder, tmp_path):
    with Log(folder) as log:
        fill(log, 3)
        assert log.state.returned() == []
        back_up(log, tmp_path / "copy", False)
        fill(log, 1)
        for seq in (1, 3, 4):
            erase(log, seq)
        log.create_token("t", ["read"])
        assert log.state.returned() == []
    put_back(folder, tmp_path / "copy")
    assert returned(folder) == [[1], [3]]
    with Log(sealed := start_successor(folder, None, SuccessorOptions()).sealed) as log:
        assert log.remove_again() == 2
    assert returned(sealed) == []


@pytest.mark.sqlite
@pytest.mark.parametrize("more", [1, 2, 3])
def test_in_a_database_that_went_another_way_only_the_common_seqs_count(folder, tmp_path, more):
    with Log(folder) as log:
        fill(log, 1)
        log.create_token("t", ["read"])
    shutil.copytree(folder, fork := tmp_path / "fork")
    with Log(folder) as log:
        log.create_token("u", ["read"])
        fill(log, 1)
        log.erase(Selector((1, 4)), (), "request", False)
    with Log(fork, lambda: 2**42) as log:
        fill(log, more)
        back_up(log, tmp_path / "copy", False)
    put_back(folder, tmp_path / "copy")
    assert returned(folder) == [[1]]


@pytest.mark.sqlite
def test_a_database_that_differs_only_in_its_last_entry(folder, tmp_path):
    with Log(folder) as log:
        fill(log, 1)
        log.create_token("t", ["read"])
    shutil.copytree(folder, fork := tmp_path / "fork")
    with Log(folder) as log:
        erase(log, 1)
    with Log(fork, lambda: 2**42) as log:
        fill(log, 1)
        back_up(log, tmp_path / "copy", False)
    put_back(folder, tmp_path / "copy")
    assert returned(folder) == [[1]]
