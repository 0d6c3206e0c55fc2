from itertools import combinations

import pytest

from tests.tlog.reference import ML_DSA_WITNESS, WITNESS, Key, head_text
from vlog.errors import EvidenceError, InputError, LimitError, TrustError
from vlog.tlog.checkpoint import parse_checkpoint
from vlog.tlog.cosignature import cosigned_at
from vlog.tlog.note import parse_vkey
from vlog.tlog.policy import parse_policy

LOG = Key("log.example")
HEAD = (LOG.name, 7, bytes(range(32)))
KEYS = {name: Key(f"{name}.example", ML_DSA_WITNESS if name == "d" else WITNESS) for name in "abcd"}
PARTIES = f"log {LOG.vkey}\n" + "".join(f"witness {name} {key.vkey}\n" for name, key in KEYS.items())
NESTED = PARTIES + "group two 2 a b c\ngroup both all two d\nquorum both\n"


def signed(*lines):
    text = head_text(HEAD)
    return parse_checkpoint(f"{text}\n{LOG.sign(text)}{''.join(lines)}".encode())


def verdict(policy, **times):
    return parse_policy(policy.encode()).check(signed(*(KEYS[n].cosign(HEAD, t) for n, t in times.items())))


@pytest.mark.parametrize("key", [KEYS["a"], KEYS["d"]], ids=["Ed25519", "ML-DSA-44"])
def test_a_cosignature_binds_the_head_and_the_time(key):
    vkey = parse_vkey(key.vkey)
    good = signed(key.cosign(HEAD, 1234))
    assert cosigned_at(good, vkey) == 1234
    assert cosigned_at(signed(), vkey) is None
    value = good.note.signatures[1].value
    for line in (
        key.cosign(("other.example", *HEAD[1:]), 1234),
        key.cosign((LOG.name, 8, HEAD[2]), 1234),
        key.cosign((*HEAD[:2], bytes(32)), 1234),
        key.cosign(HEAD, 2**63),
        key.line(bytes(8) + value[8:]),
        key.line(value[:-1]),
        key.line(value[:3]),
    ):
        with pytest.raises(EvidenceError):
            cosigned_at(signed(line), vkey)


def test_ml_dsa_takes_names_and_origins_of_up_to_255_bytes():
    key = Key("w" * 255, ML_DSA_WITNESS)
    assert cosigned_at(signed(key.cosign(HEAD, 5)), parse_vkey(key.vkey)) == 5
    key = Key("w" * 256, ML_DSA_WITNESS)
    with pytest.raises(EvidenceError, match="longer than 255 bytes"):
        cosigned_at(signed(key.line(bytes(9))), parse_vkey(key.vkey))


def test_a_refusal_says_what_is_lacking():
    for policy, times, cause in [
        ("quorum none", {}, "names no log"),
        (NESTED, {}, "cosigned by no witness of the policy"),
        (NESTED, {"a": 1, "d": 1}, "cosigned by a, d"),
    ]:
        with pytest.raises(TrustError, match=cause):
            verdict(policy, **times)


def test_a_log_and_a_witness_may_each_have_a_url():
    policy = parse_policy(f"log {LOG.vkey} one\nwitness a {KEYS['a'].vkey} two\nquorum a".encode())
    assert (policy.logs[0].url, policy.witnesses["a"].url) == ("one", "two")


def test_nested_groups_on_every_set_of_witnesses():
    for names in [names for count in range(5) for names in combinations("abcd", count)]:
        times = dict.fromkeys(names, 5)
        if "d" in names and len(names) >= 3:
            assert verdict(NESTED, **times).cosigned == times
        else:
            with pytest.raises(TrustError, match="quorum both is not met"):
                verdict(NESTED, **times)


def test_existed_by_is_when_the_quorum_was_first_met():
    assert verdict(NESTED, a=10, b=40, c=30, d=20).existed_by == 30
    assert verdict(NESTED, a=10, b=20, d=0).existed_by is None
    assert verdict(PARTIES + "quorum none\n", a=10).existed_by is None


def test_a_policy_as_an_editor_saves_it():
    edited = "\ufeff # ours\n\n" + NESTED.replace(" ", " \t").replace("\n", " \r\n").rstrip()
    assert parse_policy(edited.encode()) == parse_policy(NESTED.encode())


def test_names_are_opaque_octets():
    policy = parse_policy(PARTIES.encode() + b"group \xff any a\ngroup \xfe any b\nquorum \xff\n")
    assert (policy.is_quorum(["a"]), policy.is_quorum(["b"])) == (True, False)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("", "no quorum line"),
        ("quorum a\nquorum b", "line 7: a second quorum"),
        ("quorum g\ngroup g any a", "earlier line"),
        ("group g any none", "earlier line"),
        ("group g 2 a a", "member twice"),
        ("group g any a\ngroup h any a", "member twice"),
        ("group g 0 a", "threshold"),
        ("group g 2 a", "threshold"),
        ("group g most a", "threshold"),
        ("group g any", "expected"),
        ("log key one two", "expected"),
        ("witness e key one two", "expected"),
        ("group g any a\ngroup g any b", "taken"),
        ("group none any a", "taken"),
        ("group a any b", "taken"),
        (f"log {LOG.vkey}", "listed twice"),
        (f"witness e {Key('e.example', WITNESS, 'a.example').vkey}", "listed twice"),
        (f"witness e {LOG.vkey}", "needs a cosignature key"),
        (f"log {KEYS['a'].vkey}", "plain Ed25519"),
        ("# \x7f", "control character"),
    ],
)
def test_a_malformed_policy_is_refused(lines, cause):
    with pytest.raises(InputError, match=cause):
        parse_policy((PARTIES + lines).encode())


def test_a_policy_has_up_to_512_kib():
    full = b"quorum none".ljust(512 << 10)
    assert parse_policy(full).quorum == "none"
    with pytest.raises(LimitError):
        parse_policy(full + b" ")


def test_a_policy_holds_256_definitions():
    full = PARTIES + "quorum a\ngroup 0 any a\n" + "".join(f"group {n + 1} any {n}\n" for n in range(250))
    assert len(parse_policy(full.encode()).groups) == 251
    with pytest.raises(LimitError):
        parse_policy(f"{full}group more any b\n".encode())
