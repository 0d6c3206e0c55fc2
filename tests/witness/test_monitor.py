"""`vlog monitor`, and its evidence."""

import json
import signal
from contextlib import closing

import apsw
import pytest

from tests.support.processes import call, eventually
from tests.tlog.reference import WITNESS, Key, b64, mth
from tests.witness.parties import (
    KEY,
    ML_DSA_KEY,
    ORIGIN,
    Witness,
    leaf,
    leaves,
    signed,
    submission,
    write_policy,
)


@pytest.fixture
def check(vlog, site):
    def run(*arguments, status=0):
        trust = () if "--policy" in arguments else ("--vkey", KEY.vkey)
        command = ("monitor", "--url", site.url, *trust, "--dir", "m", "--once", "--json", *arguments)
        [report] = vlog(*command, status=status).json
        return report

    return run


def explain(vlog, report):
    return vlog("verify", report["evidence"], "--vkey", KEY.vkey, status=1).out


def holding(site, name, tree, note=None):
    """Make the site a witness that has cosigned this tree. Returns its policy line."""
    key = Key(name, WITNESS)
    site.pages["*"] = (note or signed(tree)) + key.cosign((ORIGIN, len(tree), mth(tree)), 1_700_000_000)
    return f"witness {name} {key.vkey} {site.url}"


def test_growth_across_tiles(site, check):
    for size, new in [(0, 0), (255, 255), (256, 1), (600, 344), (600, 0)]:
        site.publish(leaves(size))
        report = check()
        assert (report["size"], report["new"], report["root"]) == (size, new, b64(mth(leaves(size))))


@pytest.mark.parametrize("size", [300, 520, 200])
def test_a_fork_leaves_evidence_and_the_last_good_state(vlog, site, check, size):
    site.publish(leaves(300))
    check()
    site.publish(leaves(size, fork_at=100))
    report = check(status=1)
    with (vlog.cwd / report["evidence"]).open() as file:
        assert set(json.load(file)["heads"]) == {signed(leaves(300)), signed(leaves(size, fork_at=100))}
    assert "two histories" in explain(vlog, report)
    vlog("verify", report["evidence"], "--vkey", Key(ORIGIN, secret="other").vkey, status=3)
    site.publish(leaves(301))
    report = check()
    assert report["new"] == 1 and "misbehaved before" in report["warnings"][0]


@pytest.mark.parametrize(
    ("bad", "finding"),
    [(leaf(256, 2000), "says seq 256"), (leaf(257, 5), "clock goes back"), (b"junk", "not a vlog leaf")],
)
def test_a_bad_leaf(vlog, site, check, bad, finding):
    site.publish(leaves(256))
    check()
    site.publish((*leaves(256), bad))
    assert finding in explain(vlog, check(status=1))


def test_what_is_not_a_fork_leaves_no_evidence(vlog, site, check):
    site.publish(leaves(5))
    check()
    other = Key(ORIGIN, secret="other")
    for status, page, answer in [
        (1, "tile/0/000.p/9", bytes(32 * 9)),
        (1, "tile/entries/000.p/9", b"\0\1x" * 9),
        (1, "checkpoint", signed(leaves(9)).replace("\n9\n", "\n8\n")),
        (3, "checkpoint", signed(leaves(9), other)),
        (4, "tile/0/000.p/9", (404, b"")),
        (4, "checkpoint", "<html>"),
        (4, "checkpoint", (502, b"")),
        (4, "checkpoint", (400, '{"type": "urn:vlog:problem:bad-input", "detail": "go away"}')),
    ]:
        site.publish(leaves(9))
        site.pages[page] = answer
        assert check(status=status)["evidence"] is None
    site.publish((*leaves(5), b"vlog/2 6"))
    assert "Upgrade vlog" in check(status=4)["problem"]
    site.publish(leaves(9))
    assert check()["new"] == 4
    site.close()
    assert "could not be reached" in check(status=4)["problem"]
    with closing(apsw.Connection(str(vlog.cwd / "m" / "monitor.db"))) as database:
        database.execute("PRAGMA user_version = 2")
    assert "Upgrade" in vlog("monitor", "--url", site.url, "--vkey", KEY.vkey, "--dir", "m", status=4).err


def test_a_stale_head_warns_and_then_fails(site, check):
    site.publish(leaves(9))
    check()
    site.publish(leaves(5))
    report = check()
    assert (report["stale"], report["size"]) == (True, 9) and "stale" in report["warnings"][0]
    report = check("--max-stale", "1ms", status=1)
    assert "--max-stale" in report["problem"] and report["evidence"] is None


@pytest.mark.parametrize("size", [5, 9])
def test_a_split_view(vlog, site, new_site, check, size):
    site.publish(leaves(9))
    policy = write_policy(vlog.cwd / "policy", KEY.vkey, [holding(new_site(), "w", leaves(size, fork_at=2))])
    assert "two histories" in explain(vlog, check("--policy", policy, status=1))


def test_a_witness_that_is_ahead_is_remembered_until_the_log_catches_up(vlog, site, new_site, check):
    site.publish(leaves(5))
    witness = new_site()
    policy = write_policy(vlog.cwd / "policy", KEY.vkey, [holding(witness, "w", leaves(9, fork_at=7))])
    report = check("--policy", policy)
    assert report["stale"] and report["witnesses"] == {}
    assert "--max-stale" in check("--policy", policy, "--max-stale", "1ms", status=1)["problem"]
    witness.close()
    site.publish(leaves(12))
    assert "two histories" in explain(vlog, check("--policy", policy, status=1))


