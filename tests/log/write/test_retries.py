"""What counts as a duplicate, and what the log finds on rows from another chain."""

from hashlib import sha256

import pytest

from tests.log.tamper import NOT_UTF8, append, counted_steps, edit, fill
from tests.support.processes import call
from vlog.errors import EvidenceError


def placed(log, *entries, by="local"):
    [answer] = log.submit([log.prepare(lambda: entries, by, None)])
    return [(placement.seq, placement.duplicate) for placement in answer.placements]


def checks(log, *entries):
    return [placement.source_check for placement in append(log, *entries).placements]


def chain(count):
    rows, previous = [], "0" * 64
    for seq in range(1, count + 1):
        rows.append(row(seq, previous))
        previous = rows[-1]["hash"]
    return rows


def row(seq, previous, args="a"):
    hashed = sha256(f"{seq}|{previous}|anonymous|file_read|{args}||allowed".encode()).hexdigest()
    return call(seq=seq, prev_hash=previous, hash=hashed, tool_args=args, timestamp_ms=seq, source="gw")


def test_only_the_same_submitter_id_and_content_are_a_duplicate(log):
    assert placed(log, call(id="a"), call(id="a")) == [(1, False), (1, True)]
    assert placed(log, call(1, id="a"), call(id="b"), call(id="a")) == [(2, False), (3, False), (1, True)]
    assert placed(log, call(id="a"), by="gw") == [(4, False)]
    assert placed(log, call(), call()) == [(5, False), (6, False)]
    assert placed(log, call(1, id="a")) == [(2, True)]


def test_content_past_the_clip_still_counts(log):
    one, other = (call(id="a", tool_args="x" * 5000 + end) for end in "12")
    assert placed(log, one) + placed(log, other, one) == [(1, False), (2, False), (1, True)]


def test_an_omitted_timestamp_matches_any(log):
    at_5, at_0 = call(id="a", timestamp_ms=5), call(id="a", timestamp_ms=0)
    assert placed(log, at_5, at_0, call(id="a")) == [(1, False), (2, False), (1, True)]
    assert placed(log, at_0, call(id="a")) == [(2, True), (1, True)]


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        (lambda n: call(n, id="a"), lambda n: call(n, id="a")),
        (lambda n: call(id="a", timestamp_ms=n), lambda n: call(id="a", timestamp_ms=n)),
        (lambda n: call(id="a", timestamp_ms=n), lambda n: call(id="a")),
        (lambda n: row(1, "p", str(n)), lambda n: row(1, "p", str(n))),
    ],
    ids=["content", "timestamp", "omitted-timestamp", "source-seq"],
)
@pytest.mark.sqlite
def test_reused_keys_are_not_quadratic(log, earlier, later):
    placed(log, *map(earlier, range(500)))
    with counted_steps(log) as steps:
        assert all(duplicate for _, duplicate in placed(log, *map(later, range(500))))
    assert 0 < len(steps) < 500 * 5


def test_a_source_row_is_a_duplicate_whoever_submits_it(log):
    [first] = chain(1)
    assert placed(log, first) + placed(log, {**first, "id": "x"}, by="gw") == [(1, False), (1, True)]
    assert placed(log, {**first, "source": "other"}, {**first, "timestamp_ms": 9}) == [(2, False), (3, False)]


@pytest.mark.parametrize("together", [True, False])
def test_every_source_check(log, together):
    one, two, _, four, five = chain(5)
    cases = [
        (one, "ok"),
        (two, "ok"),
        (four, "gap"),
        ({**five, "tool_args": "edited"}, "bad_hash"),
        (row(6, "f" * 64), "bad_link"),
        (row(2, one["hash"], "other"), "rewritten"),
        ({**row(1, "f" * 64), "source": "other"}, "bad_link"),
        (four, "gap"),
        (call(seq=9), None),
    ]
    rows, expected = zip(*cases, strict=True)
    found = checks(log, *rows) if together else [checks(log, sent)[0] for sent in rows]
    assert found == list(expected)


@pytest.mark.parametrize(
    "change", ["tool_args = 'x'", "hash = 'x'", "salts = x'00'", "outcome = x'00'", f"outcome = {NOT_UTF8}"]
)
@pytest.mark.sqlite
def test_an_altered_row_is_neither_a_duplicate_nor_proved(folder, log, change):
    fill(log, 2, id="a")
    edit(folder, f"UPDATE blackbox SET {change} WHERE seq = 1")
    assert placed(log, call(0, id="a"), call(1, id="a")) == [(3, False), (2, True)]
    with pytest.raises(EvidenceError):
        log.prove(1)


def test_a_row_altered_to_match_does_not_suppress_an_entry(folder, log):
    fill(log, 2, id="a")
    columns = "tool_args, retry_tag"
    sql = f"UPDATE blackbox SET ({columns}) = (SELECT {columns} FROM blackbox WHERE seq = 2)"
    edit(folder, f"{sql} WHERE seq = 1; UPDATE blackbox SET id = NULL WHERE seq = 2")
    assert placed(log, call(1, id="a")) == [(3, False)]


def test_a_damaged_source_row_does_not_block_the_next(folder, log):
    one, two = chain(2)
    append(log, one, call())
    edit(folder, f"UPDATE blackbox SET source_hash = {NOT_UTF8} WHERE seq = 1")
    assert checks(log, two) == ["bad_link"]
