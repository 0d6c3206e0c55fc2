"""Parts to pass to `Log`, through which a test watches it or makes it fail."""

from contextlib import contextmanager
from functools import partial

from vlog.errors import UnavailableError
from vlog.log.state.checkpoint_files import CheckpointFiles
from vlog.store.location import open_store


class FaultyStore:
    """`run(execute, sql, values)` stands in for each query. `fail` is how the next write ends: `lost` or `landed`."""

    def __init__(self, folder, database=None, run=lambda execute, *query: execute(*query)):
        self._store, self.run, self.fail = open_store(folder, database), run, None

    def __getattr__(self, name):
        return getattr(self._store, name)

    def _watched(self, snapshot):
        snapshot.execute = snapshot.engine.execute = partial(self.run, snapshot.execute)
        return snapshot

    def _pass(self, point):
        if self.fail == point:
            self.fail = None
            raise UnavailableError("disk I/O error")

    @contextmanager
    def read(self):
        with self._store.read() as snapshot:
            yield self._watched(snapshot)

    @contextmanager
    def write(self):
        with self._store.write() as transaction:
            yield self._watched(transaction)
            self._pass("lost")
        self._pass("landed")


class LateRecord(CheckpointFiles):
    """Runs what is in `before` between a commit and the recording of its checkpoint, once."""

    def __init__(self, folder):
        super().__init__(folder)
        self.before = []

    def advance(self, *arguments, **options):
        while self.before:
            self.before.pop()()
        super().advance(*arguments, **options)
