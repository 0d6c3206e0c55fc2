"""Replacing personal data in text that is often JSON, or JSON within JSON, or the start of some."""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate
from typing import Any

from vlog.entry.numbers import compact_json, exact_json, parse_fraction
from vlog.redact import FAILED
from vlog.redact.rules import Span, find_personal

FindNames = Callable[[str], Iterable[tuple[int, int]]]

# A model is slow, and far less than this is left of args or a result once they are clipped.
NAMES_WITHIN = 16 << 10
# A whole run of backslashes is one escape, however many times the text was quoted.
_ESCAPE = re.compile(
    r'\\++(?:u(?P<hex>[0-9a-fA-F]{4})|(?P<letter>[bfnrt/"]))?|&#(?:(?P<decimal>[0-9]{2,3})|x(?P<html>[0-9a-fA-F]{2}));'
)
_URL_ESCAPE = re.compile(
    r"%(?:25)?(?P<url>[0-7][0-9a-fA-F]|[c-fC-F][0-9a-fA-F](?:%(?:25)?[89abAB][0-9a-fA-F]){1,3})"
)
_ANY_ESCAPE = re.compile(f"{_ESCAPE.pattern}|{_URL_ESCAPE.pattern}")
# A terminal's colour code, also as a program prints it in quotes.
_COLOUR = re.compile(r"((?:\x1b|\\(?:x1[bB]|033|e))(?:\[[0-9;:?]{0,40}+[A-Za-z]|\(B))")
_CONTROLS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|(-?[0-9][0-9.eE+-]*+)', re.DOTALL)
_JSON_CHARACTER = re.compile(r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\?.", re.DOTALL)
# Each level of JSON within JSON doubles the backslashes in a marker.
_MAX_QUOTING = 4


class _Unescaped:
    """The text with each escape as one character, and the way back to its positions."""

    def __init__(self, original: str, escape: re.Pattern[str]) -> None:
        self._starts, self._shifts = [0], [0]
        self.text = escape.sub(self._decode, original)

    def _decode(self, match: re.Match[str]) -> str:
        self._starts.append(match.start() - self._shifts[-1] + 1)
        self._shifts.append(self._shifts[-1] + len(match[0]) - 1)
        form = match.lastgroup
        if form is None:
            return "\\"
        if form == "letter":
            return _CONTROLS.get(match[form], match[form])
        if form == "url":
            return bytes.fromhex(match[form].replace("%25", "").replace("%", "")).decode(errors="replace")[0]
        code = int(match[form], 10 if form == "decimal" else 16)
        return "\ufffd" if 0xD800 <= code <= 0xDFFF else chr(code)

    def place(self, finding: Span) -> Span:
        start, end = (at + self._shifts[bisect_right(self._starts, at) - 1] for at in finding[:2])
        return Span(start, end, finding.type)


def _merged(findings: list[Span]) -> list[Span]:
    """Of those that overlap, the first gives its type to all. The sort is stable, so rules keep their rank."""
    merged: list[Span] = []
    for found in sorted(findings, key=lambda found: found.start):
        if merged and found.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, found.end))
        else:
            merged.append(found)
    return merged


def _is_json(text: str) -> bool:
    try:
        json.loads(text, parse_int=str)
    except (ValueError, RecursionError):
        return False
    return text.lstrip()[0] in '{["'


def _in_json(text: str, findings: list[Span], depth: int = 0) -> Iterator[tuple[int, int, str]]:
    """Each replacement kept inside one string, or standing for one whole number."""
    place = 0
    for token in _JSON_TOKEN.finditer(text):
        start, end = token.span() if token[1] else (token.start() + 1, token.end() - 1)
        while place < len(findings) and findings[place].end <= start:
            place += 1
        past = place
        while past < len(findings) and findings[past].start < end:
            past += 1
        if past == place:
            continue
        inside = [Span(max(start, first), min(end, last), kind) for first, last, kind in findings[place:past]]
        if token[1]:
            yield start, end, f'"[REDACTED:{inside[0].type}]"'
        elif depth < _MAX_QUOTING and _is_json(json.loads(token[0])):
            yield from _in_quoted_json(text, start, end, inside, depth + 1)
        else:
            yield from _markers(inside)


