import pytest

from tests.log.tamper import append, edit, fill, restore, save
from tests.support.processes import call
from vlog.api.removals import Selector
from vlog.log.log import Log


def _erased_row(log, seq):
    """Erase an entry, note what its row becomes, and take the erasure back with its event."""
    outside = [*log.folder.glob("checkpoint*"), log.folder / "events"]
    before, heads = save(log.folder), {path: path.read_bytes() for path in outside}
    with Log(log.folder) as other:
        other.erase(Selector((seq, seq)), (), "rehearsal", False)
    [row] = edit(log.folder, "SELECT * FROM blackbox WHERE seq = ?", (seq,))
    restore(log.folder, before)
    for path, data in heads.items():
        path.write_bytes(data)
    return row


@pytest.mark.parametrize("forgery", ["erasure", "expiry", "expiry by another's event", "put back", "refill"])
def test_content_and_removal_events_must_agree(vlog, log, forgery):
    fill(log, 5)
    [first] = edit(log.folder, "SELECT * FROM blackbox WHERE seq = 1")
    log.expire(None, 1, "expiry", False)
    log.erase(Selector((2, 2)), (), "request", False)
    append(log, call())
    put = f"INSERT INTO blackbox VALUES ({','.join('?' * len(first))})"
    seq = {"put back": 1, "refill": 2}.get(forgery, 4)
    if forgery == "erasure":
        row = _erased_row(log, 4)
        edit(log.folder, "DELETE FROM blackbox WHERE seq = 4")
        edit(log.folder, put, row)
    elif forgery == "put back":
        edit(log.folder, put, first)
    elif forgery == "refill":
        edit(log.folder, "UPDATE blackbox SET tool_args = 'made up' WHERE seq = 2")
    else:
        edit(log.folder, "DELETE FROM blackbox WHERE seq = 4")
        if forgery != "expiry":
            edit(log.folder, "INSERT INTO expiries (last_seq, first_seq, event_seq) VALUES (4, 4, 6)")
    assert vlog("audit", "--verify", "--json", status=1).json[0]["seq"] == seq
    if forgery != "put back":
        where = ("--token", vlog.token(), "--url", vlog.serve().url, "--vkey", log.key())
        vlog("audit", "--verify", *where, status=1)
    if forgery not in ("put back", "erasure"):
        vlog("prove", "--seq", seq, status=1)


def test_a_removal_cannot_launder_an_edit(vlog, log):
    fill(log, 3)
    edit(log.folder, "UPDATE blackbox SET tool_args = 'edited' WHERE seq = 2")
    assert "altered" in vlog("expire", "--through-seq", 3, "--yes", status=1).err
    assert len(vlog.entries("--kind", "tool_call")) == 3
