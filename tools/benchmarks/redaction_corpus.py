"""Made-up secrets in their surroundings, and harmless look-alikes, model-labelled. One text a line.

`«…»` marks a secret, and a line without one is harmless. `⏎` is a line end and `␛` is ESC. Random parts come from
a seed, so that no file holds a credential: `⟦a36⟧` is 36 characters of the alphabet `a` below.
"""

import json
import re
import string
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random
from typing import NamedTuple

_BASE62 = string.ascii_letters + string.digits
_ALPHABETS = {
    "a": _BASE62,
    "b": _BASE62 + "+/",
    "u": _BASE62 + "-_",
    "p": _BASE62 + "!#%*+-_^",
    "h": "0123456789abcdef",
    "d": string.digits,
    "l": string.ascii_lowercase + string.digits,
    "w": string.ascii_letters,
    "U": string.ascii_uppercase + "234567",
}
DRAWS = 10


class Sample(NamedTuple):
    line: str
    before: str
    secret: str
    after: str

    def is_right(self, redact: Callable[[str], str]) -> bool:
        """As it is, and as a string in JSON: no character of the secret is left, or nothing has changed."""
        text = self.before + self.secret + self.after
        results = redact(text), json.loads(redact(json.dumps({"output": text})))["output"]
        if not self.secret:
            return results == (text, text)
        return all(
            _is_within(re.sub(r"\[REDACTED:\w+\]", "", one), self.before + self.after) for one in results
        )


def _is_within(kept: str, surroundings: str) -> bool:
    remaining = iter(surroundings)
    return all(character in remaining for character in kept)


def fill(line: str, chance: Random) -> str:
    line = re.sub("⟦uuid⟧", lambda _: str(uuid.UUID(bytes=chance.randbytes(16), version=4)), line)
    line = (
        line.replace("⟦jwt⟧", "eyJhbGciOi⟦u26⟧.eyJzdWIiOi⟦u70⟧.⟦u43⟧").replace("⏎", "\n").replace("␛", "\x1b")
    )
    return re.sub(
        r"⟦(\w)(\d+)⟧", lambda part: "".join(chance.choices(_ALPHABETS[part[1]], k=int(part[2]))), line
    )


def samples(part: str, draws: int = DRAWS) -> Iterator[Sample]:
    """`part` is `tuned` or `held_out`."""
    for line in Path(__file__).with_name(f"redaction_{part}.txt").read_text("utf-8").splitlines():
        chance = Random(line)
        for _ in range(draws):
            before, _, rest = fill(line, chance).partition("«")
            secret, _, after = rest.partition("»")
            yield Sample(line, before, secret, after)
