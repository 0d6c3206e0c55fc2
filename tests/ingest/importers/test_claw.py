import csv
import json

import pytest

from tests.ingest.importers.claw import as_csv, as_lines, chain, read_interactions
from vlog.errors import InputError


@pytest.fixture
def write(tmp_path):
    def write(content):
        (tmp_path / "export").write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "export"

    return write


def test_both_forms_arrive_once_with_their_hashes(served, write):
    rows = chain()
    assert served.vlog("import", write(as_lines(rows[::-1])), *served.remote).out.splitlines() == [
        "Imported 12 new entries; 0 were already in the log.",
        "  source seq 1 to 12 -> log seq 2 to 13",
        "Claw's chain holds.",
    ]
    [report] = served.vlog("import", write(as_csv(chain(count=13))), "--json").json
    assert report.items() > {"added": 1, "duplicates": 12, "breaks": 0, "first_break": None}.items()
    entries = served.vlog.entries("--kind", "interaction")[:12]
    for row, entry in zip(rows, entries, strict=True):
        assert (entry["source_hash"], entry["outcome"]) == (row["chain_hash"], row["status"])
        assert (entry["tool_name"], entry["agent_name"]) == (row["interaction_type"], "agent-1")
        assert entry["details"]["request"] == row["request_payload"]
        assert entry["details"]["response"] == row["response_payload"]
    assert (entries[0]["timestamp_ms"], entries[0]["duration_us"]) == (1_772_359_260_000, 400_000)
    assert entries[1]["details"]["source"] == "agent-1"
    served.vlog("erase", "--seq", "2-5", "--reason", "case 1", "--yes")
    served.vlog("expire", "--through-seq", 3, "--yes")
    assert served.vlog("import", write(as_lines(rows)), "--json").json[0]["added"] == 0


def test_the_outside_sample_holds(shared):
    found = read_interactions(shared / "claw" / "interactions.jsonl")
    assert len(found.entries) > 20 and not found.breaks


def test_the_first_break_is_named_and_every_row_kept(vlog, write):
    rows = chain()
    rows[3]["status"] = None
    del rows[7]
    vlog("init")
    assert "breaks first at row 4, id 4. Rows that fail: 2;" in vlog("import", write(as_lines(rows))).out
    checks = {entry["details"]["id"]: entry["details"]["chain_check"] for entry in vlog.entries()}
    assert checks == {str(row["id"]): "bad_hash" if row["id"] in (4, 9) else "ok" for row in rows}
    assert vlog.entries()[3]["outcome"] == "unknown"


def numbered(vlog):
    entries = vlog.entries("--kind", "interaction")
    return [
        (entry["source_seq"], entry["details"]["id"], entry["details"]["chain_check"]) for entry in entries
    ]


@pytest.mark.parametrize("starts", [(4, 9), (2, 7), (4, 10)])
def test_monthly_exports_go_on_from_the_logged_hash(vlog, write, starts):
    rows = chain()
    vlog("init")
    for first, last in zip((0, *starts), (4, 10, 12), strict=True):
        assert "Claw's chain holds." in vlog("import", write(as_lines(rows[first:last]))).out
    assert numbered(vlog) == [(row["id"], str(row["id"]), "ok") for row in rows]


def test_a_first_row_with_no_known_hash_before_it_is_unchecked(vlog, write):
    rows = chain()
    vlog("init")
    vlog("import", write(as_lines(rows[:3])))
    out = vlog("import", write(as_lines(rows[5:8]))).out
    assert "The first row, id 6, could not be checked" in out and "chain holds" not in out
    assert [check for _, _, check in numbered(vlog)] == ["ok"] * 3 + ["unchecked", "ok", "ok"]
    assert vlog("import", write(as_lines(rows[3:5])), "--json").json[0]["unchecked"] is None
    assert vlog("import", write(as_lines(rows[8:])), "--json").json[0]["unchecked"] is None


