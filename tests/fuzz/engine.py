"""One target under atheris. The arguments after its name are libFuzzer's."""

import sys
from random import Random

import atheris

from tests.fuzz.mutations import mutate

with atheris.instrument_imports(include=["vlog"]):
    from tests.fuzz.targets import TARGETS


def mutate_either_way(data, limit, seed):
    random = Random(seed)
    return mutate(data, random)[:limit] if random.random() < 0.3 else atheris.Mutate(data, limit)


def check(data):
    try:
        TARGETS[sys.argv[1]].accepts(data)
    except BaseException:
        print(f"The input: {data!r}", flush=True)
        raise


atheris.Setup([sys.argv[0], *sys.argv[2:]], check, custom_mutator=mutate_either_way)
atheris.Fuzz()
