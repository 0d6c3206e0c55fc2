"""`vlog audit --verify`."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from vlog.cli.output import progress_bar, say, show, show_json
from vlog.cli.target import Target
from vlog.cli.trust import read_checkpoint, trusted_keys
from vlog.errors import EvidenceError
from vlog.log.audit import audit_folder, audit_served
from vlog.log.auditor import Audited, AuditError, count_entries
from vlog.log.log import Log
from vlog.tlog.checkpoint import Checkpoint


def _audit(target: Target, vkeys: Sequence[str], saved: list[Checkpoint]) -> Audited:
    with target.open() as log, progress_bar("Verifying") as advance:
        if not isinstance(log, Log):
            return audit_served(log, trusted_keys(vkeys), saved, advance)
        if vkeys:
            return audit_folder(log, trusted_keys(vkeys), saved, advance)
        say(f"Using the folder's own key, {log.key().label}. Only --vkey shows whose log this is.")
        with suppress(EvidenceError):  # The audit will say what is wrong.
            log.config()
        return audit_folder(log, log.sequencer.known_keys(), saved, advance)


def verify_log(target: Target, vkeys: Sequence[str], saved: Sequence[Path], as_json: bool) -> None:
    try:
        checkpoint, erased, expired = _audit(target, vkeys, list(map(read_checkpoint, saved)))
    except EvidenceError as error:
        found = error if isinstance(error, AuditError) else AuditError(f"Audit failed: {error}.")
        if as_json:
            show_json({"verified": False, "seq": found.seq, "problem": str(found)})
        else:
            show(*found.lines)
        sys.exit(found.exit_status)
    note = checkpoint.encode().decode()
    if as_json:
        show_json(
            {
                "verified": True,
                "entries": checkpoint.size,
                "erased": erased,
                "expired": expired,
                "checkpoint": note,
            }
        )
    else:
        show(f"Hash chain verified: {count_entries(checkpoint.size)}, all valid.")
        if erased or expired:
            show(f"Removed, each under a logged event: {erased:,} erased in part, {expired:,} expired whole.")
        show("", *note.splitlines())
