"""`vlog import --follow`."""

import itertools
import signal
import sys
import time

from vlog.cli.shared.output import log_to_stderr, say
from vlog.cli.shared.sending import Sender, spool_folder
from vlog.cli.shared.target import Target
from vlog.errors import TokenError, VlogError
from vlog.ingest.importers.following import NavraFollower
from vlog.ingest.importers.navra import Blackbox

_POLL_SECONDS = 0.2
_POLLS_A_REVIEW = 5


def follow_navra(target: Target, blackbox: Blackbox, source: str | None, spool: str | None) -> None:
    """Until it is stopped. Either side may be away for any time."""
    blackbox.extent()
    log_to_stderr()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with target.open() as log, Sender(target, spool_folder(target, spool)).open_spool() as opened:
        follower = NavraFollower(blackbox, source, log.append, opened)
        say(f"Following {blackbox.path}")
        complaint = ""
        for poll in itertools.count():
            try:
                while follower.step():
                    pass
                if poll % _POLLS_A_REVIEW == 0:
                    follower.review()
                complaint = ""
            except (VlogError, OSError) as error:
                if isinstance(error, TokenError):
                    raise
                if complaint != (complaint := str(error)):
                    say(f"vlog: {error}; trying again")
            time.sleep(_POLL_SECONDS)
