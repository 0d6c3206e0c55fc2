"""The full audit of a log, in a folder or behind a server."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Protocol

from vlog.entry.disclosure import Disclosure, Leaf
from vlog.errors import EvidenceError, InputError, TrustError
from vlog.log.auditor import Audited, AuditError, Auditor
from vlog.log.log import Log
from vlog.log.retries import stored_tag
from vlog.log.stored import STORED_HEIGHT, stored_records
from vlog.store.sql import Head, Snapshot
from vlog.tlog.checkpoint import Checkpoint, check_signed
from vlog.tlog.note import VerifierKey

Progress = Callable[[int, int], None]
"""Takes the number of entries checked and their total."""
See = Callable[[Disclosure], None]
"""Is given each entry as it is checked. They count only if the audit then passes."""
_PROGRESS_STEP = 1000
_CATCH_UPS = 10


def _ignore(_: Disclosure) -> None:
    pass


def own_keys(log: Log) -> list[VerifierKey]:
    with suppress(EvidenceError):  # The audit will say what is wrong.
        log.config()
    return log.sequencer.known_keys()


class ServedLog(Protocol):
    def checkpoint(self) -> Checkpoint: ...

    def records(self, first: int, last: int) -> list[tuple[Disclosure, Leaf | None]]: ...


def audit_served(
    log: ServedLog,
    keys: Sequence[VerifierKey],
    progress: Progress,
    saved: Sequence[Checkpoint],
    see: See = _ignore,
) -> Audited:
    """Recompute everything here; the server is trusted for nothing."""
    checkpoint = log.checkpoint()
    for signed in (checkpoint, *saved):
        check_signed(signed, keys)
    auditor = Auditor([checkpoint, *saved])
    catch_ups = 0
    try:
        while (done := auditor.frontier.size) < checkpoint.size:
            progress(done, checkpoint.size)
            records = log.records(done + 1, checkpoint.size)[: checkpoint.size - done]
            if not records:
                break
            for record in records:
                auditor.add(*record)
                see(record[0])
            if auditor.frontier.size == checkpoint.size and auditor.first_unexplained():
                # It may have been removed during the walk, by an event past the head.
                newer = log.checkpoint()
                check_signed(newer, keys)
                if newer.size > checkpoint.size and (catch_ups := catch_ups + 1) <= _CATCH_UPS:
                    auditor.expect([checkpoint := newer])
    except AuditError:
        raise
    except (EvidenceError, InputError) as error:
        raise auditor.fault(str(error)) from None
    auditor.finish()
    return auditor.verdict(checkpoint)


def _walk(snapshot: Snapshot, head: Head, auditor: Auditor, progress: Progress, see: See) -> None:
    """Check each row, and beside it everything else that is stored for it."""
    nodes = 0
    for disclosure, leaf, row in stored_records(snapshot, 1, head.size):
        seq = disclosure.entry.seq
        completed = auditor.add(disclosure, leaf)
        see(disclosure)
        if row and row.retry_tag != stored_tag(disclosure.entry):
            raise AuditError(f"Audit failed at seq {seq}: its retry tag was altered.", seq)
        for level in range(STORED_HEIGHT, len(completed), STORED_HEIGHT):
            nodes += 1
            if snapshot.nodes(level, (seq >> level) - 1, 1) != [completed[level]]:
                first = seq - (1 << level) + 1
                raise AuditError(
                    f"Audit failed: seq {first} to {seq} do not match their stored tree hash.", first
                )
        if seq % _PROGRESS_STEP == 0:
            progress(seq, head.size)
    auditor.finish()
    if auditor.frontier.size < head.size:
        raise auditor.fault("it is missing")
    auditor.check_nothing_lingers()
    if (stray := snapshot.first_stray(head.size)) is not None:
        raise AuditError(f"Audit failed at seq {stray}: this row lies outside the log's tree.", stray)
    if (head.root, head.last_event, nodes) != (
        auditor.frontier.root(),
        auditor.last_event,
        snapshot.count_nodes(),
    ):
        raise AuditError("Audit failed: the database's head or tree does not match its entries.")


def audit_folder(
    log: Log, keys: Sequence[VerifierKey], progress: Progress, saved: Sequence[Checkpoint], see: See = _ignore
) -> Audited:
    """Check every stored byte that has a meaning."""
    signed = log.sequencer.signed_heads()
    refusal = None  # Kept until after the walk, which can usually name the seq.
    with log.store.read() as snapshot:
        size_at_start = snapshot.head().size
    try:
        signed.append(log.checkpoint())
    except EvidenceError as error:
        refusal = error
    with log.store.read() as snapshot, ThreadPoolExecutor(1) as other_core:
        head = snapshot.head()
        try:
            signed.append(log.sequencer.stored_checkpoint(snapshot))
        except EvidenceError as error:
            refusal = refusal or error
        if not signed:
            raise AuditError(f"Audit failed: {refusal}.")
        newest = max(signed, key=lambda checkpoint: checkpoint.size)
        for checkpoint in (newest, *saved):
            check_signed(checkpoint, keys)
        structure = other_core.submit(log.store.check_structure)
        auditor = Auditor([*signed, *saved])
        try:
            _walk(snapshot, head, auditor, progress, see)
        except AuditError:
            raise
        except (EvidenceError, InputError) as error:
            raise auditor.fault(str(error)) from None
        structure.result()
    if refusal:
        raise AuditError(f"Audit failed: {refusal}.")
    if newest.size < size_at_start:
        raise TrustError(
            f"no signature covers seq {newest.size + 1} to {size_at_start}; those before are valid. "
            "Copy the log's checkpoint file along with its database"
        )
    return auditor.verdict(newest)
