import pytest

from tests.tlog.reference import ML_DSA_WITNESS, WITNESS, Key
from vlog.errors import EvidenceError, InputError
from vlog.tlog.note import parse_vkey
from vlog.tlog.succession import open_succession, successors

A, B, C = (Key("log.example", secret=secret) for secret in "abc")


def note(old, new, signers=None, header="vlog-succession/1"):
    text = f"{header}\nold {old.vkey}\nnew {new.vkey}\n"
    return f"{text}\n{''.join(key.sign(text) for key in signers or (old, new))}".encode()


def following(key, *pairs):
    return list(map(str, successors(parse_vkey(key.vkey), [open_succession(note(*pair)) for pair in pairs])))


def test_successors_are_followed_in_order_and_never_to_two():
    assert following(A, (B, C), (A, B), (A, B)) == [B.vkey, C.vkey]
    assert following(C, (B, C), (A, B)) == []
    with pytest.raises(EvidenceError, match="two different successors"):
        following(A, (A, B), (A, C))


@pytest.mark.parametrize(
    ("data", "error", "cause"),
    [
        (note(A, B, [A]), EvidenceError, "not signed by"),
        (note(A, B, [B]), EvidenceError, "not signed by"),
        (note(A, B, [A]) + B.sign("other\n").encode(), EvidenceError, "not signed by"),
        (note(A, B, header="vlog-succession/2"), InputError, "newer vlog"),
        (note(A, Key("other.example")), InputError, "origin"),
        (note(Key(A.name, WITNESS), B), InputError, "only checkpoints"),
        (note(Key(A.name, ML_DSA_WITNESS), B), InputError, "only checkpoints"),
        (note(A, Key(A.name, ML_DSA_WITNESS)), InputError, "only checkpoints"),
    ],
    ids=range(8),
)
def test_a_succession_needs_two_ed25519_signatures_of_one_origin(data, error, cause):
    with pytest.raises(error, match=cause):
        open_succession(data)
