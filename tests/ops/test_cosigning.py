"""A log that gets its heads cosigned."""

import signal

import pytest

from tests.support.processes import call, eventually
from tests.support.stores import stores
from tests.tlog.reference import WITNESS, Key
from tests.witness.parties import ORIGIN, Witness, leaves, signed, size_of, write_policy

pytestmark = pytest.mark.heavy


@pytest.fixture
def vkey(vlog):
    vlog("init", "--origin", ORIGIN)
    return vlog.vkey()


def append(server, token):
    with server.http(token) as http:
        return http.post("/v1/entries", json=call()).raise_for_status().json()["entries"][0]["seq"]


def witnessed(server):
    with server.http() as http:
        answer = http.get("/checkpoint/witnessed")
    return answer.text if answer.is_success else None


def test_two_of_three_with_one_down(vlog, vkey):
    token = vlog.token()
    a, b = Witness(vlog, "a", vkey).serve(), Witness(vlog, "b", vkey, algorithm="ml-dsa-44").serve()
    c = Witness(vlog, "c", vkey).serve()
    c.process.stop()
    policy = write_policy(vlog.cwd / "policy", vkey, [a.line(), b.line(), c.line()], 2)
    server = vlog.serve("--policy", policy, "--renew", "200ms")

    def prove(seq, *options, status=0):
        return vlog(
            "prove", "--seq", seq, "--url", server.url, *options, env={"VLOG_TOKEN": token}, status=status
        )

    seq = append(server, token)
    proof = prove(seq, "--witnessed").stdout
    [verdict] = vlog("verify", "-", "--policy", policy, "--json", stdin=proof).json
    assert set(verdict["witnesses"]) == {"a", "b"}
    assert verdict["existed_by_ms"] // 1000 >= verdict["entry"]["logged_at_ms"] // 1000
    assert "known to have existed by" in vlog("verify", "-", "--policy", policy, stdin=proof).out
    one_short = proof.rpartition("\N{EM DASH}".encode())[0]
    assert "quorum" in vlog("verify", "-", "--policy", policy, stdin=one_short, status=3).err

    def existed_by():
        return vlog("verify", "-", "--policy", policy, "--json", stdin=prove(seq, "--witnessed").stdout).json[
            0
        ]

    eventually(lambda: existed_by()["existed_by_ms"] > verdict["existed_by_ms"])  # Renewed while idle.

    b.process.stop(signal.SIGKILL)
    later = append(server, token)
    assert "quorum" in prove(later, "--witnessed", "--wait", "300ms", status=3).err
    server.stop(signal.SIGKILL)
    server = vlog.serve()  # It remembers the policy, and learns each witness's size from a 409.
    assert size_of(witnessed(server)) == seq
    assert size_of(vlog("checkpoint", "--url", server.url).out) == later
    c.serve()
    eventually(lambda: size_of(witnessed(server)) == later)
    [report] = vlog("monitor", "--url", server.url, "--policy", policy, "--dir", "m", "--once", "--json").json
    assert (report["size"], set(report["witnesses"])) == (later, {"a", "c"})

    assert server.stop() == 0 and "Traceback" not in server.err
    vlog.append(call())
    proof = vlog("prove", "--seq", later + 1, "--witnessed").stdout  # No server collects for it.
    assert "Cosigned by a, c" in vlog("verify", "-", "--policy", policy, stdin=proof).out


def test_a_witness_that_is_pushed_to_and_also_polls_and_is_then_dropped(vlog, vkey):
    token, witness = vlog.token(), Witness(vlog, "w", vkey).serve("--interval", "30ms")
    policy = write_policy(vlog.cwd / "policy", vkey, [witness.line()])
    server = vlog.serve("--policy", policy)
    witness("add-log", vkey, "--url", server.url)
    eventually(lambda: append(server, token) > 100 and (witness.folder / "followed").exists())
    seq = append(server, token)
    eventually(lambda: size_of(witnessed(server) or "\n0") == seq)
    assert witness("status", "--json").json[0]["problem"] is None
    server.stop()
    policy.write_text("quorum none\n")
    assert witnessed(vlog.serve("--policy", policy)) is None


def test_slow_dead_and_lying_witnesses_stop_nothing(vlog, vkey, new_site):
    token, honest = vlog.token(), Witness(vlog, "honest", vkey).serve()
    sites = {name: new_site() for name in ("slow", "dead", "forger", "boaster", "babbler")}
    sites["slow"].pages["add-checkpoint"] = sites["slow"].hang
    sites["dead"].close()
    sites["forger"].pages["*"] = Key("forger", WITNESS).cosign((ORIGIN, 1, bytes(32)), 1)
    sites["boaster"].pages = {"add-checkpoint": (409, "99\n"), "*": signed(leaves(99))}
    sites["babbler"].pages["*"] = b"\xff" * 99
    lines = [f"witness {name} {Key(name, WITNESS).vkey} {site.url}" for name, site in sites.items()]
    policy = write_policy(vlog.cwd / "policy", vkey, [honest.line(), *lines], "any")
    server = vlog.serve("--policy", policy)
    eventually(lambda: sites["slow"].posted)
    for _ in range(3):
        seq = append(server, token)
    eventually(lambda: size_of(witnessed(server) or "\n0") == seq)
    assert [line.split()[1] for line in witnessed(server).splitlines()[4:]] == [ORIGIN, "honest"]
    eventually(lambda: all(f"Witness {name} did not" in server.err for name in sites.keys() - {"slow"}))
    assert append(server, token) == seq + 1
    assert server.stop() == 0 and "Traceback" not in server.err


def test_a_policy_that_cannot_work_is_refused(vlog, vkey):
    witness = f"witness w {Key('w', WITNESS).vkey}"
    for log, line, cause in [
        (vkey, witness, "have a URL"),
        (vkey, f"{witness} witness.example", "http://"),
        (Key("other").vkey, f"{witness} http://127.0.0.1:1", "do not name this log"),
    ]:
        policy = write_policy(vlog.cwd / "policy", log, [line])
        server = vlog.start("serve", "--listen", "127.0.0.1:0", "--policy", policy)
        eventually(lambda: server.status is not None or "Listening" in server.err)  # noqa: B023
        assert server.status == 2 and cause in server.err
    assert "no witnesses" in vlog("checkpoint", "--witnessed", status=2).err


def test_a_rewrite_with_the_stolen_key(vlog, vkey):
    witness, thief = Witness(vlog, "w", vkey).serve(), vlog.at("thief")
    stores.copy(vlog.directory, thief.directory)
    vlog.append(call(), call(outcome="denied_acl"))
    thief.append(*map(call, range(5)))
    policy = write_policy(vlog.cwd / "policy", vkey, [witness.line()])
    vlog.serve("--policy", policy)
    eventually(lambda: witness.size() == 3)

    proof = thief("prove", "--seq", 1).stdout
    vlog("verify", "-", "--vkey", vkey, stdin=proof)
    vlog("verify", "-", "--policy", policy, stdin=proof, status=3)
    server = thief.serve()
    with server.http() as http:
        hashes = http.get("/v1/proof/consistency?from=3").json()["hashes"]
        assert witness.add("\n".join(["old 3", *hashes, "", http.get("/checkpoint").text])).status_code == 422
    assert witness.size() == 3
    check = ("monitor", "--url", server.url, "--policy", policy, "--dir", "m", "--once", "--json")
    for evidence in (vlog(*check, status=1).json[0]["evidence"], *(witness.folder / "evidence").iterdir()):
        assert vlog("verify", evidence, "--vkey", vkey, "--json", status=1).json[0]["misbehaviour"] == "fork"
    witness("status", status=1)
