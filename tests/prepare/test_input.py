"""From a sender's bytes to drafts: reading, the schema, clipping and sending."""

import json
from hashlib import sha256

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vlog.entry.limits import MAX_BODY_BYTES, MAX_DETAILS_BYTES, clip, clip_payload
from vlog.errors import InputError, LimitError
from vlog.prepare.schema import make_draft, make_drafts
from vlog.prepare.sending import batches, encode_entry
from vlog.text.reading import decode_text, read_values

CALL = {"tool_name": "é\U0001f600", "outcome": "ok"}
LINE = json.dumps(CALL, ensure_ascii=False)
TEXT = st.text(st.characters() | st.sampled_from("\\u\0\ud800\udfff"), max_size=6)
LONG_TEXT = st.builds(lambda text, times: text * times, TEXT, st.sampled_from([1, 1000, 20_000]))
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=5,
)


def read(data):
    return list(read_values(decode_text(data)))


def stored(data):
    return [draft.entry for draft in make_drafts(read(data), "gw")]


def entry(**fields):
    return stored(json.dumps(CALL | fields).encode())[0]


def sent(**fields):
    return stored(encode_entry(CALL | fields))[0]


def nested(depth):
    return json.loads('{"a":' * depth + "1" + "}" * depth)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_files_as_people_save_them(encoding):
    for text in (
        f"{LINE}\n{LINE}",
        f"{LINE}\r\n\r\n{LINE}\r\n",
        f"{LINE}\n\ufeff{LINE}\n",
        f"[{LINE}]\n[]\n[ {LINE} ]",
        json.dumps([CALL, CALL], indent=2),
        json.dumps(CALL, indent=2) * 2,
    ):
        assert read(text.encode(encoding)) == [CALL, CALL]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'{}\n{"a":}', "line 2, column 6"),
        (b"[{},]", "column 5"),
        (b"[{} {}]", "Expecting ',' or ']'"),
        (b"[{}", "not valid JSON"),
        (b"{}\n\xff", "line 2 is not valid UTF-8"),
        (b"\xef\xbb\xbf{}\n\xff", "line 2 is not valid UTF-8"),
        ("\u010a\n".encode("utf-16") + b"\0", "line 2 is not valid UTF-16"),
        (b"[" * 5000, "128 levels"),
        (b"1" * 4301, "4,300 digits"),
    ],
    ids=range(9),
)
def test_unreadable_input_names_the_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        read(data)


@pytest.mark.parametrize(
    ("literal", "value"),
    [
        (r'"\ud800"', "\ufffd"),
        (r'"\uDC00\uD800x"', "\ufffd\ufffdx"),
        (r'"\ud800\ud83d\ude00"', "\ufffd\U0001f600"),
        (r'"\\ud800\udc00"', "\\ud800\ufffd"),
        ("NaN", "NaN"),
        ("-1e999", "-1e999"),
    ],
)
def test_awkward_values_do_not_block_a_record(literal, value):
    assert read(literal.encode()) == [value]


def test_defaults_and_null():
    plain = entry()
    assert (plain.kind, plain.agent_name, plain.submitter) == ("tool_call", "anonymous", "gw")
    assert (plain.tool_args, plain.duration_us, plain.timestamp_ms, plain.source) == ("", 0, None, None)
    assert entry(tool_args=None, agent_name=None, kind=None, details=None) == plain
    assert entry(agent_name="").agent_name == ""
    assert entry(agent_perms="dev").agent_permissions == "dev"


def test_payloads_keep_key_order_and_integers():
    assert entry(tool_args={"b": 10**30 + 1, "a": "é\0"}).tool_args == f'{{"b":{10**30 + 1},"a":"é\\u0000"}}'
    assert entry(tool_args=' {"a": 1}\0').tool_args == ' {"a": 1}\0'
    assert entry(tool_result=False).tool_result == "false"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"tool_name": None}, "tool_name is required"),
        ({"colour": 1}, "unknown field 'colour'"),
        ({"kind": "log_event"}, "kind: must"),
        ({"agent_perms": "a", "agent_permissions": "b"}, "agent_perms is given twice"),
        ({"id": "é" * 129}, "id is longer"),
        ({"details": []}, "details: must"),
        ({"details": nested(129)}, "details is nested"),
        ({"tool_args": nested(129)}, "tool_args is nested"),
        ({"details": {"a": "x" * (MAX_DETAILS_BYTES - 7)}}, "details is larger"),
        ({"tool_args_sha256": "a" * 64 + "\n"}, "tool_args_sha256"),
        *[({"duration_us": value}, "duration_us: must") for value in (-1, 2**53, 1.0, True, "1")],
        *[({name: 1}, f"{name} is set by the log") for name in ("submitter", "logged_at_ms", "source_check")],
    ],
)
def test_a_wrong_shape_names_the_entry_and_the_field(fields, cause):
    with pytest.raises(InputError, match=f"entry 2: {cause}"):
        make_drafts([CALL, CALL | fields], "gw")


