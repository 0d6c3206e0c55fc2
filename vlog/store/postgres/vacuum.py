"""Freeing removed rows in PostgreSQL. A plain VACUUM reports success however much it has left."""

import logging
import time

from vlog.errors import UnavailableError
from vlog.store.postgres.engine import LockTimeoutError, PostgresEngine

PATIENCE_SECONDS = 8.0
_AGAIN = "run the command again with --yes when that has ended"
_OWNS = "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = 'blackbox'::regclass"
# Other VACUUMs and autovacuum's workers, which have no user, hold nothing back for long.
# A standby's readers show as its sender, which has no database, or as its slot.
_OLDER = """SELECT 1 FROM (
        SELECT unnest(ARRAY[backend_xmin, backend_xid]) FROM pg_stat_activity
        WHERE coalesce(datname, current_database()) = current_database() AND usesysid IS NOT NULL
            AND pid <> pg_backend_pid() AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)
        UNION ALL SELECT xmin FROM pg_replication_slots
        UNION ALL SELECT transaction FROM pg_prepared_xacts WHERE database = current_database()
    ) AS held (since) WHERE age(since) > age(?::text::xid) LIMIT 1"""
logger = logging.getLogger(__name__)


def _outwait_older_transactions(engine: PostgresEngine) -> bool:
    """Returns whether all that can still see the removed rows have ended."""
    [(now,)] = engine.script("SELECT pg_snapshot_xmax(pg_current_snapshot())::xid::text")
    deadline = time.monotonic() + PATIENCE_SECONDS
    while engine.execute(_OLDER, [now]):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def vacuum(engine: PostgresEngine) -> None:
    """Outside any transaction. If it raises, the connection is not fit for other work."""
    tables = "vlog.blackbox, vlog.texts" if engine.format() > 2 else "vlog.blackbox"
    owns = engine.script(_OWNS) == [(True,)]
    unseen = not owns or _outwait_older_transactions(engine)
    engine.script(f"SET lock_timeout = '{PATIENCE_SECONDS}s'")
    try:
        # Waiting for the lock makes autovacuum give way. Left to itself, VACUUM skips the indexes if few rows are dead.
        engine.script(f"VACUUM (INDEX_CLEANUP ON) {tables}")
    except LockTimeoutError:
        raise UnavailableError(
            f"the removal is logged, but its rows are not freed: another VACUUM or a lock holds the table; {_AGAIN}"
        ) from None
    engine.script("RESET lock_timeout")
    if not unseen:
        raise UnavailableError(
            f"the removal is logged, but a long transaction, such as a dump, keeps the old rows; {_AGAIN}"
        )
    if not owns:
        logger.warning(
            "This role does not own the tables, so removed rows last until autovacuum frees them. "
            "To free them now, run `VACUUM (INDEX_CLEANUP ON) %s` as the owner.",
            tables,
        )
