"""The audit's fast path must vouch for no block that the entry-by-entry walk would fail."""

import shutil

import pytest

from tests.log.tamper import NOT_UTF8, append, edit, fill
from tests.support.processes import call
from vlog.entry.removal import Selector
from vlog.log import blocks
from vlog.log.audit import audit_folder
from vlog.log.auditor import AuditError
from vlog.log.folder import create_log
from vlog.log.log import Log
from vlog.store.schema import TABLES

pytestmark = pytest.mark.sqlite
EDITS = [
    *(
        f"UPDATE blackbox SET {name} = coalesce({name} || '1', 1) WHERE seq = 300"
        for name in list(TABLES["blackbox"])[1:]
    ),
    *(
        f"UPDATE blackbox SET {name} = {value} WHERE seq = 300"
        for name in ("outcome", "logged_at_ms", "salts")
        for value in (NOT_UTF8, "x'00'", 1.5)
    ),
    "DELETE FROM blackbox WHERE seq = 300",
    "DELETE FROM leaves WHERE seq = 300",
    "UPDATE leaves SET commitment = zeroblob(32) WHERE seq = 300",
    "UPDATE leaves SET logged_at_ms = 1 WHERE seq = 300",
    "UPDATE nodes SET hash = zeroblob(32) WHERE id = (4 << 56) + 18",
    "UPDATE nodes SET hash = zeroblob(32) WHERE id = (8 << 56) + 1",
]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Four blocks and a few entries. The first block has a log event, and the third an erased entry."""
    create_log(folder := tmp_path_factory.mktemp("blocks") / "log")
    with Log(folder) as log:
        log.create_token("gw", ["append"])
        append(log, *(call(number, id=str(number)) for number in range(600)))
        fill(log, 430)
        log.erase(Selector((700, 700)), (), "case 1", False)
    return folder


def audit(folder, see=None):
    with Log(folder) as log:
        try:
            return audit_folder(log, [log.key()], lambda *_: None, [], see)
        except AuditError as error:
            return str(error)


def test_only_plain_blocks_are_vouched_for(model):
    with Log(model) as log, log.store.read() as snapshot:
        assert list(map(bool, blocks.checked_blocks(snapshot, model, None, 1032))) == [
            False,
            True,
            False,
            True,
        ]
    assert audit(model)[1:] == (1, 0)


def test_an_edit_gets_the_same_finding_either_way(model, tmp_path):
    for number, sql in enumerate(EDITS):
        edit(folder := shutil.copytree(model, tmp_path / str(number)), sql)
        found = audit(folder)
        assert isinstance(found, str) and found == audit(folder, see=lambda _: None), sql


def test_other_processes_check_the_blocks(model, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "_WORTH_PROCESSES", 1)
    monkeypatch.setattr(blocks, "_BLOCKS_A_TASK", 1)
    monkeypatch.setattr(blocks.os, "cpu_count", lambda: 2)
    monkeypatch.setattr(blocks, "check_block", None)  # So it cannot be done in this one.
    edit(
        folder := shutil.copytree(model, tmp_path / "log"),
        "UPDATE blackbox SET session_id = 'x' WHERE seq = 900",
    )
    walked = []
    monkeypatch.setattr(
        "vlog.log.audit.stored_tag", lambda entry: walked.append(entry.seq) or blocks.stored_tag(entry)
    )
    assert "at seq 900: the entry does not match its leaf" in audit(folder)
    assert 100 in walked and 300 not in walked
