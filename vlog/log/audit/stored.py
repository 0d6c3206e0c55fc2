"""The full audit of a log, in a folder or behind a server."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import Protocol

from vlog.entry.disclosure import Disclosure, Leaf
from vlog.entry.events import removal_in
from vlog.errors import EvidenceError, InputError, TrustError, UnavailableError
from vlog.log.audit.parallel import BLOCK_SIZE, checked_blocks
from vlog.log.checked.fingerprints import check_index
from vlog.log.checked.rows import STORED_HEIGHT, check_row, stored_records, stored_tree
from vlog.log.log import Log
from vlog.log.write.duplicates import stored_tag
from vlog.store.search import REMOVALS, find_seqs, walk_rows
from vlog.store.snapshot import Head, Snapshot
from vlog.store.stepping import stepping
from vlog.tlog.checkpoint import Checkpoint, check_signed
from vlog.tlog.note import VerifierKey
from vlog.verify.auditor import Audited, AuditError, Auditor
from vlog.verify.sealing import SEALED_AT_ONCE, parse_sealed_removal

Progress = Callable[[int, int], None]
"""Takes the number of entries checked and their total."""
See = Callable[[Disclosure], None]
"""Is given each entry as it is checked. They count only if the audit then passes."""
_CATCH_UPS = 10
_SIGNING_SECONDS = 5


def own_keys(log: Log) -> list[VerifierKey]:
    """The log's, and then those of its successors."""
    with suppress(EvidenceError):  # The audit will say what is wrong.
        log.config()
    successors = log.successors.logs() if log.successors else []
    return [key for known in (log, *successors) for key in known.history.known_keys()]


class ServedLog(Protocol):
    def checkpoint(self) -> Checkpoint: ...

    def records(self, first: int, last: int) -> list[tuple[Disclosure, Leaf | None]]: ...

    def sealed_removals(self, cursor: int, limit: int) -> list[tuple[int, bytes]]: ...


def _excuse_sealed_removals(
    log: ServedLog, origin: str, keys: Sequence[VerifierKey], auditor: Auditor
) -> None:
    """Take what successors have removed, each on the word of a key that a trusted one has named."""
    cursor = 0
    while page := log.sealed_removals(cursor, SEALED_AT_ONCE):
        for number, evidence in page:
            try:
                if number != (cursor := cursor + 1):
                    raise EvidenceError("it is missing")
                auditor.excuse(*parse_sealed_removal(evidence).check(origin, keys))
            except (EvidenceError, InputError) as error:
                raise AuditError(f"Audit failed at removal {cursor} of a successor: {error}.") from None


