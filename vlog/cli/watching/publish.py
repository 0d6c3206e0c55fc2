"""`vlog publish`."""

import signal
import sys
import time

import click

from vlog.cli.shared.options import DURATION, json_option, not_empty
from vlog.cli.shared.output import say, show, show_json
from vlog.cli.shared.target import Target, with_target
from vlog.errors import NotFoundError, UnavailableError
from vlog.sinks.copies import open_shelf
from vlog.sinks.publishing import publish as publish_head

_DAY_MS = 86_400_000


@click.command()
@click.option("--to", "place", required=True, metavar="DIR|s3://BUCKET/PREFIX", callback=not_empty)
@click.option("--follow", is_flag=True, help="Go on as the log grows.")
@click.option("--interval", type=DURATION, default="2s", show_default=True, help="With --follow.")
@click.option("--witnessed", is_flag=True, help="Publish the head that met the witnesses' quorum.")
@json_option
@with_target
def publish(target: Target, place: str, follow: bool, interval: int, witnessed: bool, as_json: bool) -> None:
    """Write the public tree as static tlog-tiles files. They hold no content."""
    if follow:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    last, complaint = None, ""
    with target.open() as log:
        shelf = open_shelf(place)
        while True:
            try:
                if (head := log.witnessed_checkpoint() if witnessed else log.checkpoint()) != last:
                    size = publish_head(log, head, shelf).size
                    show_json({"origin": head.origin, "size": size}) if as_json else show(
                        f"Published {size:,} entries."
                    )
                last, complaint = head, ""
            except BrokenPipeError:
                raise
            except (UnavailableError, NotFoundError, OSError) as error:
                if not follow:
                    raise
                if complaint != (complaint := str(error)):
                    say(f"vlog: {error}; trying again")
            if not follow:
                return
            time.sleep(min(max(interval, 100), _DAY_MS) / 1000)
