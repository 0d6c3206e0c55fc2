"""Running tests on a scratch copy of the checkout, each run in a fork of this process."""

import importlib
import json
import os
import resource
import shutil
import signal
import sys
import time
import traceback
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import pytest

# Imported once, here. vlog itself must not be, or the forks would not see its mutants.
_LIBRARIES = ("aiohttp.web", "click", "httpx2", "hypothesis.strategies", "psycopg", "pydantic")
_MAX_BYTES = 4 << 30


class Outcome(NamedTuple):
    failed: str | None
    """The first test that failed, or the file that could not be collected."""
    seconds: dict[str, float]
    """The processor time of each test."""


class _Plugin:
    """Runs the chosen tests in their order, and fails one that loops. Processor time ignores a busy machine."""

    def __init__(self, chosen: Mapping[str, float] | None) -> None:
        self._chosen = chosen
        self.failed: str | None = None
        self.seconds: dict[str, float] = {}

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if self._chosen is not None:
            by_name = {item.nodeid: item for item in items}
            items[:] = [by_name[name] for name in self._chosen if name in by_name]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        start = time.process_time()
        if self._chosen is not None:
            signal.signal(signal.SIGPROF, lambda *_: pytest.fail("it does not end"))
            signal.setitimer(signal.ITIMER_PROF, 5 + 5 * self._chosen[item.nodeid])
        try:
            return (yield)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
            self.seconds[item.nodeid] = time.process_time() - start

    def pytest_runtest_logreport(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        if report.failed:
            self.failed = self.failed or report.nodeid

    pytest_collectreport = pytest_runtest_logreport


class Copy:
    def __init__(self, checkout: Path, scratch: Path) -> None:
        self.root = scratch / "checkout"
        self.output = scratch / "output"
        self._scratch = scratch
        shutil.copytree(checkout, self.root, ignore=shutil.ignore_patterns(".*", "__pycache__"))
        (scratch / "shared").symlink_to(checkout.parent / "shared")
        for name in _LIBRARIES:
            importlib.import_module(name)

    def _write(self, path: str, source: bytes) -> None:
        (self.root / path).write_bytes(source)
        # Python takes a file of the same size and second for the one that it has compiled.
        Path(importlib.util.cache_from_source(str(self.root / path))).unlink(missing_ok=True)

    @contextmanager
    def mutated(self, path: str, source: bytes) -> Iterator[None]:
        original = (self.root / path).read_bytes()
        self._write(path, source)
        try:
            yield
        finally:
            self._write(path, original)

    def run_all(self, paths: Sequence[str]) -> Outcome:
        return self._run(paths, None)

    def run(self, tests: Mapping[str, float]) -> Outcome:
        """`tests` has each one's usual processor time."""
        return self._run(list(dict.fromkeys(name.partition("::")[0] for name in tests)), tests)

    def _run(self, paths: Sequence[str], chosen: Mapping[str, float] | None) -> Outcome:
        result = self._scratch / "result"
        result.unlink(missing_ok=True)
        sys.stdout.flush()
        if not (child := os.fork()):
            try:
                result.write_text(json.dumps(self._test(paths, chosen)))
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(0)
        try:
            os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child, signal.SIGKILL)  # Whatever its tests left running.
            os.waitpid(child, 0)
        if not result.exists():
            sys.exit(f"pytest gave no verdict:\n{self.output.read_text()}")
        return Outcome(*json.loads(result.read_text()))

    def _test(self, paths: Sequence[str], chosen: Mapping[str, float] | None) -> Outcome:
        os.setsid()
        os.chdir(self.root)
        output = os.open(self.output, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        os.dup2(output, 1)
        os.dup2(output, 2)
        resource.setrlimit(resource.RLIMIT_DATA, (_MAX_BYTES, _MAX_BYTES))
        sys.path.insert(0, str(self.root))
        os.environ.update(PYTHONPATH=str(self.root), PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
        options = ["-q", "-x", "-m", "not heavy", "-p", "pytest_timeout", "-p", "no:cacheprovider"]
        options += [f"--tb={'no' if chosen else 'short'}", f"--basetemp={self._scratch / 'tmp'}"]
        status = pytest.main([*options, *paths], [plugin := _Plugin(chosen)])
        sys.stdout.flush()
        if status == pytest.ExitCode.USAGE_ERROR and chosen:  # The mutant broke an import of conftest.py.
            return Outcome("tests/conftest.py", {})
        assert plugin.failed or status == pytest.ExitCode.OK, status
        return Outcome(plugin.failed, plugin.seconds)
