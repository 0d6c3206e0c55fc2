"""A short, seeded run of what tools/fuzz does for long."""

from random import Random

import pytest

from tests.fuzz.mutations import mutate
from tests.fuzz.targets import TARGETS

FAULTY = {
    "server-answer": pytest.mark.xfail(reason="a seq of 1e999 raises OverflowError"),
    "witness-key": pytest.mark.xfail(reason="a key of an unknown type raises UnsupportedAlgorithm"),
}


@pytest.mark.parametrize("name", [pytest.param(name, marks=FAULTY.get(name, ())) for name in TARGETS])
def test_damaged_input_is_read_or_refused(name):
    target, random = TARGETS[name], Random(name)
    for seed in target.seeds:
        target.check(seed)
    for _ in range(300):
        data = random.choice(target.seeds)
        for _ in range(random.randint(1, 3)):
            data = mutate(data, random)
        try:
            target.accepts(data)
        except Exception as error:
            error.add_note(f"The input was {data!r:.2000}")
            raise
