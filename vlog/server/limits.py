"""Rate limits, for each token of one log on one node."""

import math
import time

from vlog.errors import RateError


class RateLimiter:
    """A token earns the rate each second and saves up one second's worth. A large batch may leave it in debt."""

    def __init__(self) -> None:
        self._balances: dict[str, tuple[float, float]] = {}

    def admit(self, name: str, rate: int) -> None:
        now = time.monotonic()
        balance, since = self._balances.get(name, (rate, now))
        balance = min(rate, balance + (now - since) * rate)
        if balance < 1:
            raise RateError(
                f"the token {name} is past its limit of {rate:,} a second", math.ceil((1 - balance) / rate)
            )
        self._balances[name] = (balance - 1, now)

    def charge(self, name: str, more: int) -> None:
        if more > 0 and name in self._balances:
            balance, since = self._balances[name]
            self._balances[name] = (balance - more, since)

    def forget(self) -> None:
        self._balances.clear()
