"""What redaction finds, and what it costs."""

import json
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from random import Random
from statistics import median
from tarfile import open as open_tar

from benchmarks.common import ROUNDS, Row, made_up_entries
from benchmarks.redaction_cases import CASES
from benchmarks.redaction_corpus import DRAWS, fill, samples
from vlog.redact.redactor import Redactor

_BASELINE = "48966cc"
"""The last commit with a list of vendors of its own."""
_ROOT = Path(__file__).parents[2]
_LABEL = re.compile(r"«(\w+)\|(.*?)»")
_MARKER = re.compile(r"\[REDACTED:(\w+)\]")
HOSTILE = (
    *("a", "1", "1 ", "1-", "+1", "a.", "a@", "a@b.", "a@b.cc ", "\\", "%41", "&#64;", '"', "[", "://a:"),
    *("password=", 'password:"', "bearer ", "sk-", "eyJaaaaaaaa.", "eyJaaaaaaaa-", "DE89 ", "4111 "),
    *("-----BEGIN PRIVATE KEY-----", "␛[0m", "key ", "token=$", '"value":"pw', 'pw","a":"b",', "curl mysql "),
    *(
        "⟦a9⟧",
        "⟦a24⟧ ",
        "⟦u24⟧/",
        "ghp_⟦a36⟧",
        "ghp_⟦a36⟧/",
        "xoxb-⟦d12⟧-",
        "ab_⟦l9⟧.",
        "ssn 1",
        "-----BEGIN PRIVATE KEY-----#",
        "authorization:",
    ),
    *("://a:b/@c", "password: a b⏎", "password: a ", "password: |⏎ ", " token: |⏎  a⏎ ", "password:⏎ - "),
    *('"password":[', '"password":{"value":', 'password:["a",', '["x-api-key","', "password:['", "pw:{"),
)
_redact = Redactor().text
# It runs with either commit's vlog, and times one kind of work each time that it is asked.
_WORKER = """
import json, sys, time
from pathlib import Path
from vlog.prepare.batch import prepare_batch
from vlog.redact.redactor import Redactor
for line in sys.stdin:
    alone, entries = json.loads(line)
    start = time.process_time()
    if alone:
        [Redactor().text(entry[name]) for entry in entries for name in ("tool_args", "tool_result")]
    else:
        prepare_batch(entries, "bench", "on", Path())
    print(time.process_time() - start, flush=True)
"""


def _score_personal() -> Iterator[Row]:
    """A value is found if it is gone and a marker of its type is there. Any other marker is false."""
    labelled, marked, found = Counter[str](), Counter[str](), Counter[str]()
    for case in CASES.strip().splitlines():
        clean = _redact(_LABEL.sub(r"\2", case))
        labels, markers = _LABEL.findall(case), Counter(_MARKER.findall(clean))
        labelled.update(kind for kind, _ in labels)
        marked += markers
        found += markers & Counter(kind for kind, value in labels if value not in clean)
    for kind, there in labelled.items():
        right, claimed = found[kind], marked[kind]
        yield (
            f"Redaction: {kind}",
            f"precision {right / claimed:.0%} ({right}/{claimed})",
            f"recall {right / there:.0%} ({right}/{there})",
        )


def _score_secrets() -> Iterator[Row]:
    parts = {
        part: [(bool(sample.secret), sample.is_right(_redact)) for sample in samples(part)]
        for part in ("tuned", "held_out")
    }
    for part, marks in {**parts, "both": parts["tuned"] + parts["held_out"]}.items():
        secrets, harmless = ([right for secret, right in marks if secret == kind] for kind in (True, False))
        yield (
            f"Redaction: secrets, {part}",
            f"{sum(secrets) / len(secrets):.1%} of {len(secrets) // DRAWS} removed whole",
            f"{1 - sum(harmless) / len(harmless):.1%} of {len(harmless) // DRAWS} harmless changed",
        )


def _traffic() -> dict[str, list[dict[str, object]]]:
    plain = list(made_up_entries(500))
    code = "".join(path.read_text() for path in sorted(Path(json.__file__).parents[1].glob("[h-u]*.py")))
    starts = Random(1).sample(range(len(code) - 1000), len(plain))
    dense = ["".join(sample[1:]) for sample in samples("tuned", 2)]
    return {
        "plain words": plain,
        "source code": [
            {**one, "tool_result": code[at : at + 1000]} for one, at in zip(plain, starts, strict=True)
        ],
        "a secret or look-alike in each": [
            {**one, "tool_result": f"{one['tool_result']}\n{text}"}
            for one, text in zip(plain, dense, strict=False)
        ],
    }


def _rates(folder: Path) -> Iterator[Row]:
    """CPU time at best, and the median ratio of turns that the two commits take one after the other."""
    archive = subprocess.run(
        ["git", "archive", _BASELINE, "vlog"], cwd=_ROOT, capture_output=True, check=True
    )
    with open_tar(fileobj=BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    command, pipes = [sys.executable, "-c", _WORKER], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen(command, cwd=folder, **pipes) as old,
        subprocess.Popen(command, cwd=_ROOT, **pipes) as new,
    ):

        def ask(worker: subprocess.Popen, work: object) -> float:
            worker.stdin.write(json.dumps(work).encode() + b"\n")
            worker.stdin.flush()
            return float(worker.stdout.readline())

        for name, entries in _traffic().items():
            for alone, work in ((True, "Redacting"), (False, "Preparing, with redaction")):
                turns = [[ask(worker, [alone, entries]) for worker in (old, new)] for _ in range(10 * ROUNDS)]
                now = min(new for _, new in turns)
                rate = f"{median(old / new for old, new in turns):.2f} x the rate of {_BASELINE}"
                yield f"{work}: {name}", f"{now / len(entries) * 1e6:.0f} µs an entry", rate


def hostile(unit: str, size: int) -> str:
    return fill(unit * (size // len(fill(unit, Random(1)))), Random(1)) + "("


def _seconds(text: str) -> float:
    """Of this process's CPU, at best."""
    times = []
    for _ in range(ROUNDS):
        start = time.process_time()
        _redact(text)
        times.append(time.process_time() - start)
    return min(times)


def run(folder: Path) -> Iterator[Row]:
    yield from _score_personal()
    yield from _score_secrets()
    yield from _rates(folder)
    pairs = [[_seconds(hostile(unit, size)) for size in (50_000, 500_000)] for unit in HOSTILE]
    yield (
        f"Redacting hostile text, worst of {len(pairs)} kinds",
        f"{max(long for _, long in pairs) * 2:.1f} s a MB",
        f"{max(long / short for short, long in pairs):.1f} x the time for 10 x the text",
    )
