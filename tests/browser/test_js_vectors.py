"""The JavaScript verifier on the vectors that the Python one runs."""

import pytest

from tests.browser.modules import open_modules, vectors, verdicts


@pytest.mark.parametrize("kind", ["proof", "bundle"])
def test_every_vector_gets_its_verdict(page, kind):
    open_modules(page)
    cases = list(vectors(kind).values())
    wrong = {
        case["name"]: verdict
        for case, verdict in zip(cases, verdicts(page, cases), strict=True)
        if any(case.get(key) != verdict.get(key) for key in ("status", "expected", "seqs"))
    }
    assert wrong == {}
