"""The tip of a log: its stored head, verified, with what is needed to extend it."""

from typing import NamedTuple

from vlog.entry.fields import ZERO_HASH
from vlog.errors import EvidenceError
from vlog.log.events import Config, load_config
from vlog.log.keys import LogKey
from vlog.log.stored import checked_disclosure, stored_tree
from vlog.store.sql import Head, Snapshot


class Tip(NamedTuple):
    head: Head
    edge: tuple[bytes, ...]
    last_hash: str | None
    last_logged_at_ms: int
    config: Config


def load_tip(snapshot: Snapshot, head: Head, key: LogKey | None, known: Tip | None) -> Tip:
    """Verify a head that this process did not write: its MAC, right edge, last entry and new events.

    Without the key there is no MAC to check, and nothing can be signed either.
    """
    if key is not None and not key.made(head):
        raise EvidenceError("the database's head was not written with this log's key, or has been altered")
    tree = stored_tree(snapshot, head.size, head.root)
    extends_known = known is not None and tree.extends(known.head.size, known.head.root)
    config = load_config(
        snapshot, tree, head.last_event, known.config if known and extends_known else Config()
    )
    if head.size == 0:
        return Tip(head, (), ZERO_HASH, 0, config)
    last = checked_disclosure(snapshot, tree, head.size).entry
    return Tip(head, tuple(tree.frontier().hashes), last.hash, last.logged_at_ms, config)
