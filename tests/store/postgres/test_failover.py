from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.log.tamper import fill
from tests.store.postgres.fleet import Fleet
from tests.support.processes import eventually
from vlog.errors import UnavailableError
from vlog.log.log import Log
from vlog.store.postgres import engine as postgres_engine

pytestmark = pytest.mark.heavy

WAITING = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'"


def pair(new_cluster, synchronous):
    """A primary, its standby, and a URL that names both."""
    primary = new_cluster()
    primary.create_database("vlog")
    primary.sql("ALTER ROLE vlog SET synchronous_commit = off")  # vlog must not go by this.
    standby = new_cluster(primary)
    if synchronous:
        primary.sql("ALTER SYSTEM SET synchronous_standby_names = '*'")
        primary.sql("SELECT pg_reload_conf()")
        eventually(lambda: primary.sql("SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync'"))
    return primary, standby, f"{primary.url('').removesuffix('/')},127.0.0.1:{standby.port}/vlog"


def test_a_restart_and_then_a_failover_under_load(vlog, new_cluster):
    primary, standby, url = pair(new_cluster, synchronous=True)
    fleet = Fleet(vlog, url, 3)
    with fleet.under_load():
        primary.crash()
        assert fleet.get(0, "/healthz").status_code == 503
        primary.start()
        fleet.makes_progress()
        primary.crash()
        standby.promote()
    fleet.check()


def test_a_commit_that_the_standby_lacks_is_neither_answered_nor_signed(vlog, new_cluster, monkeypatch):
    primary, standby, url = pair(new_cluster, synchronous=True)
    fleet = Fleet(vlog, url, 2)
    signed = fleet.post(0, "safe").json()["checkpoint"]
    standby.crash()

    def interrupted(how, request):
        with ThreadPoolExecutor(1) as pool:
            answer = pool.submit(request)
            while not answer.done():
                primary.sql(f"SELECT pg_{how}_backend(pid) {WAITING}")
            return answer.result()

    # The second try finds its entry on the primary, and must wait for the standby all the same.
    for how in ("cancel", "cancel", "terminate"):
        assert "did not confirm" in interrupted(how, lambda: fleet.post(0, "unsafe")).json()["detail"]
    assert primary.sql("SELECT size FROM vlog.head", database="vlog") == [(3,)]
    assert interrupted("cancel", lambda: fleet.get(0, "/checkpoint")).status_code == 503
    assert (fleet.commands[0].folder / "checkpoint").read_text() == signed
    assert interrupted("cancel", lambda: fleet.get(1, "/v1/entries/3/proof")).status_code in (404, 503)
    monkeypatch.setattr(postgres_engine, "COMMIT_SECONDS", 0.2)
    with Log(vlog.folder, database=url) as log, pytest.raises(UnavailableError, match="standby down"):
        fill(log, 1)

    primary.crash()
    standby.start()
    standby.promote()
    assert fleet.post(1, "other").json()["entries"][0]["seq"] == 3
    fleet.post(0, "unsafe").raise_for_status()
    fleet.check()


def test_a_standby_promoted_from_behind(vlog, new_cluster):
    primary, standby, url = pair(new_cluster, synchronous=False)
    fleet = Fleet(vlog, url, 3)
    eventually(lambda: standby.sql("SELECT 1 FROM pg_tables WHERE tablename = 'head'", database="vlog"))
    eventually(lambda: standby.sql("SELECT size FROM vlog.head", database="vlog") == [(1,)])
    standby.crash()
    signed = fleet.post(0, "lost").json()["checkpoint"]
    assert fleet.get(1, "/checkpoint").text == signed
    assert fleet.get(2, "/v1/entries/1/proof").text.endswith(signed)
    primary.crash()
    standby.start()
    standby.promote()

    def all_refuse():
        for node in range(3):
            for answer in (
                fleet.post(node, "fork"),
                fleet.get(node, "/checkpoint"),
                fleet.get(node, "/healthz"),
            ):
                assert (answer.status_code, "rolled back" in answer.text) == (503, True)
            assert (fleet.commands[node].folder / "checkpoint").read_text() == signed

    all_refuse()
    # A folder that never saw that head cannot know. The others must not take its history for theirs.
    with Log(vlog.folder, database=url) as unaware:
        fill(unaware, 5)
    fleet.nodes[2].stop()
    fleet.nodes[2] = fleet.serve(2)
    all_refuse()
    assert (
        "rolled back" in fleet.run(1, "append", stdin='{"tool_name":"t","outcome":"allowed"}', status=1).err
    )
