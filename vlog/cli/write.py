"""`vlog append` and `vlog import`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, cast

import click

from vlog.cli.follow import follow_navra
from vlog.cli.options import existing_file, file_or_stdin, json_option, not_empty
from vlog.cli.output import progress_bar, say, show, show_json
from vlog.cli.sending import spool_option
from vlog.cli.target import Target, with_target
from vlog.entry.fields import LOCAL_SUBMITTER
from vlog.entry.reading import decode_text, read_values
from vlog.entry.receipt import Placement
from vlog.entry.schema import make_draft
from vlog.errors import InputError
from vlog.ingest.importing import ImportReport, Run, largest_batches, send
from vlog.ingest.navra import Blackbox

_RUNS_SHOWN = 20
_FINDINGS = {
    "gap": "Gap in the source: the row before source seq {} is missing.",
    "bad_link": "Broken link in the source: source seq {} does not follow the row before it (bad_link).",
    "bad_hash": "Broken chain in the source: source seq {} does not match its own hash (bad_hash).",
    "rewritten": "Rewritten: the log already holds a different row for source seq {}. "
    "If this is another gateway, it needs its own --source.",
}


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
@json_option
@with_target
def append(target: Target, file: str, as_json: bool) -> None:
    """Append entries from JSON or JSON Lines.

    FILE defaults to standard input.

    The whole input is checked first: if one entry is malformed, none is stored. Up to 10,000 entries
    or 32 MiB go in one commit. More take several, and a failure between them says how far it got.
    """
    placements: list[Placement] = []
    with target.open() as log:
        text, count = _read_checked(file)
        entries = (cast(dict[str, Any], value) for value in read_values(text))
        try:
            for _, placed in send(log.append, entries, largest_batches):
                placements.append(placed)
        finally:
            if 0 < len(placements) < count:
                say(f"Stopped: the first {len(placements):,} of {count:,} entries are known to be stored.")
            # Printing comes last, so that a reader that leaves early, as head does, costs no entry.
            for placed in placements:
                line = f"seq={placed.seq} hash={placed.hash}{' duplicate' if placed.duplicate else ''}"
                show_json(placed.to_json()) if as_json else show(line)


def _span(first: int, count: int) -> str:
    return str(first) if count == 1 else f"{first} to {first + count - 1}"


def _some(runs: list[Run], template: str) -> list[str]:
    lines = [template.format(_span(run.source_first, run.count), _span(run.first, run.count)) for run in runs]
    return lines if len(lines) <= _RUNS_SHOWN else [*lines[:_RUNS_SHOWN], "  ... and more, listed by --json."]


def _show_report(report: ImportReport) -> None:
    show(f"Imported {report.added:,} new entries; {report.duplicates:,} were already in the log.")
    lines = _some(report.mapping, "  source seq {} -> log seq {}")
    for check, runs in report.findings.items():
        lines += _some(runs, _FINDINGS.get(check, "Source seq {} failed its check."))
    if report.findings:
        lines.append("Those rows are recorded as they stand, each marked in its source_check.")
    if lines:
        show(*lines)


@click.command("import")
@click.argument("file", type=existing_file)
@click.option(
    "--source",
    metavar="NAME",
    callback=not_empty,
    help="The gateway's name. Default: navra, or the token's name.",
)
@click.option("--follow", is_flag=True, help="Go on shipping navra's rows as it writes them.")
@spool_option
@json_option
@with_target
def import_(
    target: Target, file: Path, source: str | None, follow: bool, spool: str | None, as_json: bool
) -> None:
    """Import navra's blackbox database. Running it again adds only new rows."""
    blackbox = Blackbox(file)
    if follow:
        follow_navra(target, blackbox, source, spool)
    count, last = blackbox.extent()
    report = ImportReport()
    entries = ({**entry, "source": source} for entry in blackbox.entries(last))
    try:
        with target.open() as log, progress_bar("Importing") as advance:
            for done, (source_seq, placement) in enumerate(send(log.append, entries)):
                report.note(source_seq, placement)
                if done % 1000 == 0:
                    advance(done, count)
    except BaseException:
        if report.added:
            say(f"Stopped after {report.added:,} new entries. Importing again adds only the rest.")
        raise
    show_json(asdict(report)) if as_json else _show_report(report)
