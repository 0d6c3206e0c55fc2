"""Entries that the log accepts and no view expects."""

from tests.log.read.views.story import step, task
from vlog.entry.fields import MAX_INTEGER, SENDER_KINDS
from vlog.prepare.kinds import DETAILS

NINES = int("9" * 4300)
VALUES = [NINES, -NINES, -1, 1e308, True, None, "", "\0\x01\u202e😀", [], [[None]], {"toString": 1}]
DEEP = []
for _ in range(125):
    DEEP = [DEEP]


def _odd(kind, value, time):
    """`_clipped` switches the checks on details off."""
    details = dict.fromkeys([*DETAILS[kind].model_fields, "iteration", "chain_check", "_clipped"], value)
    fields = {"tool_name": "", "outcome": "", "session_id": "odd", "source": "s", "duration_us": MAX_INTEGER}
    return {"kind": kind, "run_id": "odd", "timestamp_ms": time, "details": details, **fields}


ODD = [
    *(
        _odd(kind, value, time)
        for kind in SENDER_KINDS
        for value in (*VALUES, DEEP)
        for time in (0, MAX_INTEGER)
    ),
    *(
        task("odd", str(n), output=[dict.fromkeys(["line", "file", "severity"], v)])
        for n, v in enumerate(VALUES)
    ),
    step("run_start", "..", prompt="dots"),
    step("state_change", None, before="[REDACTED:a]" * 80_000),
]
