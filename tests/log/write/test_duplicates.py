"""`duplicate` is said only of this very entry, also after removal or redaction has taken the means to compare."""

import base64
import json

import pytest

from tests.log.tamper import append, edit
from tests.log.write.test_retries import chain, checks, placed, row
from tests.support.parts import FaultyStore
from tests.support.processes import call
from vlog.api.removals import Selector
from vlog.entry.fields import PARTS, Entry, without
from vlog.errors import EvidenceError, UnavailableError
from vlog.log.audit.stored import audit_folder, own_keys
from vlog.log.log import Log
from vlog.prepare.prepared import identity


def erase(log, seq, *parts):
    log.erase(Selector((seq, seq)), parts, "request", False)


def duplicates(log, *entries, by="local"):
    return [duplicate for _, duplicate in placed(log, *entries, by=by)]


def test_an_erased_entry_is_repeated_only_with_its_own_timestamp(log):
    sent = call(id="a", obo_sub="alice", timestamp_ms=5)
    append(log, sent)
    erase(log, 1)
    assert placed(log, sent) == [(1, True)]
    others = [
        call(7, id="a"),
        {**sent, "timestamp_ms": 6},
        {**sent, "outcome": "error"},
        {**sent, "run_id": "r"},
    ]
    assert duplicates(log, *others) + duplicates(log, sent, by="gw") == [False] * 5


@pytest.mark.parametrize("part", ["action", "context"])
def test_without_its_action_or_context_an_entry_stands_for_none(log, part):
    sent = call(id="a", timestamp_ms=5)
    append(log, sent)
    erase(log, 1, part)
    assert duplicates(log, sent) + duplicates(log, sent, by="gw") == [False, False]


def test_calls_that_differ_only_in_what_is_redacted(log):
    log.set_setting("redact", "on")
    ann, bob = (call(id="a", tool_args=f"to {name}@example.com") for name in ("ann", "bob"))
    assert duplicates(log, ann, bob) + duplicates(log, bob) == [False] * 3
    timed = {**ann, "id": "b", "timestamp_ms": 5}
    assert duplicates(log, timed, timed, call(id="c"), call(id="c")) == [False, True, False, True]


def test_calls_that_differ_only_in_a_field_that_is_clipped(log):
    one, other = (call(id="a", session_id="x" * 5000 + end) for end in "12")
    assert duplicates(log, one, other) == [False, False]


@pytest.mark.parametrize("parts", [["action"], ["context"], ["args"], list(PARTS)], ids="+".join)
def test_only_the_very_rows_that_were_removed_are_skipped(log, parts):
    rows = chain(6)
    append(log, *rows[3:5])
    log.erase(Selector((1, 2)), parts, "request", False)
    log.rotate_key(None)
    log.retire_key()
    restarted, elsewhere = {**rows[3], "timestamp_ms": 99}, {**rows[3], "source": "other"}
    assert duplicates(log, *rows, restarted, elsewhere, by="gw") == [False] * 3 + [True] * 2 + [False] * 3


def test_another_tokens_row_sets_no_mark(log):
    placed(log, call(source="gw", source_seq=2**53 - 1), by="other")
    log.expire(None, 1, "expiry", False)
    assert duplicates(log, *chain(3)) == [False] * 3


def test_the_index_of_fingerprints_decides_nothing(folder, log):
    one, two = chain(2)
    append(log, one)
    log.expire(None, 1, "expiry", False)
    log.create_token("t", ["read"])
    edit(folder, "UPDATE fingerprints SET event_seq = 3")
    with pytest.raises(EvidenceError, match="lacks a fingerprint that seq 2 lists"):
        audit_folder(log, own_keys(log), lambda *_: None, [])
    edit(folder, "DELETE FROM fingerprints; DELETE FROM fingerprinted")
    assert duplicates(log, one, two) == [True, False]
    edit(folder, "INSERT INTO fingerprinted (event_seq) VALUES (99)")
    with pytest.raises(EvidenceError, match="claims events that the log lacks"):
        audit_folder(log, own_keys(log), lambda *_: None, [])


@pytest.mark.parametrize("cause", ["redaction", "erasure", "expiry"])
@pytest.mark.parametrize("sound", [True, False])
def test_a_link_that_was_not_checked_is_never_ok(folder, log, cause, sound):
    one, two = chain(2)
    log.set_setting("redact", "on" if cause == "redaction" else "off")
    append(log, one)
    if cause != "redaction":
        erase(log, 2, *(PARTS if cause == "expiry" else ()))
    with Log(folder) as restarted:
        assert checks(restarted, two if sound else row(2, "f" * 64)) == ["unchecked"]


@pytest.mark.sqlite
def test_a_failed_commit_leaves_no_hash_behind(folder):
    with Log(folder, store=(store := FaultyStore(folder))) as log:
        log.set_setting("redact", "on")
        append(log, *chain(1))
        store.fail = "lost"
        with pytest.raises(UnavailableError):
            append(log, row(2, "f" * 64))
        assert checks(log, row(2, "f" * 64)) == ["bad_link"]


def test_a_receipt_shows_nothing_of_other_entries(vlog, log):
    one, two = chain(2)
    append(log, one, two)
    log.expire(None, 1, "CASE-17", False)
    with vlog.serve().http(vlog.token(scope="append")) as http:
        gone, held = http.post("/v1/entries?proof=true", json=[one, two]).json()["entries"]
    shown = [base64.b64decode(entry["proof"].split("\n")[1][6:]).decode() for entry in (gone, held)]
    assert gone["removed"] and "log_event" in shown[0] and "CASE-17" not in shown[0]
    assert held["duplicate"] and '"local"' not in shown[1] and two["hash"] not in shown[1]


def test_retry_tags_name_their_fields():
    """Stored tags would all change if the list did."""
    fields = dict.fromkeys(Entry._fields, "x")
    assert json.dumps(identity(Entry(**fields | {"source_seq": None}))).count(",") == 24


def test_a_copy_of_an_entry_keeps_what_was_removed():
    entry = without(Entry(1, 1, "tool_call", tool_args="x"), ["args"])
    assert entry._replace(seq=2).removed == entry.removed == ("args",)


@pytest.mark.parametrize("parts", [(), PARTS], ids=["erased", "expired"])
def test_a_repeat_of_a_removed_row_vouches_for_no_link(folder, log, parts):
    one, two = chain(2)
    append(log, one, two)
    erase(log, 2, *parts)
    forged = row(2, "f" * 64)
    with Log(folder) as restarted:
        assert checks(restarted, forged, row(3, forged["hash"]))[1] == "unchecked"
