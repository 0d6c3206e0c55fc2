import shutil
import sqlite3
import threading
from contextlib import closing
from hashlib import sha256

import pytest

from tests.support.processes import eventually


@pytest.fixture
def navra(shared, vlog):
    vlog("init")
    return shared / "navra"


@pytest.fixture
def source(navra, tmp_path):
    """A writable copy of a blackbox of 100 rows, alone in its folder."""
    (tmp_path / "gateway #1?").mkdir()
    return shutil.copyfile(navra / "blackbox-no-obo.db", tmp_path / "gateway #1?" / "blackbox.db")


def connect(path):
    return closing(sqlite3.connect(path, isolation_level=None))


def record(database, tool="t"):
    """Add a row as navra does."""
    last, before = database.execute("SELECT seq, hash FROM blackbox ORDER BY seq DESC LIMIT 1").fetchone()
    digest = sha256(f"{last + 1}|{before}|a|{tool}|||ok".encode()).hexdigest()
    database.execute(
        "INSERT INTO blackbox VALUES (?, 1, 'a', '', '', ?, '', '', 'ok', 0, '', ?, ?)",
        (last + 1, tool, before, digest),
    )


def chain(path, options=""):
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro{options}", uri=True)) as database:
        return database.execute("SELECT seq, hash FROM blackbox ORDER BY seq").fetchall()


def imported(vlog, *arguments):
    return vlog("import", "--json", *arguments).json[0]


def test_from_navra_to_a_verified_proof(vlog, navra):
    assert "source seq 1 to 1247 -> log seq 1 to 1247" in vlog("import", navra / "blackbox.db").out
    assert "Imported 0 new entries; 1,247 were" in vlog("import", navra / "blackbox.db").out
    links = [(entry["seq"], entry["hash"]) for entry in vlog.entries()]
    assert links == chain(navra / "blackbox.db", "&immutable=1")
    paper = """seq=47 agent=anonymous tool=file_tree outcome=error duration=12us
  args:   {"path":"."}
  result: Error: Path must be absolute. Received: "."
  ifc:    Trusted/Public
"""
    assert paper in vlog("audit", "--detail", "--tool", "file_tree").out
    assert paper in vlog("verify", "-", "--vkey", vlog.vkey(), stdin=vlog("prove", "--seq", 47).stdout).out


@pytest.mark.parametrize("remote", [False, True])
def test_several_gateways_in_one_log(vlog, navra, remote):
    token = vlog.token()
    where = ["--url", vlog.serve().url, "--token", token] if remote else []
    for name, count, faults in [
        ("expired", 90, {"gap": [11]}),
        ("gap", 99, {"gap": [41]}),
        ("edited", 100, {"bad_hash": [60]}),
        ("no-obo", 100, {}),
        ("traced", 100, {}),
    ]:
        report = imported(vlog, navra / f"blackbox-{name}.db", "--source", name, *where)
        found = {check: [run["source_first"] for run in runs] for check, runs in report["findings"].items()}
        assert (report["added"], found) == (count, faults)
    again = vlog("import", navra / "blackbox-gap.db", "--source", "gap").out
    assert "Imported 0 new" in again
    assert "before source seq 41 is missing" in again
    assert any(entry["trace_id"] and entry["act_chain"] for entry in vlog.entries("--source", "traced"))
    chosen = ["--source", "gap", "--source-seq", 47, *where]
    assert [entry["seq"] for entry in vlog.entries(*chosen)] == [137]
    verified = vlog("verify", "-", "--vkey", vlog.vkey(), stdin=vlog("prove", *chosen).stdout)
    assert "seq 137 (seq 47 of gap)" in verified.out
    assert "--seq 137 (from gap)" in vlog("prove", "--source-seq", 47, *where, status=2).err
    assert "all valid" in vlog("audit", "--verify").out


def test_the_source_is_untouched(vlog, source, tmp_path):
    def state(folder):
        return folder.stat().st_mtime_ns, {path.name: path.read_bytes() for path in folder.iterdir()}

    copy = tmp_path / "copy with wal"
    with connect(source) as database:
        record(database)
        shutil.copytree(source.parent, copy, ignore=shutil.ignore_patterns("*-shm"))
    for folder, files in [(source.parent, 1), (copy, 2)]:
        before = state(folder)
        assert len(before[1]) == files
        assert imported(vlog, folder / source.name, "--source", folder.name)["added"] == 101
        assert state(folder) == before


@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_while_navra_writes(vlog, source, journal):
    done = threading.Event()
    written = []

    def write():
        with connect(source) as database:
            database.executescript(f"PRAGMA journal_mode = {journal}; PRAGMA synchronous = OFF")
            while not done.wait(0.002):
                written.append(record(database))

    writer = threading.Thread(target=write)
    writer.start()
    try:
        eventually(lambda: written)
        reports = [imported(vlog, source) for _ in range(3)]
        assert writer.is_alive()
    finally:
        done.set()
        writer.join()
    assert not any(report["findings"] for report in [*reports, imported(vlog, source)])
    assert [(entry["seq"], entry["hash"]) for entry in vlog.entries()] == chain(source)


def test_half_a_transaction_is_never_imported(vlog, source, tmp_path):
    with connect(source) as database:
        database.executescript("PRAGMA journal_mode = delete; PRAGMA cache_size = 1; BEGIN")
        database.execute("UPDATE blackbox SET outcome = upper(outcome)")
        crashed = shutil.copytree(source.parent, tmp_path / "crashed")
    assert "-journal" in vlog("import", crashed / source.name, status=4).err
    assert not vlog.entries()


def test_odd_rows_are_recorded(vlog, source):
    with connect(source) as database:
        record(database, tool="long" * 20_000)
        database.executescript("""UPDATE blackbox SET duration_us = -1 WHERE seq = 3;
            UPDATE blackbox SET tool_result = x'41ff' WHERE seq = 5;
            UPDATE blackbox SET hash = 'x' WHERE seq = 7""")
    imported(vlog, source)
    entries = vlog.entries()
    faults = {entry["seq"]: entry["source_check"] for entry in entries if entry["source_check"] != "ok"}
    assert (len(entries), faults) == (101, {5: "bad_hash", 7: "bad_hash", 8: "bad_link"})
    assert entries[2]["details"] == {"unfit": {"duration_us": "-1"}}
    assert entries[4]["tool_result"] == "A\ufffd"


@pytest.mark.sqlite
def test_damaged_and_foreign_files(vlog, source, tmp_path):
    whole, other = source.read_bytes(), tmp_path / "other.db"
    for data, status, cause in [
        (b'{"tool_name": "t"}' * 50, 2, "not a SQLite database"),
        (b"", 2, "no blackbox table"),
        (whole[: len(whole) // 2], 4, "damaged"),
    ]:
        other.write_bytes(data)
        assert cause in vlog("import", other, status=status).err
    for change, cause in [
        ("ALTER TABLE blackbox DROP COLUMN hash", "lacks the column hash"),
        (
            """ALTER TABLE blackbox RENAME TO old; CREATE TABLE blackbox AS SELECT * FROM old;
            UPDATE blackbox SET seq = NULL WHERE seq = 100""",
            "whole number",
        ),
    ]:
        other.write_bytes(whole)
        with connect(other) as database:
            database.executescript(change)
        assert cause in vlog("import", other, status=2).err
    assert "vlog database" in vlog("import", vlog.folder / "log.db", status=2).err
    assert not vlog.entries()
