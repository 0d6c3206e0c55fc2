"""`vlog witness`, against C2SP tlog-witness."""

import http.client
import json
import signal
import ssl
import threading
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import apsw
import httpx2
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.mldsa import MLDSA44PublicKey

from tests.support.processes import eventually
from tests.tlog.reference import Key, head_text, mth, subproof
from tests.witness.parties import KEY, ML_DSA_KEY, ORIGIN, Witness, leaves, signed, submission, write_policy
from vlog.system.clock import now_ms
from vlog.tlog.witnessing import parse_add_checkpoint
from vlog.witness import witness as witness_module

TESSERA = "example.com/log/testdata"
TESSERA_VKEY = f"{TESSERA}+33d7b496+AeHTu4Q3hEIMHNqc6fASMsq3rKNx280NI+oO5xCFkkSx"


def test_every_status_code(vlog):
    witness = Witness(vlog, "w", KEY.vkey).serve()
    stranger, five, nine = Key(ORIGIN, secret="stranger"), leaves(5), leaves(9)
    text = head_text((ORIGIN, 9, mth(nine)))
    assert witness.latest().status_code == 404
    steps = [
        (404, submission(0, five, signed(five, Key("example.com/unknown")))),
        (403, submission(0, five, signed(five, stranger))),
        (403, submission(0, nine, f"{text}\n{KEY.sign('other')}")),
        (403, submission(0, nine, signed(nine) + KEY.sign("other"))),
        (400, submission(6, five)),
        (409, submission(3, five)),
        (422, submission(0, (), signed((), root=bytes(32)))),
        (422, submission(0, five, proof=[bytes(32)])),
        (200, submission(0, ())),
        (200, submission(0, five, signed(five) + stranger.sign("ignored"))),
        (200, submission(5, five)),
        (409, submission(0, nine)),
        (409, submission(3, leaves(3))),
        (422, submission(5, nine, proof=[])),
        (422, submission(5, nine, proof=subproof(5, nine)[::-1])),
        (422, submission(5, five, proof=[bytes(32)])),
        (400, submission(5, nine, proof=[bytes(32)] * 64)),
        (400, submission(5, nine).replace("old 5", "old 05")),
        (400, submission(5, nine).replace("\n", "\r\n")),
        (400, submission(5, nine)[:-1]),
        *((400, body) for body in ["", "old 5\n\n", "old 5\nnot base64\n\n" + signed(nine), b"\xff\n"]),
        (413, "x" * (2 << 20)),
    ]
    size = 0
    for status, body in steps:
        answer = witness.add(body)
        assert answer.status_code == status, (body[:300], answer.text)
        if status == 200:
            size = parse_add_checkpoint(body.encode()).checkpoint.size
            assert witness.latest().text == signed(leaves(size)) + answer.text
        if status == 409:
            assert (answer.text, answer.headers["Content-Type"]) == (f"{size}\n", "text/x.tlog.size")
    with witness.process.http() as client:
        assert client.get("/add-checkpoint").status_code == 405
    assert witness("status", "--json").json[0]["size"] == 5  # Bad proofs alone are no evidence.

    assert witness.add(submission(5, leaves(5, fork_at=2))).status_code == 422
    [evidence] = (witness.folder / "evidence").iterdir()
    assert str(evidence) in witness("status", status=1).err
    assert "two histories" in vlog("verify", evidence, "--vkey", KEY.vkey, status=1).out

    witness("remove-log", ORIGIN)
    assert witness.add(submission(5, nine)).status_code == 404
    witness("add-log", stranger.vkey)
    assert witness.add(submission(5, nine)).status_code == 403
    assert witness.add(submission(0, nine, signed(nine, stranger))).text == "5\n"
    assert witness.add(submission(5, nine, signed(nine, stranger))).status_code == 200


@pytest.mark.parametrize("algorithm", ["ed25519", "ml-dsa-44"])
def test_the_cosignature_is_what_the_specification_says(vlog, algorithm):
    witness = Witness(vlog, "w", KEY.vkey, algorithm=algorithm).serve()
    assert witness("key", "--json", "--url", witness.url).json[0]["policy"] == witness.line()
    started = now_ms() // 1000
    dash, name, value = witness.add(submission(0, leaves(3))).text.split()
    _, key_id, material = witness.vkey.split("+", 2)
    value, material = b64decode(value), b64decode(material)
    assert (dash, name, value[:4].hex()) == ("\N{EM DASH}", "w", key_id)
    time, root = int.from_bytes(value[4:12]), mth(leaves(3))
    assert started <= time <= now_ms() // 1000
    if algorithm == "ed25519":
        kind, key = 4, Ed25519PublicKey
        message = f"cosignature/v1\ntime {time}\n{head_text((ORIGIN, 3, root))}".encode()
    else:
        kind, key = 6, MLDSA44PublicKey
        message = b"subtree/v1\n\0\1w" + value[4:12] + b"\x0f" + ORIGIN.encode() + (3).to_bytes(16) + root
    assert material[0] == kind
    key.from_public_bytes(material[1:]).verify(value[12:], message)


