"""`vlog verify`. It runs offline, and imports no server library."""

import click

from vlog.cli.entries import detail_lines
from vlog.cli.options import file_or_stdin, json_option
from vlog.cli.output import show, show_json
from vlog.cli.trust import with_trust
from vlog.entry.proof import check_proof, proved_entry
from vlog.entry.times import format_time
from vlog.tlog.policy import Policy
from vlog.tlog.proof import MAX_PROOF_BYTES


@click.command()
@click.argument("file", type=file_or_stdin)
@with_trust
@json_option
def verify(file: str, policy: Policy, as_json: bool) -> None:
    """Check a proof offline, and print the entry that it proves."""
    with click.open_file(file, "rb") as opened:
        disclosure, checkpoint, verdict = check_proof(opened.read(MAX_PROOF_BYTES + 1), policy)
    proved = proved_entry(disclosure, checkpoint, verdict)
    if as_json:
        show_json({"verified": True, **proved._asdict()})
        return
    entry = disclosure.entry
    source = "" if entry.source_seq is None else f" (seq {entry.source_seq} of {entry.source})"
    show(f"Verified: seq {entry.seq}{source} is in {proved.origin}, at tree size {proved.tree_size}.")
    if proved.witnesses:
        show(f"Cosigned by {', '.join(proved.witnesses)}.")
    if proved.existed_by_ms is not None:
        show(f"The entry is known to have existed by {format_time(proved.existed_by_ms)}.")
    show("", *detail_lines(entry, proved.withheld))
