import json
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import vlog
from tests.support.signing import sign_checkpoint
from tests.tlog.reference import mth, path
from vlog.entry.disclosure import close_commitment, derive_salts, disclose, open_commitment
from vlog.entry.fields import (
    INTEGER_FIELDS,
    MAX_INTEGER,
    PARTS,
    Entry,
    entry_from_json,
    entry_to_json,
    fits_field,
    link_holds,
    parse_parts,
)
from vlog.entry.parsing import parse_disclosure, parse_disclosures, parse_leaf
from vlog.errors import EvidenceError, InputError
from vlog.keys.signers import SeedSigner
from vlog.tlog.proof import Proof

SALTS = derive_salts(bytes(16))
ENTRY = Entry(*(1 if name in INTEGER_FIELDS else name for name in Entry._fields))._replace(details="{}")
WHOLE = disclose(ENTRY, SALTS)
ESCAPES = {0x08: "\\b", 0x09: "\\t", 0x0A: "\\n", 0x0C: "\\f", 0x0D: "\\r", 0x22: '\\"', 0x5C: "\\\\"}


def values(name):
    value = st.integers(1, MAX_INTEGER) if name in INTEGER_FIELDS else st.text(max_size=8)
    return st.none() | value if fits_field(name, None) else value


def rfc_8785(text):
    return '"' + text.translate({code: f"\\u{code:04x}" for code in range(0x20)} | ESCAPES) + '"'


def test_the_worked_example(shared):
    example = json.loads((shared / "format-example.json").read_text())
    assert len(example["entries"]) == 3
    for case in example["entries"]:
        whole = disclose(Entry(**case["entry"]), [case["salts"][part] for part in PARTS])
        assert link_holds(whole.entry, whole.withheld()) is True
        assert parse_leaf(case["leaf"].encode()) == whole.leaf()
        for name, hidden in {"": [], "_action_only": list(PARTS)[1:], "_expired": PARTS}.items():
            data = case[f"disclosure{name}"].encode()
            assert whole.hide(hidden).encode() == data
            assert parse_disclosure(data).leaf().encode() == case["leaf"].encode()
    leaves = tuple(case["leaf"].encode() for case in example["entries"])
    signer = SeedSigner("example.com/vlog", bytes.fromhex(example["key_seed_hex"]))
    checkpoint = sign_checkpoint(3, mth(leaves), [signer])
    assert (str(signer.vkey), checkpoint.encode().decode()) == (example["vkey"], example["checkpoint"])
    first = example["entries"][0]
    proof = Proof(first["disclosure"].encode(), 0, path(0, leaves), checkpoint).encode()
    assert proof.decode() == example["proof_of_seq_1"]
    assert vlog.verify_proof(proof, vkey=example["vkey"]).entry == first["entry"]


@settings(max_examples=40)
@given(st.builds(Entry, *map(values, Entry._fields)))
def test_changing_any_field_changes_the_leaf(entry):
    whole = disclose(entry, SALTS)
    assert parse_disclosure(whole.encode()) == whole
    for name, value in entry._asdict().items():
        others = {None, 0, (value or 1) + 1} if name in INTEGER_FIELDS else {None, "", f"{value}\0", "null"}
        for other in others - {value}:
            assert disclose(entry._replace(**{name: other}), SALTS).leaf().encode() != whole.leaf().encode()


def test_moving_a_pipe_changes_the_leaf():
    left = disclose(ENTRY._replace(tool_args="a|b", tool_result="c"), SALTS)
    assert left.leaf() != disclose(ENTRY._replace(tool_args="a", tool_result="b|c"), SALTS).leaf()


def test_part_lines_are_rfc_8785_for_every_code_point():
    text = "".join(chr(code) for code in range(0x110000) if not 0xD800 <= code <= 0xDFFF)
    whole = disclose(ENTRY._replace(tool_args=text, tool_args_size=MAX_INTEGER, tool_args_sha256=None), SALTS)
    same = whole.lines[3] == f'["{SALTS[3]}",{rfc_8785(text)},9007199254740991,null]'.encode()
    read_back = parse_disclosure(whole.encode()).entry == whole.entry
    assert (same, read_back) == (True, True)  # Not compared here: a diff of 4 MB takes minutes.


def test_hiding_keeps_the_leaf_and_shows_nothing_of_the_part():
    for parts in [parts for count in range(8) for parts in combinations(PARTS, count)]:
        hidden = WHOLE.hide(parts)
        assert (hidden.leaf(), hidden.withheld()) == (WHOLE.leaf(), list(parts))
        assert parse_disclosure(hidden.encode()) == hidden
        for part, salt in zip(PARTS, SALTS, strict=True):
            assert (salt.encode() in hidden.encode()) == (part not in parts)


def test_salts_differ_by_part_and_by_seed():
    assert len({*SALTS, *derive_salts(b"\1" + bytes(15))}) == 14