@pytest.mark.parametrize("shared_connection", [True, False])
def test_check_and_persist_are_one_step(vlog, monkeypatch, shared_connection):
    """The specification's race: B arrives when A has been checked, but not yet recorded."""
    folder = Witness(vlog, "w", KEY.vkey).folder
    check, racing = witness_module.check_consistency, []
    with (
        closing(witness_module.Witness(folder, now_ms)) as first,
        closing(witness_module.Witness(folder, now_ms)) as second,
        ThreadPoolExecutor(1) as pool,
    ):

        def check_then_let_b_run(*arguments):
            check(*arguments)
            if threading.current_thread() is threading.main_thread():
                request = parse_add_checkpoint(submission(0, leaves(9)).encode())
                racing.append(pool.submit((first if shared_connection else second).add_checkpoint, request))
                with suppress(TimeoutError):
                    racing[0].result(0.3)

        monkeypatch.setattr(witness_module, "check_consistency", check_then_let_b_run)
        assert first.add_checkpoint(parse_add_checkpoint(submission(0, leaves(5)).encode())).name == "w"
        assert racing[0].result() == 5
        assert second.log(ORIGIN).checkpoint.size == 5


def test_a_witness_killed_mid_request_forgets_nothing_that_it_cosigned(vlog):
    witness, answered = Witness(vlog, "w", KEY.vkey), [0]

    def push():
        with suppress(httpx2.TransportError):
            while True:
                witness.add(submission(answered[-1], leaves(answered[-1] + 1))).raise_for_status()
                answered.append(answered[-1] + 1)

    for _ in range(3):
        witness.serve()
        held = int(witness.add(submission(999, leaves(999))).text)
        assert held - answered[-1] in (0, 1)
        answered[:] = [held]
        half_sent = http.client.HTTPConnection(witness.url.partition("//")[2])
        half_sent.request("POST", "/add-checkpoint", b"old ", {"Content-Length": "300"})
        with closing(half_sent), ThreadPoolExecutor(1) as pool:
            pushing = pool.submit(push)
            eventually(lambda: len(answered) > 3 or pushing.done())  # noqa: B023
            witness.process.stop(signal.SIGKILL)
            pushing.result()
    held = int(witness.serve().add(submission(0, leaves(99, fork_at=0))).text)
    assert witness.add(submission(held, leaves(99, fork_at=0))).status_code == 422
    assert witness.add(submission(held, leaves(99))).status_code == 200


def test_tesseras_log_pushed_and_polled(vlog, site, shared):
    folder = shared / "tessera-log"
    site.pages = {
        str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }
    bundle, tree = site.pages["tile/entries/000.p/15"], ()
    while bundle:
        end = 2 + int.from_bytes(bundle[:2])
        tree, bundle = (*tree, bundle[2:end]), bundle[end:]
    pushed = Witness(vlog, "pushed", TESSERA_VKEY).serve()
    for size in range(16):
        note = site.pages[f"checkpoint.{size}"].decode()
        assert pushed.add(submission(max(0, size - 1), tree[:size], note)).status_code == 200
    polling = Witness(vlog, "polling", algorithm="ml-dsa-44").serve("--interval", "50ms")
    site.pages["checkpoint"] = site.pages["checkpoint.0"]
    polling("add-log", TESSERA_VKEY, "--url", site.url)
    for size in (0, 3, 8, 15):
        site.pages["checkpoint"] = site.pages[f"checkpoint.{size}"]
        eventually(lambda: polling.size(TESSERA) == size)  # noqa: B023
    policy = write_policy(vlog.cwd / "policy", f"{TESSERA_VKEY} {site.url}", [pushed.line(), polling.line()])
    [report] = vlog("monitor", "--policy", policy, "--dir", "m", "--once", "--json").json
    assert (report["new"], set(report["witnesses"]), report["warnings"]) == (15, {"pushed", "polling"}, [])


