"""What redaction finds, and what it costs."""

import re
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.common import ROUNDS, Row, made_up_entries
from benchmarks.redaction_cases import CASES
from vlog.redact.redactor import Redactor

_LABEL = re.compile(r"«(\w+)\|(.*?)»")
_MARKER = re.compile(r"\[REDACTED:(\w+)\]")
_HOSTILE = (
    *("a", "1", "1 ", "1-", "+1", "a.", "a@", "a@b.", "a@b.cc ", "\\", "%41", "&#64;", '"', "[", "://a:"),
    *(
        "password=",
        'password:"',
        "bearer ",
        "sk-",
        "eyJaaaaaaaa.",
        "DE89 ",
        "4111 ",
        "-----BEGIN PRIVATE KEY-----",
    ),
)
_redact = Redactor().text


def _score() -> Iterator[Row]:
    """A value is found if it is gone and a marker of its type is there. Any other marker is false."""
    labelled, marked, found = Counter[str](), Counter[str](), Counter[str]()
    cases = CASES.replace("‖", "").strip().splitlines()
    for case in cases:
        clean = _redact(_LABEL.sub(r"\2", case))
        labels, markers = _LABEL.findall(case), Counter(_MARKER.findall(clean))
        labelled.update(kind for kind, _ in labels)
        marked += markers
        found += markers & Counter(kind for kind, value in labels if value not in clean)
    counts = {kind: (found[kind], marked[kind], labelled[kind]) for kind in labelled}
    counts[f"all, in {len(cases)} texts"] = (found.total(), marked.total(), labelled.total())
    for kind, (right, claimed, there) in counts.items():
        yield (
            f"Redaction: {kind}",
            f"precision {right / claimed:.0%} ({right}/{claimed})",
            f"recall {right / there:.0%} ({right}/{there})",
        )


def _seconds(*texts: str) -> float:
    """Of this process's CPU, at best."""
    times = []
    for _ in range(ROUNDS):
        start = time.process_time()
        for text in texts:
            _redact(text)
        times.append(time.process_time() - start)
    return min(times)


def run(folder: Path) -> Iterator[Row]:
    yield from _score()
    texts = [entry[name] for entry in made_up_entries(5000) for name in ("tool_args", "tool_result")]
    yield "Redacting a 700-byte entry", f"{_seconds(*texts) / 5000 * 1e6:.0f} µs", ""
    pairs = [[_seconds(unit * (size // len(unit)) + "(") for size in (20_000, 200_000)] for unit in _HOSTILE]
    yield (
        f"Redacting hostile text, worst of {len(pairs)} kinds",
        f"{max(long for _, long in pairs) * 5:.1f} s a MB",
        f"{max(long / short for short, long in pairs):.1f} x the time for 10 x the text",
    )