def test_an_altered_first_row_that_the_log_holds_is_a_break(vlog, write):
    rows = chain()
    vlog("init")
    vlog("import", write(as_lines(rows)))
    rows[4]["status"] = "other"
    assert "breaks first at row 5, id 5" in vlog("import", write(as_lines(rows[4:]))).out
    assert numbered(vlog)[12:] == [(5, "5", "bad_hash")]


@pytest.mark.parametrize("scope", ["append", "append,read"])
@pytest.mark.parametrize("redact", ["off", "on"])
def test_an_overlapping_export_adds_nothing_twice_and_nothing_removed(vlog, write, scope, redact):
    rows = chain()
    vlog("init")
    vlog("import", write(as_lines(rows[:9])))
    vlog("erase", "--seq", "5-6", "--reason", "case 1", "--yes")
    vlog("erase", "--seq", 7, "--parts", "action,context,details", "--reason", "case 2", "--yes")
    vlog("expire", "--through-seq", 5, "--yes")
    vlog("config", "set", "redact", redact)
    remote = ("--token", vlog.token(scope=scope), "--url", vlog.serve().url)
    for first, added in ((3, 3), (5, 0), (0, 0)):
        assert vlog("import", write(as_lines(rows[first:])), "--json", *remote).json[0]["added"] == added
    left = [entry["details"]["id"] for entry in vlog.entries("--kind", "interaction") if entry.get("details")]
    assert left == ["8", "9", "10", "11", "12"]


def test_a_row_that_shares_its_time_and_number_with_an_expired_one_is_new(vlog, write):
    rows = chain()
    vlog("init")
    vlog("import", write(as_lines(rows[8:9])))
    vlog("expire", "--through-seq", 1, "--yes")
    assert vlog("import", write(as_lines(rows[9:10])), "--json").json[0]["added"] == 1


@pytest.mark.parametrize("then", [(), ("expire", "--through-seq", 2, "--yes"), ("successor", "--force")])
def test_a_row_that_differs_from_an_erased_one_only_in_what_was_erased_is_new(vlog, write, then):
    first, erased = chain()[:2]
    twin = {**erased, "id": 9, "request_payload": "other"}
    vlog("init")
    vlog("import", write(as_lines([first, erased])))
    vlog("erase", "--seq", 2, "--reason", "case 1", "--yes")
    if then:
        vlog(*then)
    for row in (erased, twin, twin):  # Each is numbered 2.
        vlog("import", write(as_lines([first, row])))
        held = [
            entry["details"]["id"] for entry in vlog.entries("--kind", "interaction") if entry.get("details")
        ]
        assert [name for name in held if name != "1"] == (["9"] if row is twin else [])


def test_the_organisation_can_come_from_the_option(vlog, write):
    path = write(as_csv([{name: row[name] for name in row if name != "org_id"} for row in chain()]))
    vlog("init")
    assert "lacks the column org_id; --org gives it" in vlog("import", path, status=2).err
    assert "chain holds" in vlog("import", path, "--org", "acme").out
    assert {entry["details"]["org_id"] for entry in vlog.entries()} == {"acme"}


@pytest.mark.parametrize("name", [name for name in chain()[0] if name not in ("id", "created_at")])
def test_an_edit_to_any_hashed_column_is_seen(write, name):
    rows = [{**row, "org_id": "other"} if name == "org_id" else row for row in chain()]
    rows[1][name] = {"chain_hash": int("1" * 64), "duration_ms": 1}.get(name, "other")
    assert read_interactions(write(as_lines(rows))).breaks[0] == (2, "2")


def test_several_organisations_need_a_choice(vlog, write):
    path = write(as_lines(chain("acme") + chain("zenith", 3)))
    vlog("init")
    for options in ((), ("--org", "third")):
        assert "holds acme, zenith; each" in vlog("import", path, *options, status=2).err
    assert "--follow is for" in vlog("import", path, "--follow", status=2).err
    assert "chain holds" in vlog("import", path, "--org", "zenith").out
    assert [entry["details"]["org_id"] for entry in vlog.entries()] == ["zenith"] * 3