def test_a_polling_witness_raises_the_alarm_and_keeps_its_head(vlog, site, new_site):
    hook = new_site()
    hook.pages["hook"] = b""
    site.publish(leaves(5))
    witness = Witness(vlog, "w")
    witness("add-log", KEY.vkey, "--url", site.url)
    witness.serve("--interval", "50ms", "--webhook", f"{hook.url}/hook")
    eventually(lambda: witness.size() == 5)
    site.publish(leaves(9, fork_at=3))
    eventually(lambda: "two histories" in witness.process.err)
    [report] = map(json.loads, hook.posted)
    vlog("verify", report["evidence"], "--vkey", KEY.vkey, status=1)
    [state] = witness("status", "--json", status=1).json
    assert state["size"] == 5 and "two histories" in state["problem"]
    site.publish(leaves(7))
    eventually(lambda: witness.size() == 7)
    assert witness.process.stop() == 0 and "Traceback" not in witness.process.err


def test_tls(vlog, site):
    key, name, now = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string("CN=w"),
        datetime.now(UTC),
    )
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    address = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    pem, cert = serialization.Encoding.PEM, vlog.cwd / "cert"
    cert.write_bytes(builder.add_extension(address, False).sign(key, hashes.SHA256()).public_bytes(pem))
    (vlog.cwd / "key").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    witness = Witness(vlog, "w", KEY.vkey).serve("--tls-cert", cert, "--tls-key", "key")
    assert witness.url.startswith("https://")
    with witness.process.http(verify=ssl.create_default_context(cafile=cert)) as client:
        assert client.post("/add-checkpoint", content=submission(0, leaves(5))).status_code == 200
    site.publish(leaves(5))
    policy = write_policy(vlog.cwd / "policy", f"{KEY.vkey} {site.url}", [witness.line()])
    check = ("monitor", "--policy", policy, "--dir", "m", "--once")
    assert "CERTIFICATE_VERIFY_FAILED" in vlog(*check, status=3).err
    assert "Witness w agrees" in vlog(*check, env={"SSL_CERT_FILE": str(cert)}).out


def test_bad_input_and_bad_state_are_refused(vlog):
    witness = Witness(vlog, "w")
    assert "not empty" in witness("init", "--name", "again", status=2).err
    assert "is a cosignature key" in witness("add-log", witness.vkey, status=2).err
    assert "http://" in witness("add-log", KEY.vkey, "--url", "log.example", status=2).err
    assert "http://" in witness("key", "--json", "--url", "a b", status=2).err
    assert "trusts no log" in witness("remove-log", ORIGIN, status=2).err
    assert "--interval" in witness("serve", "--interval", "0s", status=2).err
    assert "name" in vlog("witness", "init", "--dir", "x", "--name", "a b", status=2).err
    assert "witness init" in vlog("witness", "status", "--dir", "x", status=4).err
    with closing(apsw.Connection(str(witness.folder / "witness.db"))) as database:
        database.execute("PRAGMA user_version = 2")
    assert "Upgrade vlog" in witness("status", status=4).err
    (witness.folder / "witness.db").unlink()
    assert "would cosign a fork" in witness("serve", "--listen", "127.0.0.1:0", status=4).err


def test_a_log_that_signs_with_ml_dsa(vlog, site):
    witness = Witness(vlog, "w", ML_DSA_KEY.vkey).serve()
    five = signed(leaves(5), ML_DSA_KEY)
    for note in (five.replace("\n5\n", "\n4\n"), five.replace("\n\n", "\nadded\n\n"), signed(leaves(5))):
        assert witness.add(submission(0, leaves(5), note)).status_code == 403
    answer = witness.add(submission(0, leaves(5), five))
    assert witness.latest().text == five + answer.text

    site.publish(leaves(9), ML_DSA_KEY)
    site.pages["v1/key"] = "another kind of log"
    policy = write_policy(vlog.cwd / "policy", ML_DSA_KEY.vkey, [witness.line()])
    check = ("monitor", "--url", site.url, "--policy", policy, "--dir", "m", "--once", "--json")
    [report] = vlog(*check, "--follow-rotation").json
    assert (report["size"], report["witnesses"]["w"]["size"], report["warnings"]) == (9, 5, [])
    site.publish(leaves(9, fork_at=7), ML_DSA_KEY)
    [report] = vlog(*check, status=1).json
    assert "two histories" in vlog("verify", report["evidence"], "--vkey", ML_DSA_KEY.vkey, status=1).out
