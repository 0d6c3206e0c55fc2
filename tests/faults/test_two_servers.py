"""Two servers on one folder. Every request goes to both at once, and in each round one of them is killed."""

import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx2

from tests.faults.ledger import Ledger
from tests.faults.plan import size

_REQUESTS = 15


def write(ledger, token, server, other, batches, kill_at=None):
    """Returns the ids that this server called new."""
    new = []
    with server.http(token) as http, other.http(token) as other_http:
        for number, entries in enumerate(batches):
            if number == kill_at:
                other.stop(signal.SIGKILL)
            try:
                placements = ledger.post(http, entries).raise_for_status().json()["entries"]
            except httpx2.TransportError:
                assert kill_at is None, "the server that was spared does not answer"
                break
            new += [sent["id"] for sent, got in zip(entries, placements, strict=True) if not got["duplicate"]]
            with suppress(httpx2.TransportError):
                head = ledger.see(other_http.get("/checkpoint").raise_for_status().content)
                assert head.size >= placements[-1]["seq"], "one server hides what the other acknowledged"
    return new


def test_two_servers_keep_one_history(vlog, random):
    requests = 0
    for number in range(size("rounds on two servers")):
        if number % 10 == 0:  # Each round audits the whole log.
            vlog.kill_all()
            shutil.rmtree(vlog.directory, ignore_errors=True)
            ledger = Ledger(vlog.directory, random)
            token, older = ledger.token(), vlog.serve()
        spared, victim = random.sample([older, vlog.serve()], 2)
        batches = [ledger.batch(random.randint(1, 5)) for _ in range(2 * _REQUESTS)]
        sides = [(spared, victim, random.randrange(_REQUESTS // 2, _REQUESTS)), (victim, spared, None)]
        with ThreadPoolExecutor(4) as threads:
            writers = [
                threads.submit(write, ledger, token, server, other, half, kill_at)
                for half in (batches[::2], batches[1::2])
                for server, other, kill_at in sides
            ]
        new = [key for writer in writers for key in writer.result()]
        assert len(new) == len(set(new)), "both servers called one entry new"
        assert not ledger.unanswered
        ledger.check()
        older, requests = spared, requests + len(batches)
    print(f"{size('rounds on two servers')} rounds on two servers; {requests:,} requests sent to both")
