"""Trying again after a failure that may pass."""

import random
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Result = TypeVar("Result")
Errors = type[Exception] | tuple[type[Exception], ...]


def backoff(first: float, most: float) -> Iterator[float]:
    """Pauses that double. Each is cut by a random part, so that those who failed together return apart."""
    while True:
        yield first * random.uniform(0.5, 1)
        first = min(most, 2 * first)


def retry(
    work: Callable[[], Result],
    passing: Errors,
    pauses: Iterable[float],
    complain: Callable[[Exception], object] = lambda _: None,
    wait: Callable[[float], object] = time.sleep,
    lasting: Errors = (),
) -> Result:
    """Call `work` until it returns, with the next of the pauses after each error that is `passing` and not `lasting`.

    `complain` is not told the same twice in a row. The error is raised once the pauses end, or `wait` returns true.
    """
    complaint = None
    for pause in pauses:
        try:
            return work()
        except lasting:
            raise
        except passing as error:
            if complaint != (complaint := str(error)):
                complain(error)
            if wait(pause):
                raise
    return work()
