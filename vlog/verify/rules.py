"""The rules that each entry of a sound log keeps. The audit, its fast path and the bundle all judge by these."""

from collections.abc import Collection
from typing import Literal

from vlog.entry.fields import Entry, link_holds

Rule = Literal["link", "hash", "leaf", "clock"]


def broken_rule(
    entry: Entry, withheld: Collection[str], last_hash: str | None, last_time: int, has_its_leaf: bool = True
) -> Rule | None:
    """The first rule that an entry breaks, given the hash and logged time of the one before it."""
    if entry.prev_hash != last_hash and None not in (entry.prev_hash, last_hash):
        return "link"
    if link_holds(entry, withheld) is False:
        return "hash"
    if not has_its_leaf:
        return "leaf"
    return "clock" if entry.logged_at_ms < last_time else None
