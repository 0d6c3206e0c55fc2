"""Runs the machine. `tools/explore` is its command."""

import argparse
import logging
import re
import sys
import time
import traceback
from collections import Counter
from contextlib import ExitStack, closing
from typing import NamedTuple

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.machine.machine import LogMachine
from tests.machine.served import ServedMachine
from tests.machine.unfixed import FIXES
from tests.machine.world import Postgres
from tests.support.cluster import Cluster

_ROUND = 10
"""Past ten examples Hypothesis mostly varies those that it has, which finds less than fresh ones do."""


class Explored(NamedTuple):
    examples: int
    """Up to the first that failed."""
    steps: int
    failure: Exception | None


def explore(postgres, number, examples, steps, shrink=False, machine=LogMachine):
    """`number` is the seed."""
    counts = Counter()

    class Counted(machine):
        def __init__(self):
            super().__init__(postgres)
            counts["examples"] += not counts["failed"]

        def check_invariants(self, *arguments):
            counts["steps"] += not counts["failed"]
            super().check_invariants(*arguments)

        def teardown(self):
            counts["failed"] += isinstance(sys.exception(), Exception) and not counts["failed"]
            super().teardown()

    chosen = settings(
        stateful_step_count=steps,
        phases=[Phase.generate, *[Phase.shrink] * shrink],
        derandomize=False,
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    failure = None
    try:
        for done in range(0, examples, _ROUND):
            limited = settings(chosen, max_examples=min(_ROUND, examples - done))
            run_state_machine_as_test(seed(f"{number}/{done}")(Counted), settings=limited)
    except Exception as error:
        failure = error
    return Explored(counts["examples"], counts["steps"], failure)


def main():
    parser = argparse.ArgumentParser(prog="tools/explore", description="Drive a real log beside a model.")
    parser.add_argument("--seed", type=int, default=int(time.time()), help="default: the time")
    parser.add_argument("--store", choices=("sqlite", "postgresql"), default="sqlite")
    parser.add_argument("--examples", type=int, default=500, help="how many fresh logs; default: 500")
    parser.add_argument("--steps", type=int, default=50, help="the most steps on each; default: 50")
    parser.add_argument("--served", action="store_true", help="append through real servers, and kill those")
    parser.add_argument("--no-shrink", action="store_true", help="show a failure as it was found")
    parser.add_argument(
        "--without", choices=FIXES, help="take this fix out; the run must then find the fault"
    )
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    print(f"Seed {options.seed}, on {options.store}", flush=True)
    with ExitStack() as stack:
        postgres = None
        if options.store == "postgresql":
            cluster = stack.enter_context(closing(Cluster()))
            postgres = stack.enter_context(closing(Postgres(cluster, "machine")))
        if options.without:
            stack.enter_context(FIXES[options.without].apply())
        machine = ServedMachine if options.served else LogMachine
        found = explore(
            postgres, options.seed, options.examples, options.steps, not options.no_shrink, machine
        )
    if found.failure:
        lines = "".join(traceback.format_exception(found.failure, limit=-6)).splitlines()
        print(*(line for line in lines if line != "state.agrees_with_the_model()"), sep="\n")
    print(
        f"{'Failed after' if found.failure else 'No failure in'} {found.examples:,} examples, {found.steps:,} steps"
    )
    if options.without:
        return 0 if re.search(FIXES[options.without].finding, str(found.failure)) else 1
    return 1 if found.failure else 0


if __name__ == "__main__":
    sys.exit(main())