@pytest.mark.parametrize(
    ("value", "cause"), [([], "JSON object"), ({"outcome": ""}, "tool_name is required")]
)
def test_what_is_not_an_entry_is_refused(value, cause):
    with pytest.raises(InputError, match=cause):
        make_draft(value, "gw", 1)


def test_limits_are_inclusive():
    assert json.loads(entry(details=nested(128)).details) == nested(128)
    assert len(entry(details={"a": "x" * (MAX_DETAILS_BYTES - 8)}).details) == MAX_DETAILS_BYTES
    assert entry(id="é" * 128).id == "é" * 128
    with pytest.raises(LimitError, match="more than 10,000"):
        make_drafts([CALL] * 10_001, "gw")


def test_a_chained_row_is_checked_before_it_is_clipped():
    args = "x" * 5000
    digest = sha256(f"7|p|anonymous|{CALL['tool_name']}|{args}||ok".encode()).hexdigest()
    row = CALL | {"seq": 7, "prev_hash": "p", "hash": digest, "tool_args": args}
    draft = make_draft(row, "gw", 1)
    assert (draft.link.holds, draft.entry.source, draft.entry.source_seq) == (True, "gw", 7)
    draft = make_draft(row | {"outcome": "error"}, "local", 1)
    assert (draft.link.holds, draft.entry.source) == (False, "navra")


@given(st.text(), st.integers(0, 40))
def test_clipping_keeps_the_longest_prefix_and_is_idempotent(text, limit):
    clipped = clip(text, limit)
    assert text.startswith(clipped)
    assert len(clipped.encode()) <= limit
    assert clipped == text or len(text[: len(clipped) + 1].encode()) > limit
    once = clip_payload(text, None, None, limit)
    assert clip_payload(*once, limit) == once


def test_every_text_is_clipped_and_payloads_say_so():
    text = "a" + "\U0001f600" * 1024
    clipped = entry(tool_result=text, agent_name=text, tool_args="x" * 4096)
    assert clipped.tool_result == clipped.agent_name == text[:-1]
    assert (clipped.tool_result_size, clipped.tool_result_sha256) == (4097, sha256(text.encode()).hexdigest())
    assert clipped.tool_args_size is None


@given(LONG_TEXT | JSON, LONG_TEXT | JSON, LONG_TEXT, st.dictionaries(TEXT, JSON, max_size=2))
def test_an_encoded_entry_is_stored_as_if_sent_whole(args, chain, name, details):
    fields = {"tool_args": args, "act_chain": chain, "agent_name": name, "details": details}
    assert sent(**fields) == entry(**fields)


def test_a_long_id_is_sent_and_stays_distinct():
    assert sent(id="é" * 128).id == "é" * 128
    assert sent(id="é" * 200 + "a").id != sent(id="é" * 200 + "b").id


@pytest.mark.parametrize(
    "details",
    [{"big": "\0" * 2**18}, {"deep": nested(128)}, {"k" * 2**20: 1}, {str(n): "é" * 999 for n in range(600)}],
    ids=["large", "deep", "long key", "many"],
)
def test_details_past_a_limit_are_clipped_with_a_marker(details):
    details = {"small": 1} | details
    whole = json.dumps(details, separators=(",", ":"), ensure_ascii=False).encode()
    kept = json.loads(sent(details=details, tool_args=nested(300)).details)
    assert (kept["small"], kept["_clipped"]) == (1, {"size": len(whole)})


def test_batches_keep_the_order_and_stay_under_the_limits():
    texts = dict.fromkeys(["tool_args", "tool_result", "agent_name", "obo_sub"], "\0" * 70_000)
    largest = encode_entry(CALL | texts | {"details": {"a": "\x7f" * (MAX_DETAILS_BYTES - 8)}})
    lines = [b"%d" % number for number in range(10_001)] + [largest] * 6
    groups = list(batches(lines))
    assert [line for group in groups for line in group] == lines
    assert all(0 < len(group) <= 10_000 and len(b"\n".join(group)) < MAX_BODY_BYTES for group in groups)
    assert stored(largest)[0].tool_args_size == 70_000
