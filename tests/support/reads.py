"""Watching how a log reads its store."""

from contextlib import contextmanager


class Reads:
    """`open` counts the snapshots that are open, `rows` the rows fetched, `most` those of any one snapshot.

    `between` is called whenever the last open snapshot has ended.
    """

    def __init__(self, log, monkeypatch):
        self.open = self.rows = self.most = 0
        self.between = None
        self._read = log.store.read
        monkeypatch.setattr(log.store, "read", self._watched)

    @contextmanager
    def _watched(self):
        with self._read() as snapshot:
            execute, before = snapshot.execute, self.rows

            def counted(*arguments):
                found = execute(*arguments)
                self.rows += len(found)
                self.most = max(self.most, self.rows - before)
                return found

            snapshot.execute = counted
            self.open += 1
            try:
                yield snapshot
            finally:
                self.open -= 1
        if self.between and not self.open:
            self.between()
