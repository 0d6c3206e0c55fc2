"""`vlog append`."""

from typing import Any, cast

import click

from vlog.api.protocols import AnyLog
from vlog.api.receipt import Placement
from vlog.api.wire import PLACEMENT
from vlog.cli.shared.options import file_or_stdin
from vlog.cli.shared.output import emit, say
from vlog.cli.shared.target_options import with_log
from vlog.entry.fields import LOCAL_SUBMITTER
from vlog.entry.limits import MAX_BATCH, MAX_BODY_BYTES
from vlog.errors import InputError
from vlog.ingest.importers.importing import send
from vlog.prepare.schema import make_draft
from vlog.text.reading import decode_text, read_values


def _read_checked(file: str) -> tuple[str, int]:
    """The input's text and its number of entries, every one of them well formed."""
    with click.open_file(file, "rb") as opened:
        if opened.isatty():
            say("Reading entries from the terminal; end with Ctrl-D.")
        text = decode_text(opened.read())
    count = 0
    for count, value in enumerate(read_values(text), 1):
        make_draft(value, LOCAL_SUBMITTER, count)
    if not count:
        raise InputError("the input holds no entry")
    return text, count


@click.command()
@click.argument("file", type=file_or_stdin, default="-")
@with_log
def append(log: AnyLog, file: str) -> None:
    """Append entries from JSON or JSON Lines.

    FILE defaults to standard input.

    The whole input is checked first: if one entry is malformed, none is stored. Up to 10,000 entries
    or 32 MiB go in one commit. More take several, and a failure between them says how far it got.
    """
    placements: list[Placement] = []
    text, count = _read_checked(file)
    entries = (cast(dict[str, Any], value) for value in read_values(text))
    try:
        for _, placed in send(log.append, entries, MAX_BATCH, MAX_BODY_BYTES):
            placements.append(placed)
    finally:
        if 0 < len(placements) < count:
            say(f"Stopped: the first {len(placements):,} of {count:,} entries are known to be stored.")
        # Printing comes last, so that a reader that leaves early, as head does, costs no entry.
        for placed in placements:
            line = f"seq={placed.seq} hash={placed.hash}{' duplicate' if placed.duplicate else ''}"
            emit(PLACEMENT.encode(placed), line)
