"""Where a value lies that is more than one word: a line, a YAML block, a list or an object.

The text has its escapes undone, so a quote may be part of a value, or the end of the JSON string around it.
"""

import re
from typing import NamedTuple

_CHARACTER = r"""(?:[^"\r\n]|"(?!\s{0,80}+(?:[,:;)}\]>|&]|\Z)))"""
# A line's number, or a diff's sign.
_GUTTER = r"(?: {0,8}[0-9]{1,7}[→\t]|[+-](?=  ))?"
_LINE_START = re.compile(rf"{_GUTTER}([ -]*+)")
_REST_OF_LINE = re.compile(rf"(?:[ \t]*+(?!(?<=[ \t])(?:#|//|[\w.-]{{1,30}}+(?:=|: ))|\s){_CHARACTER})*+")
_BLOCK_HEAD = re.compile(r"[|>][1-9+-]{0,2}[ \t]{0,80}+(?:#[^\n\"]{0,200}+)?(?=\r?\n)")
_BLOCK_LINE = re.compile(rf"\r?\n{_GUTTER}( *+)({_CHARACTER}*+)")
_TOKEN = re.compile(
    rf"""[\s,]*+(?:(?P<open>[\[{{])|(?P<close>[\]}}])|(?:b?"(?![,:}}\]])(?P<double>{_CHARACTER}*+)"?"""
    r"""|b?'(?P<single>[^'"\n]*+)'?|(?P<bare>[\w.$-]++))(?P<colon> ?(?::|=>))?)"""
)
_LITERALS = ("true", "false", "null", "none")
_MAX_DEPTH = 6


class Member(NamedTuple):
    start: int
    end: int
    keys: list[str]
    """Those that lead to it."""
    quoted: bool


def before_on_line(text: str, end: int) -> str:
    before = text[max(0, end - 200) : end]
    return before[max(before.rfind("\n"), before.rfind('"')) + 1 :]


def line_end(text: str, start: int) -> int:
    """Short of a comment, or of the next name."""
    rest = _REST_OF_LINE.match(text, start)
    return rest.end() if rest else start


def block_at(text: str, start: int) -> tuple[int, int] | None:
    """The lines that a `|` or `>` at `start` announces."""
    head = _BLOCK_HEAD.match(text, start)
    key = head and _LINE_START.match(before_on_line(text, start))
    if not head or not key:
        return None
    first = last = 0
    position = head.end()
    while (line := _BLOCK_LINE.match(text, position)) and (not line[2] or len(line[1]) > len(key[1])):
        position = line.end()
        if line[2]:
            first, last = first or line.start(2), position
    return (first, last) if first else None


def members_at(text: str, position: int) -> tuple[list[Member], int]:
    """The strings and numbers of a list or an object, and where it ends or stops being data."""
    members: list[Member] = []
    keys, key = list[str](), ""
    while len(keys) <= _MAX_DEPTH and (token := _TOKEN.match(text, position)):
        position = token.end()
        if token["open"]:
            keys.append(key)
            key = ""
            continue
        form = next((form for form in ("double", "single", "bare") if token[form] is not None), "")
        if token["colon"]:
            key = token[form][-64:]
            continue
        if token["close"]:
            del keys[-1:]
        elif form != "bare" or token[form].isdigit():
            members.append(Member(*token.span(form), list(filter(None, [*keys, key])), form != "bare"))
        elif token[form].lower() not in _LITERALS:
            break
        if not keys:
            break
        key = ""
    return members, position
