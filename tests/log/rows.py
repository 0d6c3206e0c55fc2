"""Rows of other chains, and removals of them as this release and release 1 log them."""

import json
from hashlib import sha256
from unittest.mock import patch

from tests.log.tamper import append
from vlog.api.removals import Selector
from vlog.entry.events import REMOVE
from vlog.entry.fields import PARTS

NOON = 1_772_366_400_000


def claw_row(name="a", seq=1, check="ok", **fields):
    details = {"type": "mcp.tool.list", "request": name, "id": name, "chain_check": check}
    sent = {"kind": "interaction", "outcome": "success", "timestamp_ms": NOON, "details": details}
    return {**sent, "source": "claw", "source_seq": seq, "source_hash": name, **fields}


def repeats(log, *entries):
    return [placement.duplicate for placement in append(log, *entries).placements]


def erase(log, seq, *parts):
    assert log.erase(Selector((seq, seq)), parts, "request", False).entries == 1


def expire(log, through_seq):
    assert log.expire(None, through_seq, "expiry", False).entries


def erase_as_release_1(log, seq, *parts):
    with patch("vlog.log.write.commit.of_removed", return_value=([], 0)):
        erase(log, seq, *parts)


def short_digest(*values):
    return sha256(json.dumps(values, separators=(",", ":")).encode()).hexdigest()[:32]


def log_old_expiry(log, **members):
    with log.sequencer.commit() as commit:
        return commit.log_event(REMOVE, ranges=[], parts=list(PARTS), by="local", reason="old", **members).seq
