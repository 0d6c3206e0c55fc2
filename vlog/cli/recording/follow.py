"""`vlog import --follow`."""

import itertools
import time
from functools import partial

from vlog.cli.shared.following import exit_on_sigterm, keep_trying
from vlog.cli.shared.output import log_to_stderr, say
from vlog.cli.shared.sending import Sender, spool_folder
from vlog.cli.shared.target import Target
from vlog.errors import VlogError
from vlog.ingest.importers.following import NavraFollower
from vlog.ingest.importers.navra import Blackbox

_POLL_SECONDS = 0.2
_POLLS_A_REVIEW = 5


def follow_navra(target: Target, blackbox: Blackbox, source: str | None, spool: str | None) -> None:
    """Until it is stopped. Either side may be away for any time."""
    blackbox.extent()
    log_to_stderr()
    exit_on_sigterm()
    with target.open() as log, Sender(target, spool_folder(target, spool)).open_spool() as opened:
        follower = NavraFollower(blackbox, source, log.append, opened)
        say(f"Following {blackbox.path}")

        def poll(number: int) -> None:
            while follower.step():
                pass
            if number % _POLLS_A_REVIEW == 0:
                follower.review()

        for number in itertools.count():
            keep_trying(partial(poll, number), (VlogError, OSError), _POLL_SECONDS)
            time.sleep(_POLL_SECONDS)