def test_witnesses_that_contradict_each_other_ahead_of_the_log(vlog, site, new_site, check):
    site.publish(leaves(5))
    lines = [holding(new_site(), "a", leaves(9)), holding(new_site(), "b", leaves(9, fork_at=7))]
    policy = write_policy(vlog.cwd / "policy", KEY.vkey, lines)
    assert "two histories" in explain(vlog, check("--policy", policy, status=1))


def test_a_witness_cannot_frame_the_log(vlog, site, new_site, check):
    site.publish(leaves(5))
    forged = leaves(5, fork_at=0)
    lie = signed(forged).rpartition("\n\n")[0] + "\n\n" + KEY.sign("other")
    lines = [holding(new_site(), "honest", leaves(3)), holding(new_site(), "liar", forged, lie)]
    report = check("--policy", write_policy(vlog.cwd / "policy", KEY.vkey, lines, "any"))
    assert list(report["witnesses"]) == ["honest"] and "liar was not compared" in report["warnings"][0]
    assert (
        "too few"
        in check("--policy", write_policy(vlog.cwd / "policy", KEY.vkey, lines), status=3)["problem"]
    )


@pytest.mark.parametrize("path", ["checkpoint/witnessed", "checkpoint"])
def test_the_log_supplies_the_cosignature_of_a_witness_that_answers_404(vlog, site, new_site, check, path):
    key = Key("w", WITNESS)
    policy = write_policy(vlog.cwd / "policy", KEY.vkey, [f"witness w {key.vkey} {new_site().url}"])

    def cosigned(tree, note=None):
        return (note or signed(tree)) + key.cosign((ORIGIN, len(tree), mth(tree)), 1_700_000_000)

    site.publish(nine := leaves(9))
    assert "the log serves none that it has cosigned" in check("--policy", policy, status=3)["problem"]
    site.pages[path] = cosigned(leaves(8), signed(nine))
    assert "cosignature by w" in check("--policy", policy, status=3)["problem"]
    site.pages[path] = cosigned(nine, signed(nine, Key(ORIGIN, secret="other")))
    assert "no signature by" in check("--policy", policy, status=3)["problem"]
    site.pages[path] = cosigned(nine)
    view = {"size": 9, "cosigned_at_ms": 1_700_000_000_000, "via_log": True}
    assert check("--policy", policy)["witnesses"] == {"w": view}
    assert (
        "that the log served"
        in vlog("monitor", "--url", site.url, "--policy", policy, "--dir", "m", "--once").out
    )
    site.pages[path] = cosigned(leaves(5, fork_at=2))
    assert "two histories" in explain(vlog, check("--policy", policy, status=1))


def test_a_pruned_log_is_followed_only_from_a_head_past_the_pruned_tiles(vlog, site, check):
    site.publish(leaves(300))
    check()
    site.publish(leaves(310))
    site.pages["tile/0/000"] = site.pages["tile/entries/000"] = (410, b"")
    assert check()["new"] == 10
    afresh = vlog("monitor", "--url", site.url, "--vkey", KEY.vkey, "--dir", "new", "--once", status=4)
    assert "If the log has pruned that tile, it cannot be followed" in afresh.err
    witness = Witness(vlog, "w")
    witness("add-log", KEY.vkey, "--url", site.url)
    witness.serve("--interval", "50ms")
    eventually(lambda: "If the log has pruned that tile, it cannot be followed" in witness.process.err)
    assert "pruned" in witness("status").out
    assert witness.add(submission(0, leaves(310))).status_code == 200


def test_another_logs_ml_dsa_key_does_not_void_a_policy(vlog):
    vlog("init")
    vlog.append(call())
    policy = vlog.cwd / "policy"
    policy.write_text(f"log {ML_DSA_KEY.vkey}\nlog {vlog.vkey()}\nquorum none\n")
    vlog("verify", "-", "--policy", policy, stdin=vlog("prove", "--seq", 1).stdout)
    server = vlog.serve("--policy", policy)
    follow = ("monitor", "--url", server.url, "--policy", policy, "--dir", "m", "--once", "--json")
    assert vlog(*follow, "--origin", vlog.vkey().partition("+")[0]).json[0]["size"] >= 1


def test_it_outlasts_an_outage_stops_at_a_fork_and_calls_the_webhook_once_for_each(vlog, site, new_site):
    hook, asked = new_site(), []
    hook.pages["hook?secret=1"] = b""
    site.pages["checkpoint"] = lambda: asked.append(1) or (503, b"")
    options = ("--dir", "m", "--interval", "20ms", "--webhook", f"{hook.url}/hook?secret=1")
    monitor = vlog.start("monitor", "--url", site.url, "--vkey", KEY.vkey, *options)
    eventually(lambda: len(asked) > 3)
    site.publish(leaves(5))
    eventually(lambda: "Consistent" in monitor.out)
    site.publish(leaves(5, fork_at=4))
    assert monitor.wait() == 1
    outage, fork = map(json.loads, hook.posted)
    assert (outage["status"], fork["status"]) == (4, 1) and fork["evidence"] in monitor.err


def test_a_single_check_that_is_stopped_does_not_pass(vlog, site):
    asked = []
    site.pages["checkpoint"] = lambda: asked.append(1) or site.hang()
    monitor = vlog.start("monitor", "--url", site.url, "--vkey", KEY.vkey, "--dir", "m", "--once")
    eventually(lambda: asked)
    assert monitor.stop() == -signal.SIGTERM


def test_evidence_that_proves_nothing_is_bad_input(vlog):
    members = {"heads": [signed(leaves(5))] * 2, "prefix_root": b64(mth(leaves(5))), "hashes": []}
    document = json.dumps({"format": "vlog-evidence/1", "kind": "fork", **members})
    assert "proves nothing" in vlog("verify", "-", "--vkey", KEY.vkey, stdin=document, status=2).err