CSV = as_csv(chain())
HEADER, BODY = CSV.split("\r\n", 1)
SAME = {
    "bom": CSV.encode("utf-8-sig"),
    "unicode text": as_csv(chain(), delimiter="\t").encode("utf-16"),
    "semicolons": "sep=;\r\n" + as_csv(chain(), delimiter=";"),
    "all quoted": as_csv(chain(), quoting=csv.QUOTE_ALL, lineterminator="\r"),
    "title and empty rows": f"Audit trail,,\n\n{CSV},,,,\n\n",
    "bracketed title": f"[Internal] Audit trail\n{CSV}",
    "titles": HEADER.replace("_", " ").title() + "\n" + BODY,
    "spare columns": CSV.replace("\r\n", ",,\r\n"),
    "columns moved": as_csv([dict(reversed(row.items())) for row in chain()]),
    "decimals": CSV.replace(",400,", ",400.00,"),
    "plain times": CSV.replace("2026-03-01T", "2026/3/1 ").replace("+00:00", ""),
    "array": json.dumps(chain(), indent=2),
}
REFUSED = {
    "line 2 is not valid UTF-8": CSV.encode("cp1252"),
    "line 2: created_at: '3/1/2026 10:01": CSV.replace("2026-03-01T", "3/1/2026 "),
    "line 4: duration_ms is not a plain number": CSV.replace(",1200,", ',"1,200",'),
    "line 2: chain_hash is not 64 hex": CSV.replace(chain()[0]["chain_hash"], "1.48E+63"),
    "line 2: request_payload is not JSON": CSV.replace("1.0}", "1.", 1),
    "line 14: it has 2 cells": CSV + "Total,12\n",
    "lacks the column status": CSV.replace("status", "state"),
    "two columns are called id": CSV.replace("org_id", "ID"),
    "holds no interaction": HEADER,
    "no header names chain_hash": "",
    "not valid JSON at line 12": as_lines(chain())[:-9],
    "`vlog append` takes": '{"tool_name": "t"}',
}


@pytest.mark.parametrize("form", SAME)
def test_a_saved_file_gives_the_same_entries(write, form):
    expected = read_interactions(write(as_lines(chain())))
    assert read_interactions(write(SAME[form])) == expected


@pytest.mark.parametrize("cause", REFUSED)
def test_a_spoilt_file_is_refused_with_the_cause(write, cause):
    with pytest.raises(InputError, match=cause):
        read_interactions(write(REFUSED[cause]))


@pytest.mark.parametrize("loss", ["redaction", "erasure", "expiry"])
def test_an_overlap_that_cannot_be_compared_hides_no_missing_rows(vlog, write, loss):
    rows = chain()
    vlog("init")
    vlog("config", "set", "redact", "on" if loss == "redaction" else "off")
    vlog("import", write(as_lines(rows[:3])))
    if loss != "redaction":
        order = ("erase", "--seq", 4) if loss == "erasure" else ("expire", "--through-seq", 4)
        vlog(*order, "--reason", "case 1", "--yes")
    spliced = [{**rows[2], "chain_hash": rows[5]["chain_hash"]}, *rows[6:8]]
    assert "Unchecked link" in vlog("import", write(as_lines(spliced))).out
    assert [entry["source_check"] for entry in vlog.entries()[-2:]] == ["unchecked", None]


def test_an_overlap_that_was_compared_marks_nothing(vlog, write):
    rows = chain()
    vlog("init")
    for first, last in ((2, 4), (2, 6), (5, 8)):  # The first row that it holds is itself unchecked.
        vlog("import", write(as_lines(rows[first:last])))
    vlog("config", "set", "redact", "on")
    for last in (9, 12):
        vlog("import", write(as_lines(rows[7:last])))
    assert [entry["source_check"] for entry in vlog.entries("--kind", "interaction")] == [None] * 10
