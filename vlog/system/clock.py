"""The wall clock. Code that decides by it takes it as an argument, so that tests can step it."""

import time


def now_ms() -> int:
    return time.time_ns() // 1_000_000
