import pytest

from vlog.redact.markers import could_give

STORED = "to [REDACTED:email], key [REDACTED:secret].tail"


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        ("to a@example.org, key abc123.tail", True),
        ("to [REDACTED:email], key abc123.tail", True),
        ("to a@example.org, key abc123; rm -r /.tail", False),
        ('to a@example.org, key a","run":"b.tail', False),
        ("to a@example.org, key .tail", False),
        ("to a@example.org, key abc123.tail and more", False),
        ("cc a@example.org, key abc123.tail", False),
        ("to a@example.org; key abc123.tail", False),
    ],
)
def test_a_marker_stands_for_one_value(sent, expected):
    assert could_give(sent, STORED) is expected


def test_text_without_markers_must_be_equal():
    assert could_give("a", "a")
    assert not could_give("ab", "a")
