import json
import random
import uuid
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vlog.redact.redactor import FAILED, Redactor

redact = Redactor().text
# Keys are put together here, so that no scanner takes this file for a leak.
VALUES = {
    "alice.o'hara+tag@mail.example.co.uk": "email",
    "zoë@exämple.de": "email",
    "123-45-6789": "ssn",
    "4111111111111111": "card",
    "5555 5555 5555 4444": "card",
    "3782-822463-10005": "card",
    "DE89370400440532013000": "iban",
    "GB82 WEST 1234 5698 7654 32": "iban",
    "+44 20 7946 0958": "phone",
    "(415) 555-0132": "phone",
    "415-555-0132": "phone",
    "AKIA" + "IOSFODNN7EXAMPLE": "secret",
    "ghp_" + "a1B2" * 9: "secret",
    "sk-" + "proj-" + "x7Yz" * 8: "secret",
    "vlog_" + "k" * 43: "secret",
    "-----BEGIN " + "PRIVATE KEY-----\nMC4CAQAw/BQ+YD\nK2VwBC==\n-----END PRIVATE KEY-----": "secret",
}


@pytest.mark.parametrize(
    "encode",
    [
        str,
        json.dumps,
        lambda text: json.dumps({"body": json.dumps({"inner": json.dumps([text])})}),
        lambda text: json.dumps(text)[:-1].replace("/", "\\/"),
        lambda text: quote(text, safe="[]:"),
        lambda text: quote(quote(text, safe="[]:"), safe="[]:"),
        lambda text: text.replace("@", "&#64;").replace("+", "&#x2B;"),
        lambda text: json.dumps(text).replace("@", "\\u0040").replace("1", "\\u0031"),
    ],
)
def test_each_type_goes_however_it_is_escaped(encode):
    for value, kind in VALUES.items():
        assert redact(encode(f"to\n{value}\tnow")) == encode(f"to\n[REDACTED:{kind}]\tnow")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("postgres://app:s3cr@t@db/main", "postgres://app:[REDACTED:secret]@db/main"),
        ("https://app:hunter22@10.0.0.1/", "https://app:[REDACTED:secret]@10.0.0.1/"),
        ("Authorization: Bearer abc.DEF-123_x", "Authorization: Bearer [REDACTED:secret]"),
        ('{"password":"two words","n":1}', '{"password":"[REDACTED:secret]","n":1}'),
        ('{"password":"a\\\\bc\\\\-def"}', '{"password":"[REDACTED:secret]"}'),
        ("?api_key=Zx81Qw77&page=2", "?api_key=[REDACTED:secret]&page=2"),
        ('{"card":4111111111111111,"n":1}', '{"card":"[REDACTED:card]","n":1}'),
        ("WHERE ssn LIKE '%123-45-6789%'", "WHERE ssn LIKE '%[REDACTED:ssn]%'"),
        ("LIKE '%4111111111111111%'", "LIKE '%[REDACTED:card]%'"),
        ("1234 4111 1111 1111 1111", "1234 [REDACTED:card]"),
        ("BE68 5390 0754 7034 then", "[REDACTED:iban] then"),
    ],
)
def test_only_the_value_goes(text, expected):
    assert redact(text) == expected


def test_timestamps_ids_and_hashes_stay():
    chance = random.Random(1)
    for _ in range(3000):
        time = chance.randrange(10**12, 2 * 10**12)
        digits = "".join(chance.choices("0123456789", k=32))
        hashes = ["ab12" + chance.randbytes(size - 2).hex() for size in (8, 16, 20, 32)]
        ids = [uuid.UUID(bytes=chance.randbytes(16)), uuid.UUID(digits), uuid.UUID(f"ab12{digits[4:]}")]
        text = json.dumps([time, time * 1000, time * 10**6, time / 1000, *hashes, *map(str, ids)])
        assert redact(text) == text
    for text in ("2026-03-01 09:15:00.123+01:00", "left-pad@1.3.0", "password = getpass()", "10.0.12.255"):
        assert redact(text) == text


_noise = st.lists(
    st.sampled_from([*VALUES, *'\\"\n%{}:, ', "\\u00", "%22", "%5C", "&#34;", "password", "Bearer ", "😀"]),
    max_size=6,
).map("".join)
_planted = st.tuples(_noise, st.sampled_from(["bob@example.org", "078-05-1120"]), _noise).map(" ; ".join)
_numbers = st.sampled_from([4111111111111111, -4111111111111111, 4155550132, 0.5, 1e300, None, True])
_json = st.recursive(
    _noise | _planted | _numbers,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(_noise | _planted | st.sampled_from(["phone", "password"]), inner, max_size=3)
        | inner.map(json.dumps)
    ),
    max_leaves=6,
)


def _shape(value):
    if isinstance(value, dict):
        return {"members": _shape(list(value.values()))}
    return list(map(_shape, value)) if isinstance(value, list) else None


@settings(max_examples=250)
@given(_json, st.booleans())
def test_json_stays_json_of_the_same_shape(value, ascii_only):
    text = json.dumps({"v": value}, ensure_ascii=ascii_only)
    careless = Redactor(lambda view: [(at, min(at + 4, len(view))) for at in range(0, len(view), 7)])
    for redactor in (Redactor(), careless):
        json.loads(clean := redactor.text(text))
        assert "bob@example" not in clean
        assert "078-05-1120" not in clean
        assert _shape(json.loads(redactor.details(text))) == _shape({"v": value})


def test_a_filter_that_fails_withholds_the_field():
    def broken(text):
        raise RuntimeError(text)

    assert Redactor(broken).text("Ada") == FAILED == "[redacted by PII filter]"
    assert json.loads(Redactor(broken).details('{"who":"Ada"}')) == {"_redacted": FAILED}


@pytest.mark.parametrize(
    "unit",
    [
        *("password=", "a.", "\\", "sk-", "eyJaaaaaaaa-"),
        *(
            pytest.param(unit, marks=pytest.mark.heavy)
            for unit in (
                "token=$",
                "key aB3cD4eF",
                "\x1b[0m",
                "dapi0123456789abcdef0123456789abcdef/",
                "curl ",
            )
        ),
    ],
)
def test_hostile_text_finishes(unit):
    """At this size a quadratic pattern runs past the suite's timeout. The benchmark gives the ratios."""
    text = unit * (1_500_000 // len(unit)) + "( bob@example.org"
    assert redact(text).endswith(" [REDACTED:email]")
