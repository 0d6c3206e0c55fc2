"""The store for many nodes: one tenant's rows in a PostgreSQL database."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from hashlib import sha256

from vlog.errors import EvidenceError, UnavailableError
from vlog.store.pool import IdleConnections
from vlog.store.postgres_engine import LockTimeoutError, PostgresEngine
from vlog.store.postgres_schema import POLICY, SCHEMA
from vlog.store.schema import TABLES, VERSION
from vlog.store.sql import Snapshot, Transaction

_LOCK_SECONDS = 8
_HANG_SECONDS = 5
_SCHEMA_LOCK = "1986817895, 0"
_idle: IdleConnections[PostgresEngine] = IdleConnections(12)
logger = logging.getLogger(__name__)


def _check_format(engine: PostgresEngine) -> bool:
    """Returns whether the schema is there at all."""
    exists = "SELECT 1 FROM pg_views WHERE schemaname = 'vlog' AND viewname = 'format'"
    if not engine.execute(exists):
        return False
    [(version,)] = engine.execute("SELECT version FROM format")
    if version != VERSION:
        raise UnavailableError(
            f"the database has format {version}; this vlog reads format {VERSION}. Upgrade vlog"
        )
    return True


def prepare_database(url: str) -> None:
    """Create the schema, unless it is there."""
    with closing(PostgresEngine(url)) as engine:
        engine.script(f"BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock({_SCHEMA_LOCK})")
        if not _check_format(engine):
            engine.script(SCHEMA)
        engine.commit()


class PostgresStore:
    shared = True

    def __init__(self, url: str, origin: str) -> None:
        self._url = url
        self._tenant = int.from_bytes(sha256(origin.encode()).digest()[:8]) >> 1
        with self._transaction("BEGIN") as engine:
            if not _check_format(engine):
                raise UnavailableError("that database holds no vlog schema; is it the right one?")
            engine.script("ROLLBACK")

    def has_log(self) -> bool:
        with self.read() as snapshot:
            return bool(snapshot.execute("SELECT 1 FROM head"))

    def is_vacant(self) -> bool:
        """Whether this tenant has no rows at all. Raises unless the role may write them."""
        with self.write() as transaction:
            for table in TABLES:
                transaction.execute(f"INSERT INTO {table} SELECT * FROM {table} WHERE FALSE")
            return not any(transaction.execute(f"SELECT 1 FROM {table} LIMIT 1") for table in TABLES)

    def _begin(self, script: str) -> PostgresEngine:
        """An idle connection may have died with a restart or failover."""
        while True:
            engine = (idle := _idle.take(self._url)) or PostgresEngine(self._url)
            try:
                engine.script(script)
                return engine
            except BaseException as error:
                engine.close()
                if idle is None or type(error) is not UnavailableError:
                    raise

    @contextmanager
    def _transaction(self, begin: str, then: str = "") -> Iterator[PostgresEngine]:
        """The block must end the transaction. If it raises, closing the connection does."""
        engine = self._begin(f"{begin}; SET LOCAL vlog.log = '{self._tenant}'; {then}")
        try:
            yield engine
        except BaseException:
            engine.close()
            raise
        _idle.give(self._url, engine)

    @contextmanager
    def read(self) -> Iterator[Snapshot]:
        refusal = None
        with self._transaction("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY") as engine:
            try:
                yield Snapshot(engine)
            except Exception as error:  # Such as an entry not found, which should not cost a connection.
                refusal = error
            engine.script("COMMIT")  # After ROLLBACK, psycopg would drop its prepared statements.
        if refusal:
            raise refusal

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        # Under READ COMMITTED, each statement after the lock sees what its last holder committed.
        lock = f"""SET LOCAL lock_timeout = '{_LOCK_SECONDS}s';
            SET LOCAL idle_in_transaction_session_timeout = '{_HANG_SECONDS}s';
            SELECT pg_advisory_xact_lock({self._tenant})"""
        try:
            with self._transaction("BEGIN ISOLATION LEVEL READ COMMITTED", lock) as engine:
                yield Transaction(engine)
                engine.commit()
        except LockTimeoutError:
            self._evict_holder()
            raise

    def _evict_holder(self) -> None:
        """PostgreSQL's own timeout misses a node that hangs in the middle of a statement."""
        with suppress(UnavailableError), self.read() as snapshot:
            snapshot.execute(
                f"""SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
                WHERE locktype = 'advisory' AND granted AND objsubid = 1 AND datname = current_database()
                AND classid::bigint = ? AND objid::bigint = ? AND wait_event IN ('ClientRead', 'ClientWrite')
                AND state_change < now() - interval '{_HANG_SECONDS}s'""",
                divmod(self._tenant, 1 << 32),
            )

    def check_structure(self) -> None:
        with self.read() as snapshot:
            guarded = snapshot.execute(
                """SELECT relname::text FROM pg_class WHERE relnamespace = 'vlog'::regnamespace
                AND relkind = 'r' AND relrowsecurity AND relforcerowsecurity AND ARRAY(
                    SELECT pg_get_expr(coalesce(polwithcheck, polqual), polrelid) || pg_get_expr(polqual, polrelid)
                    FROM pg_policy WHERE polrelid = pg_class.oid) = ARRAY[repeat(?, 2)]""",
                [POLICY],
            )
        if open_tables := TABLES.keys() - {name for (name,) in guarded}:
            raise EvidenceError(f"the row-level security of the table {min(open_tables)} has been changed")

    def scrub(self) -> None:
        """Frees dead rows for reuse. Their bytes last until then, and in WAL archives until those go."""
        with closing(PostgresEngine(self._url)) as engine:
            engine.script("VACUUM (SKIP_LOCKED) blackbox")
            owns = "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = 'blackbox'::regclass"
            if engine.script(owns) == [(False,)]:
                logger.warning(
                    "This role does not own the tables, so removed rows last until autovacuum frees them."
                )

    def close(self) -> None:
        _idle.close(self._url)
