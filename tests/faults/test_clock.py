"""The clock stepped both ways, under two writers that each have their own."""

from tests.faults.ledger import command
from tests.faults.plan import size
from vlog.log.log import Log
from vlog.system.clock import now_ms

_YEAR_MS = 365 * 86_400_000
_STEPS_MS = [1, 1000, 3_600_000, _YEAR_MS, 30 * _YEAR_MS]


def test_the_logs_time_never_runs_backwards(ledger, random):
    clocks, expected, sent = [now_ms(), now_ms()], {}, []
    latest = held = 0
    for number in range(size("clock steps")):
        if number % 10 == 0:  # A restart must remember the time too.
            logs = [Log(ledger.folder, lambda which=which: clocks[which]) for which in (0, 1)]
        which = random.randrange(2)
        # Forward from the log's own time, or the clocks would soon be left behind for good.
        step = random.choice(_STEPS_MS)
        clocks[which] = random.choice([latest + step, max(0, clocks[which] - step), 0, now_ms()])
        held += clocks[which] < latest
        latest = max(latest, clocks[which])
        sent.append(ledger.batch(2))
        ledger.append(logs[which], sent[-1])
        ledger.append(logs[1 - which], random.choice(sent))  # A retry without a timestamp, at another time.
        expected |= {entry["id"]: latest for entry in sent[-1]}
        if number % 10 == 9 or number == size("clock steps") - 1:
            for log in logs:
                log.close()
    assert 0 < held < len(sent), "the clock was not stepped both ways"
    assert {entry["id"]: entry["logged_at_ms"] for entry in ledger.check().values()} == expected
    middle = random.choice(list(expected.values()))
    listed = command(ledger.directory, "audit", "--json", "--limit", 0, "--logged-since", max(middle, 10**12))
    assert len(listed.splitlines()) == sum(at >= max(middle, 10**12) for at in expected.values())
    print(f"{len(sent):,} clock steps; the log's time held still for {held:,}")
