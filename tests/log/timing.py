"""Making things happen at a chosen point of a commit, and seeing what it wrote."""

import time
from contextlib import contextmanager

from tests.log.tamper import edit, fill
from vlog.log.log import Log

HEADS = ("checkpoint", "checkpoint.synced")


def after(monkeypatch, owner, method, action):
    """Run `action` once, when the method next returns."""
    original = getattr(owner, method)

    def once(*arguments, **options):
        monkeypatch.setattr(owner, method, original)
        result = original(*arguments, **options)
        action()
        return result

    monkeypatch.setattr(owner, method, once)


def stop_time(monkeypatch):
    """Returns a list whose one item is what the monotonic clock reads from now on."""
    now = [time.monotonic()]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    return now


@contextmanager
def unchanged(folder, *names):
    """Puts these files back as they were, or removes them if they were missing."""
    kept = {name: (folder / name).read_bytes() for name in names if (folder / name).exists()}
    yield
    for name in names:
        (folder / name).unlink(missing_ok=True)
        if name in kept:
            (folder / name).write_bytes(kept[name])


@contextmanager
def unseen_writer(folder):
    """Another process, which leaves no trace outside the database."""
    with unchanged(folder, *HEADS, "events", "revoked"), Log(folder) as other:
        yield other


def fill_unseen(folder, count):
    with unseen_writer(folder) as other:
        return fill(other, count).checkpoint


def commits(folder):
    return edit(folder, "SELECT commits FROM head")[0][0]
