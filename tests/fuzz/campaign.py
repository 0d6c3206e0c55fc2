"""tools/fuzz: each target in turn, in a process of its own."""

import argparse
import re
import secrets
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.fuzz.api import fuzz_api
from tests.fuzz.targets import TARGETS
from tests.server.api import Server
from tests.support.processes import Vlog


def run_parser(name, seconds, folder):
    (corpus := folder / "corpus").mkdir()
    for number, seed in enumerate(TARGETS[name].seeds):
        (corpus / str(number)).write_bytes(seed)
    options = [
        f"-max_total_time={seconds}",
        "-timeout=20",
        "-max_len=16384",
        "-print_final_stats=1",
        "-verbosity=0",
    ]
    done = subprocess.run(
        [sys.executable, "-m", "tests.fuzz.engine", name, *options, f"-artifact_prefix={folder}/", corpus],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    )
    if done.returncode:
        raise AssertionError(done.stdout)
    runs = re.search(r"number_of_executed_units: (\d+)", done.stdout)[1]
    return f"{int(runs):,} executions"


def run_api(seconds, folder):
    vlog = Vlog(folder)
    try:
        with closing(Server(vlog)) as server:
            return f"{fuzz_api(server, secrets.randbits(32), f'--max-time={seconds}'):,} requests"
    finally:
        vlog.kill_all()


def main():
    names = [*TARGETS, "api"]
    parser = argparse.ArgumentParser("tools/fuzz", epilog=f"Targets: {', '.join(names)}.")
    parser.add_argument("--seconds", type=int, default=60, metavar="N", help="for each target; by default 60")
    parser.add_argument("targets", nargs="*", metavar="TARGET", help="by default all")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(names):
        parser.error(f"no target is called {min(unknown)}; --help lists them")
    if options.seconds < 1:
        parser.error("--seconds must be at least 1")
    failed = False
    for name in options.targets or names:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                place = (options.seconds, Path(scratch))
                outcome = run_api(*place) if name == "api" else run_parser(name, *place)
            except AssertionError as error:
                outcome, failed = f"FAILED\n{error}", True
        print(f"{name}: {outcome}", flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