def audit_served(
    log: ServedLog,
    keys: Sequence[VerifierKey],
    progress: Progress,
    saved: Sequence[Checkpoint],
    see: See | None = None,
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
                if see:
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
    if auditor.first_unexplained():
        _excuse_sealed_removals(log, checkpoint.origin, keys, auditor)
    auditor.finish()
    return auditor.verdict(checkpoint)


def _check_nodes(snapshot: Snapshot, seq: int, completed: list[bytes], lowest: int) -> None:
    """`completed` are the nodes that end at `seq`, from the level `lowest` up."""
    for level in range(lowest + STORED_HEIGHT, lowest + len(completed), STORED_HEIGHT):
        if snapshot.nodes(level, (seq >> level) - 1, 1) != [completed[level - lowest]]:
            first = seq - (1 << level) + 1
            raise AuditError(
                f"Audit failed: seq {first} to {seq} do not match their stored tree hash.", first
            )


def _walk_entries(snapshot: Snapshot, auditor: Auditor, last: int, see: See | None) -> None:
    for disclosure, leaf, row in stored_records(snapshot, auditor.frontier.size + 1, last):
        seq = disclosure.entry.seq
        completed = auditor.add(disclosure, leaf)
        if see:
            see(disclosure)
        if row and row.retry_tag != stored_tag(disclosure.entry):
            raise AuditError(f"Audit failed at seq {seq}: its retry tag was altered.", seq)
        _check_nodes(snapshot, seq, completed, 0)


def _signed_through(log: Log, seq: int) -> Checkpoint:
    """A checkpoint that covers `seq`. A writer signs just after it commits, so this may wait a moment."""
    deadline = time.monotonic() + _SIGNING_SECONDS
    while (checkpoint := log.checkpoint()).size < seq:
        if time.monotonic() > deadline:
            raise UnavailableError(
                f"seq {seq} logs a removal during the audit, and no signature covers it yet; try again"
            )
        time.sleep(0.05)
    return checkpoint


def _excuse_late_removals(log: Log, keys: Sequence[VerifierKey], auditor: Auditor) -> None:
    """Take the removals that landed during the walk, under a signed head that extends what was walked."""
    walked = auditor.frontier.size
    with log.store.read() as snapshot:
        newest = find_seqs(snapshot, REMOVALS, walked + 1, snapshot.head().size, 1, True, exact=True)
    if not newest:
        return
    check_signed(checkpoint := _signed_through(log, newest[0]), keys)
    with stepping(log.store) as snapshot:
        tree = stored_tree(snapshot, checkpoint.size, checkpoint.root)
        if not tree.extends(walked, auditor.frontier.root()):
            raise AuditError("Audit failed: the log's history was replaced during the audit.")
        for row in walk_rows(snapshot, REMOVALS, walked + 1, newest[0]):
            if removal := removal_in(check_row(tree, row).entry):
                auditor.excuse(removal)


def _walk(log: Log, size: int, auditor: Auditor, progress: Progress, see: See | None) -> None:
    """Check each row, and beside it everything else that is stored for it. Each block has its own snapshot."""
    with closing(checked_blocks(log.store, log.folder, log.database, 0 if see else size)) as blocks:
        for start in range(0, size, BLOCK_SIZE):
            end, block = min(size, start + BLOCK_SIZE), next(blocks, None)
            with log.store.read() as snapshot:
                if block and (completed := auditor.add_block(block)):
                    _check_nodes(snapshot, end, completed, block.level)
                else:
                    _walk_entries(snapshot, auditor, end, see)
            if auditor.frontier.size < end:
                break
            progress(end, size)


def _conclude(log: Log, keys: Sequence[VerifierKey], head: Head, auditor: Auditor) -> None:
    """The checks that follow the walk. `head` is the one from before it."""
    if auditor.frontier.size == head.size and auditor.first_unexplained():
        _excuse_late_removals(log, keys, auditor)
    _excuse_sealed_removals(log, log.history.origin, keys, auditor)
    auditor.finish()
    if auditor.frontier.size < head.size:
        raise auditor.fault("it is missing")
    auditor.check_nothing_lingers()
    with log.store.read() as snapshot:
        size = max(head.size, snapshot.head().size)
        if (stray := snapshot.first_stray(size)) is not None:
            raise AuditError(f"Audit failed at seq {stray}: this row lies outside the log's tree.", stray)
        nodes = snapshot.count_nodes()
        if snapshot.fingerprinted_through() > size:
            raise AuditError("Audit failed: the index of fingerprints claims events that the log lacks.")
    due = sum(size >> level for level in range(STORED_HEIGHT, 64, STORED_HEIGHT))
    if (head.root, head.last_event, nodes) != (auditor.frontier.root(), auditor.last_event, due):
        raise AuditError("Audit failed: the database's head or tree does not match its entries.")
    with stepping(log.store) as snapshot:
        try:
            check_index(snapshot, stored_tree(snapshot, head.size, head.root))
        except EvidenceError as error:
            raise AuditError(f"Audit failed: {error}.") from None


def _returned_seqs(log: Log) -> set[int]:
    """What a sealed log still holds, though a successor has logged its removal."""
    with suppress(EvidenceError):  # The walk will say what is wrong.
        return {seq for found in log.returned() for seq in found.seqs}
    return set()


def audit_folder(
    log: Log,
    keys: Sequence[VerifierKey],
    progress: Progress,
    saved: Sequence[Checkpoint],
    see: See | None = None,
) -> Audited:
    """Check every stored byte that has a meaning."""
    signed = log.history.known().signed
    refusal = None  # Kept until after the walk, which can usually name the seq.
    with log.store.read() as snapshot:
        size_at_start = snapshot.head().size
    try:
        signed.append(log.checkpoint())
    except EvidenceError as error:
        refusal = error
    with log.store.read() as snapshot:
        head = snapshot.head()
        try:
            signed.append(log.history.stored_checkpoint(snapshot))
        except EvidenceError as error:
            refusal = refusal or error
    if not signed:
        raise AuditError(f"Audit failed: {refusal}.")
    newest = max(signed, key=lambda checkpoint: checkpoint.size)
    for checkpoint in (newest, *saved):
        check_signed(checkpoint, keys)
    returned = set() if refusal else _returned_seqs(log)
    with ThreadPoolExecutor(1) as other_core:
        structure = other_core.submit(log.store.check_structure)
        auditor = Auditor([*signed, *saved])
        try:
            _walk(log, head.size, auditor, progress, see)
            _conclude(log, keys, head, auditor)
        except AuditError:
            raise
        except (EvidenceError, InputError) as error:
            raise auditor.fault(str(error)) from None
        except UnavailableError:
            structure.result()  # A table may be missing.
            raise
        structure.result()
    if refusal:
        raise AuditError(f"Audit failed: {refusal}.")
    if returned and (returned := returned & _returned_seqs(log)):  # Or a removal was just under way.
        seq = min(returned)
        raise AuditError(
            f"Audit failed at seq {seq}: its content is there, though its removal was logged.",
            seq,
            f"`vlog successor --log {log.folder.name}` removes it again.",
        )
    if newest.size < size_at_start:
        raise TrustError(
            f"no signature covers seq {newest.size + 1} to {size_at_start}; those before are valid. "
            "Copy the log's checkpoint file along with its database"
        )
    return auditor.verdict(newest)
