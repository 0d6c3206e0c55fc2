"""Shipping navra's rows as it writes them. The log's duplicate check makes every step safe to repeat."""

import json
import logging
from collections.abc import Iterable
from hashlib import sha256
from itertools import islice
from typing import Any

from vlog.client.spool import Spool
from vlog.ingest.importing import Append, send
from vlog.ingest.navra import LOWEST_SEQ, Blackbox

_BLOCK = 1000
logger = logging.getLogger(__name__)


def _digest(rows: object) -> str:
    return sha256(json.dumps(rows).encode()).hexdigest()


class NavraFollower:
    """The spool keeps only the last row's seq and digest: navra's own database is the queue."""

    def __init__(self, blackbox: Blackbox, source: str | None, append: Append, spool: Spool) -> None:
        self._blackbox = blackbox
        self._source = source
        self._append = append
        self._spool = spool
        self._note = f"follow {_digest([str(blackbox.path.resolve()), source])[:16]}"
        self._last: tuple[int, str] | None = tuple(json.loads(spool.note(self._note) or "[]")) or None
        self._reviewed: dict[int, str] = {}
        self._review_from = LOWEST_SEQ

    def _ship(self, rows: Iterable[dict[str, Any]]) -> int:
        added = 0
        for source_seq, placed in send(self._append, ({**row, "source": self._source} for row in rows)):
            added += not placed.duplicate
            if not placed.duplicate and placed.source_check not in (None, "ok"):
                logger.warning(
                    "Source seq %s is recorded at seq %d, marked %s",
                    source_seq,
                    placed.seq,
                    placed.source_check,
                )
        return added

    def _set_last(self, last: tuple[int, str] | None) -> None:
        self._spool.set_note(self._note, json.dumps(last or []))
        self._last = last

    def _start_again(self, seq: int, newest: int) -> None:
        what = "navra.cut_short" if newest < seq else "navra.rewritten"
        details = {"type": what, "last_shipped_seq": seq, "newest_seq": newest}
        notice = {"kind": "interaction", "tool_name": what, "outcome": "error", "details": details}
        self._ship([{**notice, "id": f"{what}:{seq}"}])
        change = f"now ends at seq {newest}" if newest < seq else "has been rewritten"
        logger.warning("The source, shipped up to seq %d, %s. That is logged; going on", seq, change)
        self._set_last(None)

    def step(self) -> int:
        """Ship some new rows, and return how many were read. Each time the last one goes again, to link them."""
        newest = self._blackbox.last_seq()
        rows = list(
            islice(self._blackbox.entries(newest, self._last[0] if self._last else LOWEST_SEQ), _BLOCK)
        )
        if self._last:
            seq, digest = self._last
            # A missing row with newer ones after it is navra's own expiry.
            if newest < seq or (rows and rows[0]["seq"] == seq and _digest(rows[0]["hash"]) != digest):
                self._start_again(seq, newest)
                return 1
        if not rows or (self._last and rows[-1]["seq"] <= self._last[0]):
            return 0
        self._ship(rows)
        self._set_last((rows[-1]["seq"], _digest(rows[-1]["hash"])))
        return len(rows)

    def review(self) -> None:
        """Read one block of old rows again, since an edit in place leaves the newest hash as it was."""
        if not self._last:
            return
        first = self._review_from
        rows = list(islice(self._blackbox.entries(self._last[0], first), _BLOCK))
        if rows and self._reviewed.get(first) != (digest := _digest(rows)):
            self._ship(rows)
            self._reviewed[first] = digest
        self._review_from = max(first, rows[-1]["seq"]) + 1 if len(rows) == _BLOCK else LOWEST_SEQ
