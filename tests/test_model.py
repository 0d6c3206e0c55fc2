"""specs/model.pml holds in every state, and fails without any one of its guards."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.support.programs import require_program

MODEL = Path(__file__).parents[1] / "specs" / "model.pml"
# The table in model.md: each flag, the faults that it takes to matter, and the property that then fails.
GUARDS = re.findall(r"^\| `(NO_\w+)` \|.*\| (\d) \| `(\w+)` \|$", MODEL.with_suffix(".md").read_text(), re.M)


def search(folder, optimise, *flags):
    """Spin's report. A state with nothing left to do is no error."""
    for command in (
        [require_program("spin"), *flags, "-a", MODEL],
        [
            require_program("gcc"),
            optimise,
            "-w",
            "-DSAFETY",
            "-DNOREDUCE",
            "-DMEMLIM=1000",
            "-o",
            "pan",
            "pan.c",
        ],
        ["./pan", "-E", "-w23"],
    ):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(("entries", "faults"), [(2, 2), (3, 1)])
@pytest.mark.heavy
def test_every_property_holds_in_every_state(tmp_path, entries, faults):
    report = search(tmp_path, "-O1", f"-DENTRIES={entries}", f"-DFAULTS={faults}")
    assert "errors: 0" in report, report
    assert not re.search("Search not completed|max search depth too small", report), report
    assert set(re.findall(r'state \d+, "(.*)"', report)) == {"-end-"}, "a statement is never reached"


@pytest.mark.parametrize(("flag", "faults", "broken"), GUARDS)
@pytest.mark.heavy
def test_it_fails_without_a_guard(tmp_path, flag, faults, broken):
    report = search(tmp_path, "-O0", f"-D{flag}", f"-DFAULTS={faults}", "-DALLOW_FALSE_ALARMS")
    assert f"assertion violated holds_{broken} " in report, report


def test_the_table_lists_every_guard():
    assert {flag for flag, _, _ in GUARDS} == set(re.findall(r"#ifn?def (NO_\w+)", MODEL.read_text()))
