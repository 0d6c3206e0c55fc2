"""`vlog audit --verify`."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from vlog.cli.shared.output import progress_bar, say, show, show_json
from vlog.cli.shared.target import Target
from vlog.cli.shared.trust import read_checkpoint, trusted_keys
from vlog.errors import EvidenceError
from vlog.log.audit.stored import audit_folder, audit_served, own_keys
from vlog.log.log import Log
from vlog.tlog.note import VerifierKey
from vlog.verify.auditor import Audited, AuditError, count_entries

if TYPE_CHECKING:
    from vlog.client.remote import RemoteLog


@contextmanager
def auditing(
    target: Target, vkeys: Sequence[str]
) -> Iterator[tuple["Log | RemoteLog", list[VerifierKey], Callable[..., Audited]]]:
    """The log, the keys that it is checked against, and its audit, which takes saved heads."""
    with target.open() as log, progress_bar("Verifying") as advance:
        if not isinstance(log, Log):
            keys = trusted_keys(vkeys)
            yield log, keys, partial(audit_served, log, keys, advance)
            return
        if not vkeys:
            say(f"Using the folder's own key, {log.key().label}. Only --vkey shows whose log this is.")
        keys = trusted_keys(vkeys) if vkeys else own_keys(log)
        yield log, keys, partial(audit_folder, log, keys, advance)


def verify_log(target: Target, vkeys: Sequence[str], saved: Sequence[Path], as_json: bool) -> None:
    try:
        heads = list(map(read_checkpoint, saved))
        with auditing(target, vkeys) as (_, _, audit):
            checkpoint, erased, expired, successors = audit(heads)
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
                **({"removed_by": successors} if successors else {}),
            }
        )
    else:
        show(f"Hash chain verified: {count_entries(checkpoint.size)}, all valid.")
        if erased or expired:
            show(f"Removed, each under a logged event: {erased:,} erased in part, {expired:,} expired whole.")
        if successors:
            show(f"This log is sealed. Some of those events are in its successor: {', '.join(successors)}.")
        show("", *note.splitlines())