def test_the_chain_is_hidden_with_what_it_covers():
    assert {part for part in PARTS if "chain" in parse_parts([part])} == {"action", "args", "result", "chain"}
    assert parse_parts(["Subject, details,"]) == {"subject", "details"}
    with pytest.raises(InputError, match="no part is called 'arg'"):
        parse_parts(["arg"])


def test_no_changed_or_dropped_byte_gives_the_same_leaf():
    data = WHOLE.hide(["subject"]).encode()
    for place, byte in enumerate(data):
        for new in (b"", bytes([byte ^ 1]), bytes([byte ^ 0x20]), bytes([byte, 0x0A]), bytes([byte, 0x20])):
            try:
                leaf = parse_disclosure(data[:place] + new + data[place + 1 :]).leaf()
            except InputError:
                continue
            assert leaf != WHOLE.leaf()


def test_a_header_alone_is_no_disclosure():
    for data in (b"vlog/1 1 1", b"vlog/1 1 1\n"):
        with pytest.raises(InputError, match="a header and then"):
            parse_disclosure(data)


def test_a_malformed_leaf_is_refused():
    leaf = WHOLE.leaf().encode()
    for data in (b"", leaf[:-1], leaf + b"\n", leaf[:-65] + leaf[-65:].upper(), leaf.replace(b" 1", b" 01")):
        with pytest.raises(InputError):
            parse_leaf(data)
    for data, cause in [
        (leaf[:-1] + b"0", "a line end"),
        (leaf.replace(b"vlog/1", b"vlog/2"), "Upgrade vlog"),
        (leaf.replace(b"vlog/1 1", b"vlog/1 %d" % 2**53), "does not start with"),
    ]:
        with pytest.raises(InputError, match=cause):
            parse_leaf(data)
    assert parse_leaf(leaf.replace(b"vlog/1 1", b"vlog/1 %d" % MAX_INTEGER)).seq == 2**53 - 1


def test_a_stored_value_that_cannot_be_encoded_is_failed_evidence():
    with pytest.raises(EvidenceError, match="seq 1"):
        disclose(ENTRY._replace(tool_args=b"blob"), SALTS)


def test_details_survive_the_api():
    entry = ENTRY._replace(details='{"b":18446744073709551617,"a":["é",0.1]}')
    assert entry_to_json(entry)["details"]["b"] == 2**64 + 1
    assert entry_from_json(json.loads(json.dumps(entry_to_json(entry)))) == entry


def test_the_unrolled_commitment_is_that_of_the_disclosure():
    """Every field differs, so one that is left out or out of place shows."""
    entry, seed = Entry(1, 2, *(f"value of {name}" for name in Entry._fields[2:])), bytes(range(16))
    commitment = close_commitment(open_commitment(entry, seed), entry)
    assert commitment == disclose(entry, derive_salts(seed)).leaf().commitment


def test_a_wrong_hash_is_found_unless_a_part_that_it_needs_is_withheld():
    found = {part: link_holds(ENTRY._replace(seq=2), [part]) for part in PARTS}
    assert {part for part in PARTS if found[part] is None} == {"action", "args", "result", "chain"}
    assert {part for part in PARTS if found[part] is False} == {"context", "subject", "details"}


def test_many_disclosures_are_read_as_each_is_alone():
    other = disclose(ENTRY._replace(seq=2, tool_args_size=MAX_INTEGER, details="{}"), SALTS)
    sound = [WHOLE, other.hide(["args"]), WHOLE.hide(PARTS), other, WHOLE.hide(["action", "chain"])]
    texts = [disclosure.encode() for disclosure in sound]
    assert parse_disclosures(texts) == sound
    data = other.encode()
    for place in range(len(data)):
        for new in (b"", b" ", b"-", b"9", b",null", b"]"):
            changed = data[:place] + new + data[place + (new != b" ") :]
            try:
                alone = parse_disclosure(changed)
            except InputError:
                with pytest.raises(InputError):
                    parse_disclosures([*texts[:2], changed, *texts[2:]])
            else:
                assert parse_disclosures([*texts[:2], changed, *texts[2:]]) == [*sound[:2], alone, *sound[2:]]


@pytest.mark.parametrize("number", ["-1", "-0", str(2**53), "1.0", "1e0", "true", " 1", "[1]", '"1"'])
def test_an_integer_has_one_spelling_and_a_range(number):
    data = disclose(ENTRY._replace(tool_args_size=12345), SALTS).encode()
    assert parse_disclosure(data.replace(b"12345", b"0")).entry.tool_args_size == 0
    with pytest.raises(InputError):
        parse_disclosure(data.replace(b"12345", number.encode()))


@pytest.mark.parametrize("fields", [{"outcome": None}, {"outcome": 5}, {"tool_args_size": "5"}])
def test_a_wrong_type_is_found_among_right_ones(fields):
    with pytest.raises(InputError, match="wrong type"):
        parse_disclosures([WHOLE.encode(), disclose(ENTRY._replace(**fields), SALTS).encode()])


def test_an_empty_line_is_no_part():
    with pytest.raises(InputError, match="details line"):
        parse_disclosure(WHOLE.encode().replace(WHOLE.lines[5], b""))
