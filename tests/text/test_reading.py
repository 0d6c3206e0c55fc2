"""Reading another program's JSON whatever it holds."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from vlog.entry.limits import MAX_DEPTH
from vlog.text.reading import read_anyhow

TEXT = st.text('[]{}"\\a', max_size=4)
VALUES = st.recursive(
    TEXT | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=6
)


@settings(max_examples=15)
@given(VALUES, VALUES, st.sampled_from([("[", "]"), ('{"]":', "}"), ("[ ", " ]")]))
def test_what_is_too_deep_becomes_its_own_text_and_the_rest_is_unchanged(beside, within, brackets):
    def nested(depth):
        return brackets[0] * depth + json.dumps(within) + brackets[1] * depth

    shallow = json.dumps(beside)
    [read] = read_anyhow(f'{{"a":{shallow},"b":{nested(20_000)},"c":{nested(20_000)},"d":{shallow}}}')
    assert (read["a"], read["d"], read["b"]) == (beside, beside, read["c"])
    deep = read["b"]
    for _ in range(MAX_DEPTH - 1):
        [deep] = deep.values() if isinstance(deep, dict) else deep
    assert deep == nested(20_000 - MAX_DEPTH + 1)
