"""Moving a log from SQLite to PostgreSQL. At no moment can both copies be signed."""

from contextlib import closing, suppress
from pathlib import Path

from vlog.errors import InputError, UnavailableError
from vlog.log.audit.served import Progress
from vlog.log.audit.stored import audit_folder, own_keys
from vlog.log.log import Log
from vlog.store.copying import copy_tables, tables_to_copy
from vlog.store.location import mark_postgres, postgres_store
from vlog.store.snapshot import SealedError
from vlog.store.sqlite.store import SQLiteStore
from vlog.system.files import sync_folder
from vlog.system.layout import DATABASE_FILE, POSTGRES_FILE, SEALED_FILE
from vlog.tlog.checkpoint import Checkpoint
from vlog.tlog.note import parse_vkey


def _seal(folder: Path, url: str, progress: Progress) -> None:
    """Only once the log is seen to be sound and the database fit to take it."""
    with Log(folder) as log:
        if log.state.successors:
            raise InputError("a sealed log stays where it is, since it cannot sign its head in a new place")
        audit_folder(log, own_keys(log), progress, [])
        if not (target := postgres_store(url, log.key().name, prepare=True)).is_vacant():
            raise InputError(f"that database has a log with the origin {log.key().name} already")
        with log.store.read() as source:
            tables_to_copy(source, target)
        log.sequencer.seal()


def _copy(folder: Path, url: str, progress: Progress) -> None:
    with closing(SQLiteStore(folder / DATABASE_FILE)) as old, old.read() as source:
        head = source.head(sealed=True)
        origin = parse_vkey(head.vkey).name
        target = postgres_store(url, origin, prepare=True)
        if not target.has_log():
            copy_tables(source, target, lambda seq: progress(seq, head.size))
            with target.write() as transaction:
                transaction.insert_head(head, source.stored_checkpoint())
        with target.read() as copy:
            if copy.head() != head:
                raise InputError(f"that database has another history of {origin}")
    mark_postgres(folder, origin)


def move_log(folder: Path, url: str, progress: Progress) -> Checkpoint:
    """Safe to run again after any interruption. Returns the head, audited in its new place."""
    if not (folder / POSTGRES_FILE).exists():
        with suppress(SealedError):
            _seal(folder, url, progress)
        _copy(folder, url, progress)
    with Log(folder, database=url) as log:
        checkpoint = audit_folder(log, own_keys(log), progress, []).checkpoint
    if (folder / DATABASE_FILE).exists():
        with closing(SQLiteStore(folder / DATABASE_FILE)) as old:
            if not old.empty_wal():  # So that the file is sealed even if it is copied alone.
                raise UnavailableError(f"a long read holds the old {DATABASE_FILE}; run the move again")
    for suffix in ("", "-wal", "-shm"):
        if (path := folder / (DATABASE_FILE + suffix)).exists():
            path.rename(folder / (SEALED_FILE + suffix))
    sync_folder(folder)
    return checkpoint
