"""Long JSON stays JSON, and numbers keep their digits."""

import json
from hashlib import sha256

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vlog.entry.numbers import exact_json
from vlog.prepare.fitting import CUT, fit_json
from vlog.prepare.forms import Redaction
from vlog.prepare.schema import make_draft
from vlog.prepare.sending import encode_entry, shortened
from vlog.redact.redactor import Redactor
from vlog.text.reading import read_values

PATH = "/srv/app/billing.py"


def stored(line, *settings):
    return make_draft(next(read_values(line.decode())), "gw", 1, *settings)


def call(args, **fields):
    return {"tool_name": "write", "outcome": "allowed", "tool_args": args, **fields}


def nested(depth):
    return {"a": "x" * 200, "b": nested(depth - 1), "c": nested(depth - 1)} if depth else 1


@pytest.mark.parametrize(
    "bulk",
    [
        "x" * 20_000,
        "é\0" * 9000,
        "\0" * (3 << 20),
        "x" * (5 << 20),
        list(range(9000)),
        ["y" * 300] * 99,
        nested(7),
    ],
    ids=["string", "escapes", "six times as long", "too long to travel", "numbers", "strings", "deep"],
)
def test_the_path_outlasts_whatever_comes_before_it(bulk):
    args = {"content": bulk, "path": PATH}
    whole = json.dumps(args, separators=(",", ":"), ensure_ascii=False).encode()
    line = encode_entry(call(args))
    for entry in (stored(line).entry, stored(shortened(line)).entry):
        assert json.loads(entry.tool_args)["path"] == PATH
        assert CUT in entry.tool_args and 2000 < len(entry.tool_args.encode()) <= 4096
        assert (entry.tool_args_size, entry.tool_args_sha256) == (len(whole), sha256(whole).hexdigest())
    assert len(shortened(line)) < 200_000


_json = st.recursive(
    st.none() | st.integers() | st.text(max_size=40),
    lambda inner: st.lists(inner, max_size=6) | st.dictionaries(st.text(max_size=20), inner, max_size=6),
)


@settings(max_examples=60)
@given(_json, st.integers(40, 300))
def test_fitted_json_is_json_within_the_limit_and_whole_if_that_fits(value, limit):
    whole = json.dumps([value], separators=(",", ":"), ensure_ascii=False)
    fitted = fit_json(json.dumps([value], indent=1), limit)
    assert isinstance(json.loads(fitted), list) and len(fitted.encode()) <= limit
    assert (fitted == whole) == (len(whole.encode()) <= limit)


@pytest.mark.parametrize("value", ["文" * 1000, "x" * 300, "x" * 200])
def test_the_path_outlasts_many_long_members_and_quoting(value):
    args = {**{f"k{number}": value for number in range(40)}, "path": PATH}
    assert json.loads(stored(encode_entry(call(args))).entry.tool_args)["path"] == PATH
    quoted = stored(encode_entry(call({"arguments": json.dumps(args)}))).entry.tool_args
    assert json.loads(json.loads(quoted)["arguments"])["path"] == PATH


def test_a_redacting_log_keeps_no_digest_of_what_it_was_not_sent():
    line = shortened(encode_entry(call("a " * 50_000 + "password=Zk39dmsoQ1")))
    entry = stored(line, Redaction(Redactor(), True)).entry
    assert (entry.tool_args_size, entry.tool_args_sha256) == (100_019, None)


def test_the_api_and_other_chains_get_a_prefix_and_a_retry_matches_it():
    text = json.dumps({"content": "x" * 9000, "path": PATH})
    assert stored(json.dumps(call(text)).encode()).entry.tool_args == text[:4096]
    assert stored(encode_entry(call(text, source_seq=1))).entry.tool_args == text[:4096]
    assert stored(encode_entry(call(text), fits=False)).entry.tool_args == text[:4096]
    older = stored(json.dumps(call(text, id="a")).encode()).entry
    assert older in stored(encode_entry(call(text, id="a"))).other_forms


@pytest.mark.parametrize("by_sender", [True, False])
def test_no_cut_splits_a_secret(by_sender):
    for lead in range(4020, 4060, 3):
        args = {"content": "x" * lead + " somebody.private@example.com " + "y" * 99, "path": PATH}
        line = encode_entry(call(args), Redactor() if by_sender else None)
        entry = stored(line, None if by_sender else Redaction(Redactor(), True)).entry
        assert "some" not in entry.tool_args and json.loads(entry.tool_args)["path"] == PATH


def test_a_name_that_fitting_brings_within_reach_is_redacted():
    def names(text):
        return [(at, at + 3)] if (at := text.find("Ada")) >= 0 else []

    line = encode_entry(call({"content": "x" * 40_000, "author": "Ada"}))
    draft = stored(line, Redaction(Redactor(names), True, 16 << 10), 16 << 10)
    assert json.loads(draft.entry.tool_args)["author"] == "[REDACTED:name]"
    assert (draft.entry.tool_args_sha256, draft.texts) == (None, None)


@pytest.mark.parametrize("number", ["1.000000000000000001", "10.50", "1E3", "-0.0", "1e-400", "0.1"])
def test_digits_are_kept_and_a_retry_matches_the_rounded_form(number):
    member = f'{{"n":[{number}]}}'
    line = f'{{"tool_name":"t","outcome":"allowed","id":"a","tool_args":{member},"details":{member}}}'
    [value] = read_values(line)
    assert exact_json(value) == line
    for sent in (line.encode(), encode_entry(value), encode_entry(value, fits=False)):
        assert (stored(sent).entry.tool_args, stored(sent).entry.details) == (member, member)
    draft = stored(encode_entry(value, fits=False))
    assert stored(json.dumps(json.loads(line)).encode()).entry in (draft.entry, *draft.other_forms)
    assert fit_json(f'[{number},"{"x" * 999}"]', 300).startswith(f"[{number},")
