import json

import pytest

from vlog.entry.redaction import Redactor


@pytest.mark.parametrize("levels", [1, 2, 4])
def test_json_within_json_stays_json(levels):
    value = {"é😀": 'a "b"\\', "line": 4111111111111111, "n": [1, "to jo@example.com\n"]}
    for _ in range(levels):
        value = {"output": json.dumps(value, ensure_ascii=False)}
    clean = Redactor().text(json.dumps(value))
    assert Redactor().text(clean) == clean
    for _ in range(levels):
        clean = json.loads(clean)["output"]
    assert json.loads(clean) == {
        "é😀": 'a "b"\\',
        "line": "[REDACTED:card]",
        "n": [1, "to [REDACTED:email]\n"],
    }


def test_markers_stay_short_however_deep_the_quoting():
    text = "[4111111111111111]"
    for _ in range(20):
        text = '["' + text.replace("\\", "\\u005c").replace('"', "\\u0022") + '"]'
    assert Redactor().text(text) == text.replace("4111111111111111", "[REDACTED:card]")
