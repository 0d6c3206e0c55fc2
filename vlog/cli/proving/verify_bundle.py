"""`vlog verify`, of a bundle."""

from contextlib import nullcontext
from pathlib import Path
from typing import IO

from vlog.cli.shared.output import emit, output_file, say
from vlog.entry.disclosure import Disclosure
from vlog.entry.fields import without
from vlog.errors import InputError
from vlog.text.tabular import CSV_HEADER, csv_rows
from vlog.text.times import format_time
from vlog.tlog.checkpoint import other_key_notice
from vlog.tlog.policy import Policy
from vlog.verify.bundle import Completeness, check_bundle


def _describe(found: Completeness) -> list[str]:
    checkpoint = found.checkpoint
    terms = [
        f"{name} {format_time(value)}" if name.endswith(("since", "until")) else f"{name} = {value!r}"
        for name, value in found.filter.terms.items()
    ]
    lines = [
        f"Verified: {found.matches:,} matching {'entry' if found.matches == 1 else 'entries'} "
        f"of {checkpoint.origin}, at tree size {checkpoint.size}.",
        f"Filter: {', '.join(terms) or 'none; every entry matches'}",
    ]
    if found.first_logged_at_ms is None or found.last_logged_at_ms is None:
        lines.append("Complete: up to that head, no entry was logged in the filter's times.")
    else:
        lines.append(
            f"Complete for seq {found.first_seq} to {found.last_seq}, "
            f"logged {format_time(found.first_logged_at_ms)} to {format_time(found.last_logged_at_ms)}."
        )
    if found.unjudged:
        lines.append(
            f"Could not be judged, because of logged removals: {found.unjudged:,}. Those may have matched."
        )
    if found.hidden:
        lines.append(f"Withheld from the rows: {', '.join(found.hidden)}.")
    if found.verdict.cosigned:
        lines.append(f"Cosigned by {', '.join(found.verdict.cosigned)}.")
    return lines


def verify_bundle(first_line: bytes, file: IO[bytes], policy: Policy, csv: str | None) -> None:
    if csv and (csv == "-" or (Path(csv).exists() and not Path(csv).is_file())):
        raise InputError(
            "--csv takes a regular file, which is written only once the whole bundle has verified"
        )
    with output_file(csv) if csv else nullcontext() as write:

        def on_match(disclosure: Disclosure) -> None:
            if write:
                write(csv_rows([without(disclosure.entry, disclosure.withheld())]))

        if write:
            write(CSV_HEADER)
        found = check_bundle(first_line, file.readline, policy, on_match)
    if notice := other_key_notice(found.checkpoint, policy.log_keys):
        say(f"{notice}.")
    emit({"verified": True, **found.to_json()}, *_describe(found))
