"""Every scenario's size and seed. The suite runs the short sizes; tools/torture asks for the long ones."""

import os
from random import Random

SEED = int(os.environ.get("TORTURE_SEED", "1"))
_PERCENT = int(os.environ.get("TORTURE_PERCENT", "0"))
_SIZES = {  # Short, long.
    "kills": (8, 1000),
    "faults of a cluster": (7, 210),
    "power cuts": (16, 2000),
    "failed writes": (4, 1000),  # More than there are, so the long run fails every one.
    "full disks": (2, 100),
    "clock steps": (20, 2000),
    "rounds on two servers": (2, 100),
    "flips in columns": (12, 2000),
    "flips in the file": (10, 2000),
    "connections": (300, 2000),
    "large bodies": (8, 200),
}


def size(name):
    short, long = _SIZES[name]
    return max(short, long * _PERCENT // 100)


def seeded(name):
    return Random(f"{SEED} {name}")
