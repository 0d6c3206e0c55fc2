"""Checks that the tests notice when a guard is weakened. See specs/manual/testing.md."""

import argparse
import json
import signal
import sys
import tempfile
import tomllib
from collections import Counter
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from mutation.mutants import Mutant, mutants
from mutation.trials import Copy

_HERE = Path(__file__).resolve().parent
_CHECKOUT = _HERE.parents[1]
_RESULTS = _CHECKOUT / ".mutate_cache"


class Target(NamedTuple):
    path: str
    function: str
    """Empty for the whole file."""
    tests: list[str]
    reasons: dict[str, str]
    """Why a mutant of the file changes nothing, by its name."""


class Result(NamedTuple):
    killer: str | None
    basis: str
    """A digest of the files that the result rests on."""


def _targets(wanted: list[str]) -> list[Target]:
    found, unknown = [], set(wanted)
    for file in sorted(_HERE.glob("groups/*.toml")):
        group = tomllib.loads(file.read_text())
        for member, tests in group["tests"].items():
            path, _, function = member.partition("::")
            if not wanted or {file.stem, path} & set(wanted):
                found.append(Target(path, function, tests, group.get("survivors", {}).get(path, {})))
                unknown -= {file.stem, path}
    if unknown:
        sys.exit(f"there is no group, or file in one, called {', '.join(sorted(unknown))}")
    for target in found:
        for name in [target.path, *target.tests]:
            if not (_CHECKOUT / name).exists():
                sys.exit(f"a group names {name}, which does not exist")
    return found


class Run:
    """The mutants of one target, and what is known of them."""

    def __init__(self, copy: Copy, target: Target) -> None:
        self._copy = copy
        self._target = target
        self._file = _RESULTS / f"{target.path.replace('/', '.')}{target.function}.json"
        saved = json.loads(self._file.read_text()) if self._file.exists() else {}
        self._results = {name: Result(*result) for name, result in saved.items()}
        self._seconds: dict[str, float] = {}

    def _basis(self, killer: str | None) -> str:
        """A kill stands while the source and the killer's file do; a survival, while all the tests do."""
        places = [
            self._copy.root / name.partition("::")[0] for name in ([killer] if killer else self._target.tests)
        ]
        files = [
            file for place in places for file in (sorted(place.rglob("*.py")) or [place]) if file.is_file()
        ]
        files += [self._copy.root / self._target.path, *sorted(self._copy.root.glob("specs/vectors/*"))]
        return sha256(b"".join(file.read_bytes() for file in files)).hexdigest()

    def _usual_seconds(self) -> dict[str, float]:
        if not self._seconds:
            failed, self._seconds = self._copy.run_all(self._target.tests)
            if failed:
                sys.exit(f"{self._copy.output.read_text()}\n{failed} fails without any mutant")
        return self._seconds

    def _likely(self, mutant: Mutant) -> list[str]:
        """The tests that have killed before: this mutant, then others in its function, then in its file."""
        score = Counter[str]()
        for name, (killer, _) in self._results.items():
            if killer in self._seconds:
                score[killer] += (
                    10_000 if name == mutant.name else 100 if name.startswith(f"{mutant.function}:") else 1
                )
        return [test for test, _ in score.most_common()]

    def killer(self, mutant: Mutant, again: bool) -> str | None:
        known = self._results.get(mutant.name)
        if known and not again and known.basis == self._basis(known.killer):
            return known.killer
        seconds, killer = self._usual_seconds(), None
        likely = self._likely(mutant)
        with self._copy.mutated(self._target.path, mutant.source):
            for tests in (likely, [test for test in seconds if test not in likely]):
                if tests and not killer:
                    killer = self._copy.run({test: seconds[test] for test in tests}).failed
        self._results[mutant.name] = Result(killer, self._basis(killer))
        _RESULTS.mkdir(exist_ok=True)
        (draft := self._file.with_suffix(".new")).write_text(json.dumps(self._results, indent=1))
        draft.replace(self._file)
        return killer


def _judge(copy: Copy, target: Target, options: argparse.Namespace) -> bool:
    """Prints each unexplained survivor and each needless reason. Returns whether there was none."""
    in_file = list(mutants((copy.root / target.path).read_bytes()))
    chosen = [mutant for mutant in in_file if target.function in ("", mutant.function)]
    if options.list:
        print(*(f"{target.path}:{mutant.line}: {mutant.name}" for mutant in chosen), sep="\n")
        return True
    run, counts = Run(copy, target), Counter[str]()
    for name in sorted(target.reasons.keys() - {mutant.name for mutant in in_file}):
        print(f"{target.path}: a reason is given for a mutant that no longer exists: {name}")
        counts["wrongly listed"] += 1
    for mutant in chosen:
        listed = mutant.name in target.reasons
        killer = None if listed and not options.again else run.killer(mutant, options.again)
        verdict = (
            ("wrongly listed" if listed else "killed") if killer else ("explained" if listed else "survived")
        )
        counts[verdict] += 1
        if verdict in ("survived", "wrongly listed"):
            print(f"{target.path}:{mutant.line}: {verdict}: {mutant.name}", flush=True)
    summary = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
    print(f"{target.path}: {len(chosen)} mutants: {summary}", flush=True)
    return bool(chosen) and counts.keys() <= {"killed", "explained"}


def main() -> None:
    parser = argparse.ArgumentParser("tools/mutate", description=__doc__)
    parser.add_argument(
        "targets", nargs="*", metavar="GROUP|FILE", help="from tools/mutation/groups; default: all"
    )
    parser.add_argument("--list", action="store_true", help="print the mutants and run nothing")
    parser.add_argument(
        "--again", action="store_true", help="ignore saved results, and run explained mutants too"
    )
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it cleans up.
    targets = _targets(options.targets)
    with tempfile.TemporaryDirectory(prefix="mutate") as scratch:
        copy = Copy(_CHECKOUT, Path(scratch))
        passed = [_judge(copy, target, options) for target in targets]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
