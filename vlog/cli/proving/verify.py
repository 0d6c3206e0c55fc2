"""`vlog verify`. It runs offline, and imports no server library."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import IO

import click

from vlog.cli.shared.entries import detail_lines
from vlog.cli.shared.options import file_or_stdin, json_option, output_path
from vlog.cli.shared.output import emit, output_file, say
from vlog.cli.shared.trust import with_trust
from vlog.entry.disclosure import Disclosure
from vlog.entry.fields import without
from vlog.entry.texts import with_texts
from vlog.errors import EvidenceError, InputError
from vlog.text.tabular import CSV_HEADER, csv_rows
from vlog.text.times import format_time
from vlog.tlog.checkpoint import other_key_notice
from vlog.tlog.policy import Policy
from vlog.tlog.proof import MAX_PROOF_BYTES
from vlog.verify.bundle import Completeness, check_bundle
from vlog.verify.proof import check_proof, proved_entry


def _verify_evidence(data: bytes, policy: Policy) -> None:
    from vlog.verify.evidence import check_evidence, parse_evidence

    evidence = parse_evidence(data)
    finding = check_evidence(evidence, policy.log_keys)
    notes = [checkpoint.encode().decode() for checkpoint in evidence.checkpoints()]
    emit(
        {"verified": False, "misbehaviour": evidence.members()["kind"], "finding": finding, "heads": notes},
        f"The log misbehaved: {finding}.",
        "Only the holder of its key could have signed this:",
        *(line for note in notes for line in ["", *note.splitlines()]),
    )
    sys.exit(EvidenceError.exit_status)


def _verify_proof(data: bytes, policy: Policy) -> None:
    disclosure, checkpoint, _, texts = checked = check_proof(data, policy)
    if notice := other_key_notice(checkpoint, policy.log_keys):
        say(f"{notice}.")
    proved = proved_entry(checked)
    entry = disclosure.entry
    source = "" if entry.source_seq is None else f" (seq {entry.source_seq} of {entry.source})"
    lines = [f"Verified: seq {entry.seq}{source} is in {proved.origin}, at tree size {proved.tree_size}."]
    if proved.witnesses:
        lines.append(f"Cosigned by {', '.join(proved.witnesses)}.")
    if proved.existed_by_ms is not None:
        lines.append(f"The entry is known to have existed by {format_time(proved.existed_by_ms)}.")
    emit(
        {"verified": True, **proved._asdict()},
        *lines,
        "",
        *detail_lines(with_texts(entry, texts), proved.withheld),
    )


@click.command()
@click.argument("file", type=file_or_stdin)
@click.option("--csv", type=output_path, help="Write a bundle's verified rows here.")
@with_trust
@json_option
def verify(file: str, csv: str | None, policy: Policy) -> None:
    """Check a proof, a bundle or a monitor's evidence offline, and print what it shows."""
    with click.open_file(file, "rb") as opened:
        first_line = opened.readline(100)
        if b"vlog-bundle/" in first_line:
            verify_bundle(first_line, opened, policy, csv)
            return
        data = first_line + opened.read(MAX_PROOF_BYTES)
    if csv:
        raise InputError("--csv is for a bundle, and this file is not one")
    is_json = data.lstrip(b"\xef\xbb\xbf \r\n\t").startswith(b"{")
    (_verify_evidence if is_json else _verify_proof)(data, policy)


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
