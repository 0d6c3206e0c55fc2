"""Secrets that show by their own form. Vendors' formats come from Kingfisher's rules.

Kingfisher sees single words, never the text. So its work on each is bounded, what stands around a token cannot
hide it, and a process that meets no random word never loads it.
"""

import re
import threading
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

SHORTEST = 20
_LONGEST_SCANNED = 2048
# A phrase is words joined by what some formats hold too, such as base64's signs or a webhook's slashes.
_PHRASE = re.compile(rf"(?<![\w.+/=~:$-])[\w.+/=~:$-]{{{SHORTEST},}}+", re.ASCII)
_WORD = re.compile(rf"\w[\w.-]{{{SHORTEST - 2},}}[\w-]", re.ASCII)
_TAIL = re.compile(r"(?:\.?[\w-]++)*+(?:==?(?!\w))?", re.ASCII)
_PREFIXED_BASE64 = re.compile(r"[a-z][a-z0-9]{1,11}_([A-Za-z0-9+/]{80,}+)={0,2}")
_LANGUAGE = re.compile(r"[A-Z]?[a-z]{3,}+|(?<![A-Za-z0-9])[A-Z]{2,12}+(?![a-z0-9])|[\W_]++", re.ASCII)
_HASH_OR_TIME = re.compile(r"[0-9a-fA-FTZx_.-]++(?:(?<=\.)\w{1,5}|\w{1,4})?")
_CALL_ID = ('call_id":"', 'tool_use_id":"')
# A short prefix and a long random body: a vendor that the rules lack, or a format that has changed.
_PREFIXED = re.compile(
    r"(?!sha\d|pk_)(?:[a-z][a-z0-9]{1,11}[_.-]){1,4}+(?![0-9]{9})(?P<body>(?=.{0,80}[A-Za-z0-9]{16})[\w-]{30,200})"
)
# What the rules lack: they report an AWS key's id only beside its secret, `sk-` is no one vendor's,
# and Slack's tokens come in more lengths than they know.
_OTHERS = re.compile(
    r"(?<![A-Za-z0-9])(?:A[KS]IA[0-9A-Z]{16}(?![0-9A-Z])|vlog_[\w-]{43}|xox[a-z]-[0-9][\w-]{14}"
    r"|sk-(?=[\w-]{0,60}[0-9])(?![a-z-]{20}|(?:[a-z]{2,12}-){3}[a-z]{3})[\w-]{20})"
)
_loading = threading.Lock()


@cache
def _scanner() -> "Scanner":
    """It only scans. Kingfisher's `Validator`, which would send a secret to its vendor, is never made."""
    from kingfisher_sdk import Rules, Scanner

    return Scanner(Rules(), base64=False)


def noise(text: str) -> str:
    """The letters and digits that belong to no word of a language."""
    return _LANGUAGE.sub("", text)


def is_scrambled(text: str) -> bool:
    """Whether it changes case as often as random letters do, and more often than names in code."""
    runs = re.findall("[a-z]+", text)
    short = sum(map(len, runs)) < 3 * len(runs)
    return (
        short and len(runs) >= max(3, len(text) // 8) and sum(map(str.isupper, text)) > max(3, len(text) // 6)
    )


def _vendors_tokens(phrase: str, word: re.Match[str], whole: bool) -> Iterator[tuple[int, int]]:
    text = word[0][:_LONGEST_SCANNED]
    # To a rule, a token after `backup_` or before `.txt` is part of a longer word.
    readings = [text, text.rpartition(".")[0], *(text.split("_", count)[-1] for count in (1, 2))]
    readings += [phrase[:_LONGEST_SCANNED]] * whole
    with _loading:
        scanner = _scanner()
    for found in scanner.scan("\n".join(one for one in dict.fromkeys(readings) if len(one) >= SHORTEST)):
        if not found.visible:
            continue
        if (start := text.find(found.secret)) >= 0:
            yield word.start() + start, word.start() + start + len(found.secret)
        if whole and (start := phrase.find(found.secret, 0, _LONGEST_SCANNED)) >= 0:
            yield start, start + len(found.secret)


def _in_phrase(phrase: str) -> Iterator[tuple[int, int]]:
    if (long := _PREFIXED_BASE64.match(phrase)) and is_scrambled(long[1]):
        yield long.span()
    first = True
    for word in _WORD.finditer(phrase):
        if _HASH_OR_TIME.fullmatch(word[0]):
            continue
        if other := _OTHERS.search(word[0]):
            yield word.start() + other.start(), word.end()
            continue
        if (prefixed := _PREFIXED.match(word[0])) and is_scrambled(prefixed["body"]):
            yield word.span()
            if word.end() == len(phrase):
                continue
        if len(noise(word[0])) >= 6:
            yield from _vendors_tokens(phrase, word, first)
            first = False


def find_tokens(text: str) -> Iterator[tuple[int, int]]:
    """Each goes to the end of its word, since a token may be longer than its rule knows."""
    for phrase in _PHRASE.finditer(text):
        at = phrase.start()
        if len(phrase[0]) < 36 and text.endswith(_CALL_ID, 0, at):
            continue  # Every hook has one, and it should not cost the loading of the rules.
        for start, end in set(_in_phrase(phrase[0])):
            tail = _TAIL.match(phrase[0], end)
            yield at + start, at + (tail.end() if tail else end)