def _in_quoted_json(
    text: str, start: int, end: int, findings: list[Span], depth: int
) -> Iterator[tuple[int, int, str]]:
    """The same for a string that holds JSON, which must stay JSON too."""
    places = [*(unit.start() for unit in _JSON_CHARACTER.finditer(text, start, end)), end]
    inner = json.loads(f'"{text[start:end]}"')
    moved = [
        Span(bisect_right(places, first) - 1, bisect_left(places, last), kind)
        for first, last, kind in findings
    ]
    for first, last, marker in _in_json(inner, _merged(moved), depth):
        yield places[first], places[last], compact_json(marker)[1:-1]


def _markers(findings: list[Span]) -> Iterator[tuple[int, int, str]]:
    return ((start, end, f"[REDACTED:{kind}]") for start, end, kind in findings)


def _find_through_colours(text: str) -> Iterable[Span]:
    """A colour code may part a value from the word before it, or stand inside it, as grep's do."""
    if ("\x1b" not in text and "\\" not in text) or len(parts := _COLOUR.split(text)) == 1:
        return find_personal(text)
    plain, codes = parts[::2], parts[1::2]
    ends, shifts = list(accumulate(map(len, plain))), [0, *accumulate(map(len, codes))]
    joined = [
        Span(start + shifts[bisect_right(ends, start)], end + shifts[bisect_left(ends, end)], kind)
        for start, end, kind in find_personal("".join(plain))
    ]
    return [*joined, *find_personal(_COLOUR.sub(lambda code: "\n" * len(code[0]), text))]


def _find_escaped(text: str, find: Callable[[str], Iterable[Span]]) -> list[Span]:
    if "%" in text and _URL_ESCAPE.search(text):
        view = _Unescaped(text, _ANY_ESCAPE)
        findings = _merged(list(map(view.place, find(view.text))))
        # The sign may be no escape: LIKE '%123-45-6789%'. What only that reading finds goes too.
        view, ends = _Unescaped(text, _ESCAPE), [found.end for found in findings]
        for found in map(view.place, find(view.text)):
            place = bisect_right(ends, found.start)
            if place == len(ends) or findings[place].start >= found.end or findings[place].end < found.end:
                findings.append(found)
        return findings
    if "\\" in text or "&#" in text:
        view = _Unescaped(text, _ESCAPE)
        return list(map(view.place, find(view.text)))
    return list(find(text))


def _replace(text: str, find: Callable[[str], Iterable[Span]]) -> str:
    findings = _find_escaped(text, find)
    if not findings:
        return text
    findings = _merged(findings)
    pieces, position = [], 0
    for start, end, marker in _in_json(text, findings) if _is_json(text) else _markers(findings):
        pieces += [text[position:start], marker]
        position = end
    return "".join([*pieces, text[position:]])


def _keep_every_member(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Two keys may have become the same marker."""
    members: dict[str, Any] = {}
    for number, (name, value) in enumerate(pairs):
        members[f"{name}#{number}" if name in members else name] = value
    return members


class Redactor:
    """If it fails, whatever the cause, the whole field goes: the record is kept and nothing leaks."""

    def __init__(self, find_names: FindNames | None = None) -> None:
        self._find_names = find_names

    def _clean(self, text: str, names_within: int | None) -> str:
        text = _replace(text, _find_through_colours)
        if (find := self._find_names) is None:
            return text
        return _replace(text, lambda view: (Span(*span, "name") for span in find(view[:names_within])))

    def text(self, text: str) -> str:
        try:
            return text and self._clean(text, NAMES_WITHIN)
        except Exception:
            return FAILED

    def details(self, text: str) -> str:
        """Takes and returns the compact text of a JSON object."""
        try:
            clean = self._clean(text, None)
            return (
                text
                if clean == text
                else exact_json(
                    json.loads(clean, object_pairs_hook=_keep_every_member, parse_float=parse_fraction)
                )
            )
        except Exception:
            return compact_json({"_redacted": FAILED})
