"""Three nodes under load, with the role that owns nothing, on a primary and its synchronous standby."""

import os
import signal
import time
from collections import Counter
from contextlib import ExitStack, closing
from itertools import count

import pytest

from tests.faults.plan import size
from tests.store.postgres.fleet import Fleet
from tests.support.cluster import INITDB, Cluster
from tests.support.processes import eventually
from tests.support.programs import require
from tests.support.relay import Relay
from vlog.store.postgres.store import prepare_database

_STATEMENTS = (b"pg_advisory_xact_lock", b"READ ONLY", b"file_read", b"COMMIT\0")
_RECOVERY_SECONDS = 60


class Deployment:
    """The nodes reach both servers through relays, which keep their ports when a server is replaced."""

    def __init__(self, vlog, random, resources):
        self.random, self._resources, self._probes = random, resources, count()
        self.primary = self._new_server(None)
        self.primary.create_database("vlog")
        self.standby = self._new_server(self.primary)
        prepare_database(self.primary.url("vlog"))
        self.relays = [
            resources.enter_context(closing(Relay(server.port))) for server in (self.primary, self.standby)
        ]
        hosts = ",".join(f"127.0.0.1:{relay.port}" for relay in self.relays)
        url = self.primary.server_role("vlog").replace(f"127.0.0.1:{self.primary.port}", hosts)
        self.fleet = Fleet(vlog, url, 3)

    def _new_server(self, primary):
        server = Cluster(primary, synchronous_standby_names="walreceiver")
        return self._resources.enter_context(closing(server))

    def kill(self):
        node = self.random.randrange(3)
        self.fleet.nodes[node].kill_either(self.random)
        self.fleet.nodes[node] = self.fleet.serve(node)

    def pause(self):
        pid = self.random.choice(self.random.choice(self.fleet.nodes).pids)
        os.kill(pid, signal.SIGSTOP)
        try:
            self.fleet.makes_progress()
        finally:
            os.kill(pid, signal.SIGCONT)

    def stall(self):
        relay = self.relays[0]
        stalls = relay.stalls
        relay.stall_at(self.random.choice(_STATEMENTS), delivered=self.random.random() < 0.5)
        eventually(lambda: relay.stalls > stalls)

    def stall_all(self):
        self.relays[0].stall_all()

    def disconnect(self):
        self.primary.sql(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'vlog_server'"
        )

    def restart(self):
        server = self.random.choice([self.primary, self.standby])
        server.crash()
        server.start()

    def failover(self):
        """Half of the time, no node is told that its connections have ended."""
        if self.random.random() < 0.5:
            self.stall_all()
        self.primary.close()
        self.standby.promote()
        self.primary, self.standby = self.standby, self._new_server(self.standby)
        self.relays.reverse()
        self.relays[1].target = self.standby.port

    def recover(self):
        """Every node takes appends again, without a restart. Returns how long that took."""
        started = time.monotonic()
        for node in range(3):
            key = f"probe-{next(self._probes)}"
            eventually(lambda node=node, key=key: self.fleet.post(node, key).is_success, _RECOVERY_SECONDS)
        return time.monotonic() - started


@pytest.mark.heavy
@pytest.mark.timeout(_RECOVERY_SECONDS * size("faults of a cluster"))
def test_no_fault_of_a_node_a_connection_or_a_server_loses_or_forks_anything(vlog, random):
    require(INITDB, "PostgreSQL")
    done, slowest = Counter(), Counter()
    with ExitStack() as resources:
        deployment = Deployment(vlog, random, resources)
        kinds = ["kill", "pause", "stall", "stall_all", "disconnect", "restart", "failover"]
        with deployment.fleet.under_load():
            while done.total() < size("faults of a cluster"):
                for kind in random.sample(kinds, len(kinds)):
                    time.sleep(random.uniform(0, 0.1))
                    getattr(deployment, kind)()
                    slowest[kind] = max(slowest[kind], deployment.recover())
                    done[kind] += 1
        deployment.fleet.check()
    waits = ", ".join(f"{seconds:.0f} s after {kind}" for kind, seconds in sorted(slowest.items()))
    print(
        f"{done.total():,} faults; {len(deployment.fleet.acknowledged):,} receipts kept; slowest recovery {waits}"
    )
