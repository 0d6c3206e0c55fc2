"""What the commands that go on for ever have in common."""

import signal
import sys
from collections.abc import Callable
from itertools import repeat

from vlog.cli.shared.output import say
from vlog.errors import TokenError
from vlog.system.retrying import Errors, Result, retry


def keep_trying(work: Callable[[], Result], passing: Errors, seconds: float) -> Result:
    """Retry for as long as it takes, and say why. A refused token does not pass."""
    return retry(
        work, passing, repeat(seconds), lambda error: say(f"vlog: {error}; trying again"), lasting=TokenError
    )


def exit_on_sigterm() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
