"""Secrets that show only by the name that they are given: `DB_PASS=…`, `--token …`, a name and value pair.

The work for each name is bounded, and a value that is taken is not searched again. No place is read
for more than a few blocks, lists or objects around it. So time is linear.
"""

import re
from collections.abc import Iterator

from vlog.redact.extents import before_on_line, block_at, line_end, members_at
from vlog.redact.tokens import is_scrambled, noise

NAME_CUES = (
    "pass",
    "pw",
    "psk",
    "_pat",
    " pat ",
    "secret",
    "token",
    "key",
    "auth",
    "credential",
    "login",
    "webhook",
)
THEN_VALUE = (
    r"""["']?(?:\s{0,40},\s{0,40}["']\w{1,20}["']: ?["']?[\w-]{0,20}["']?){0,2}?[\s,]{1,80}+"""
    r"""["']?(?:Parameter)?[Vv]alue["']? ?[:=]>? ?"""
)
"""From a pair's name to its value, in JSON, YAML, XML or code. Two short members may stand between."""

_NAME_END = re.compile(
    r"(pass(?:word|wd|phrase|code)?|pwd?|psk|(?<![a-z])pat|secret(?:[_-]?id)?|token|key|auth|credentials?|login|webhooks?)"
    r"(?:(?P<plural>s)(?=[\"']? ?[:=] ?\[))?"
    r"(?:[_-]?(?:[0-9]{1,2}|base|data|value|string|b64|prod|production|staging|dev|test|old|new))?(?![a-z0-9])"
)
_NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
_NO_SECRET = re.compile(
    r"(?:page|next|continuation|cursor|sync|progress|idempotency|public|pub|publishable|cache|partition|sort"
    r"|primary|foreign|object|gpg|host|site)[_.-]?(?:token|key)$|(?:by|com|sur)pass$"
)
_KIND_OF_KEY = re.compile(
    r"(?:api|access|account|secret|private|signing|encryption|master|license|app|application|auth|client"
    r"|subscription|session|shared|admin|service|write)[_. -]?$"
)
_ASSIGNED = re.compile(
    r"""["']?\]?(?:: ?[A-Za-z]{3,9}(?= ?= ?["']))?[ \t]{0,40}+(?::=|=>|=(?!=)|:(?!:))"""
    r"""(?:\s{0,4}+(?=["'])|[ \t]{0,40}+)"""
)
_PAIRED = re.compile(THEN_VALUE)
_ARGUMENT = re.compile(r"""["'], ?(?=["'])|[ \t]{1,40}+(?:\| |is:? )?|>""")
_VALUE_BEFORE = re.compile(
    r"""[Vv]alue["']?: ?(?:"([^"\n]{4,200})"|'([^'\n]{4,200})'|([^\s"']{4,200}))[\s,]{1,80}["']?(?:[Nn]ame|[Kk]ey)"""
    r"""["']?: ?["']?\Z"""
)
_NEARBY = re.compile(
    r"""((?![_-])[^\n]{0,40}?[ "'(/])(?![a-z]{2,12}[_-])([A-Za-z0-9+][\w+/.-]{15,200}+=*+)"""
)
_NO_SECRET_NEARBY = re.compile(r"(?i)id\b|public|fingerprint|hash|sha\d|ssh-|digest|=/|\[REDACTED")
_BARE = r"""(?:[^\s"'`&;,<]|<(?!/)|[&,](?![\w.-]{1,30}[=:]|[\s"'&]|\Z)|;(?![\w ]{1,30}=|[\s"']|\Z))"""
_REST = {
    '"': re.compile(r'[^"\n]*+'),
    "'": re.compile(r"""[^'"\n]*+"""),
    "`": re.compile(r'[^`"\n]*+'),
    "": re.compile(f"{_BARE}*+"),
}
_JUDGED = 200
_PASSWORD = ("password", "passwd", "passphrase")
_PLACEHOLDER = re.compile(
    r"\[REDACTED| |[\w-]{0,12}\.\.\.|\$(?:[{(]|[A-Za-z_]++(?:[/:.\[]|->|$)|[A-Z_0-9]++$)"
    r"|\{[{\w.\[\]!: ]*+(?:\}|$)|<[\w |/.-]++(?:>|$)"
    r"|\*\*\*|%(?:\(|\w++%|s\b)|(?i:(?:null|none|true|false|str|string|x{4,}|redacted)$|your[_ -])"
)
_CODE = re.compile(r"[*&!(\[{]*+([A-Za-z_][\w.:]*+)(?:[(\[<]|[?!][.)?]|[)\]}]++[={;]|[)\]}]*+(?:,|$))")
_CAMEL_CASE = re.compile(r"(?:[A-Z]?[a-z]{2,}+|(?:API|URL|JWT|HTTP|ID)(?![a-z]))++T?")
_VARIABLE = re.compile("(?i)pass|pw|secret|str$|string|object|option|required|value|undefined|boolean")
_PATH_OR_URL = re.compile(r"(?:~|\.{0,2})/[a-z._-]++(?:/|$)|[a-z]{2,10}://|arn:|[A-Z]:\\")
_MAX_NESTING = 4
_OWN_LINE = re.compile(
    r"(?:\S*[:-][0-9]+[:-])?[\W0-9]*+(?P<label>(?:[A-Za-z]++ ){1,2})?[\w.-]++(?P<sign>:| +=)[ \t]+"
)
# What is said about a password, by a manual, a form's check or a type.
_DESCRIPTION = re.compile(
    r"(?i)(?<![^\W_])(?:pass(?:word|phrase)s?|the|an?|is|are|was|be|to|of|for|if|or|not?|too|when|with|this|must"
    r"|should|can|cannot|see|same|use[ds]?|please|try|enter|required|optional|invalid|incorrect|wrong|missing|empty"
    r"|blank|none|null(?:able)?|str(?:ing)?|bytes|text|varchar|min|max|confirmed|changed|updated|expired|characters"
    r")(?![^\W_])"
)
_WORDS = re.compile(r"\w[\w!@$%&*+'-]*+(?: ++\w[\w!@$%&*+'-]*+)++")
_VALUE_KEY = re.compile(
    r"(?i)(?:\w*[_-]|string|secret)?values?|data|raw|plain(?:_?text)?|current|new|old|default"
)
_DESCRIBING_KEY = re.compile(
    r"(?i)(?:type|format|pattern|regexp?|ref|arn|name|key|id|title|label|description|placeholder|examples?|enum|message"
    r"|code|version|algorithm|path|file|env|selector|at|date|time|by|user|length)$"
)
_SECOND_ITEM = re.compile(r"""["'],\s{0,80}+(?:\[\s{0,80}+)?b?["']([^\s"']{8,}+)["'](\s{0,80}+[\])])?""")
_FIRST_ITEM = re.compile(r"""[\[(]\s*+b?["']\Z""")
_BELOW = re.compile(r"""\r?\n {1,80}+(?:- |value: )?["']?([^\s"']{8,}+)(?<!:)(?=["'\r\n]|\Z)""")


def is_value(text: str) -> bool:
    """Not a placeholder, a variable or a type's name."""
    return not _PLACEHOLDER.match(text)


def _is_code(value: str) -> bool:
    """A variable, a call or a type, such as `settings.SECRET_KEY`, `getpass()` or `Vec<u8>`."""
    code = _CODE.match(value)
    if code is None:
        return False
    name = code[1]
    if name == value and not re.search(r"[._]", name):
        return bool(_CAMEL_CASE.fullmatch(name)) and not re.search("[^aeiouyA-Z]{5}", name)
    if re.fullmatch(r"[a-z]\w*+(?:\.\w++)++\([\w.]*+[),]?", value):
        return True
    return len(noise(name)) <= 3 + len(name) // 5 and not re.search(r"[0-9]{2}", name)


def _looks_chosen(value: str) -> bool:
    """One word, with more in it than a language or a number has."""
    if " " in value or len(value) < 8 or _PATH_OR_URL.match(value) or _is_code(value):
        return False
    return bool(re.search("[A-Za-z]", value)) and len(noise(value)) > 1


def _looks_random(value: str) -> bool:
    return len(value) >= 16 and _looks_chosen(value) and len(noise(value)) >= max(8, len(value) // 3)


def _is_secret(name: str, word: str, value: str, quoted: bool, assigned: bool) -> bool:
    """The less the name and the syntax say, the more the value must."""
    if len(value) < 4 or not is_value(value):
        return False
    before = name.lower().rpartition(word)[0]
    variable = name.isupper() and bool(before)
    if word.startswith(("login", "webhook")) or (" " in value and word in value.lower()):
        return False
    if word == "key" and not _KIND_OF_KEY.search(before):
        return variable and assigned and _looks_random(value)
    if word == "pat":
        return name.isupper() and _looks_random(value)
    if not assigned and not name.startswith("-"):
        return _looks_chosen(value) and (word in _PASSWORD or _looks_random(value)) and name != "PASS"
    if not assigned:
        return _looks_chosen(value)
    if word in _PASSWORD or (variable and word in ("pass", "pw", "passcode")):
        if quoted or _PATH_OR_URL.match(value):
            return quoted
        return len(value) > 5 and (not _is_code(value) or (value.isalpha() and not _VARIABLE.search(value)))
    if word == "secret" or before.rstrip("_.-").endswith(("api", "secret", "access", "auth", "refresh")):
        return not _PATH_OR_URL.match(value) and (
            quoted or (len(value) > 5 and not _is_code(value) and (variable or len(noise(value)) > 2))
        )
    return _looks_chosen(value) and (variable or word.startswith("p") or len(noise(value)) > 5)


def _end(rest: re.Pattern[str], text: str, start: int, limit: int) -> int:
    match = rest.match(text, start, limit)
    return match.end() if match else start


def _is_unlike_a_name(value: str) -> bool:
    """For a place where a field's or a header's name may stand as well."""
    if re.match(r"[Xx]-|[0-9]{4}-[0-9]{2}-", value):
        return False
    if value.isascii() and value.isalnum():
        return len(noise(value)) > 4 or (not value.isalpha() and _looks_chosen(value))
    return _looks_chosen(value)


def _phrase_at(text: str, start: int, word_taken: bool) -> tuple[int, int] | None:
    """A password with spaces and no quotes, on a line of its own."""
    line = _OWN_LINE.fullmatch(before_on_line(text, start))
    if line is None:
        return None
    if not word_taken:
        head = text[start : start + _JUDGED]
        value = head[: line_end(head, 0)]
        if line["label"] or line["sign"] != ":" or not _WORDS.fullmatch(value):
            return None
        if _DESCRIPTION.search(value) or not is_value(value):
            return None
    return start, line_end(text, start)


def _value_at(text: str, start: int, name: str, word: str, assigned: bool) -> tuple[int, int] | None:
    quote = text[start] if text.startswith(('"', "'", "`"), start) else ""
    start += len(quote)
    value = text[start : _end(_REST[quote], text, start, start + _JUDGED)]
    long = len(value) == _JUDGED
    if not quote and not name.isupper():
        value = value.rstrip(".:\\" if re.search(r"[(\[{]", value) else ".:\\)]}")
    taken = _is_secret(name, word, value, bool(quote), assigned)
    end = _end(_REST[quote], text, start, len(text)) if long and taken else start + len(value)
    spaced = assigned and not quote and text.startswith((" ", "\t"), _end(_REST[""], text, start, end + 1))
    if spaced and word.startswith(("pass", "pw", "psk", "secret")):
        phrase = _phrase_at(text, start, taken) if taken or word in _PASSWORD else None
        if phrase:
            return start, max(end, phrase[1])
    return (start, end) if taken else None


def _second_item(text: str, name: str, word: str, end: int) -> tuple[int, int] | None:
    """Of a pair such as `["X-Api-Key", "…"]`, or after a header's name in a longer list."""
    item = _SECOND_ITEM.match(text, end)
    if item is None:
        return None
    start, value = end - len(name), item[1][:_JUDGED]
    paired = "-" in name[1:] or (item[2] and _FIRST_ITEM.search(text, max(0, start - 80), start))
    if paired and _is_unlike_a_name(value) and _is_secret(name, word, value, True, True):
        return item.span(1)
    return None


def _is_secret_member(name: str, word: str, keys: list[str], value: str, quoted: bool) -> bool:
    """A schema, a reference or a list of complaints may stand under a secret's name too."""
    if not _is_secret(name, word, value, quoted, True):
        return False
    others = [key for key in keys if not _VALUE_KEY.fullmatch(key)]
    if not others and not name.lower().endswith(f"{word}s"):
        return bool(keys) or _is_unlike_a_name(value) or not _DESCRIPTION.search(value)
    if others and (
        others[1:] or word not in (*_PASSWORD, "secret", "key") or _DESCRIBING_KEY.search(others[0])
    ):
        return False
    return _is_unlike_a_name(value)


def _within(text: str, name: str, word: str, end: int) -> tuple[list[tuple[int, int]], int]:
    """The secrets in a block, a list or an object after the name, and how far that was read."""
    link = _ASSIGNED.match(text, end) or _PAIRED.match(text, end)
    if link is None or not text.startswith(("[", "{", "|", ">", "\r", "\n"), link.end()):
        return [], end
    start = link.end()
    if text.startswith(("[", "{"), start):
        members, end = members_at(text, start)
        return [
            (first, last)
            for first, last, keys, quoted in members
            if _is_secret_member(name, word, keys, text[first:last][:_JUDGED], quoted)
        ], end
    if block := block_at(text, start):
        value = text[block[0] : block[1]][:_JUDGED].splitlines()[0]
        return [block] * _is_secret(name, word, value, True, True), block[1]
    spans: list[tuple[int, int]] = []
    line = _BELOW.match(text, start) and _OWN_LINE.fullmatch(before_on_line(text, start) + " ")
    if line and not line["label"]:
        while (below := _BELOW.match(text, start)) and (not spans or below[0].lstrip().startswith("- ")):
            value, start = below[1][:_JUDGED], below.end() + text.startswith(("'", '"'), below.end())
            if not (_looks_chosen(value) and _is_secret(name, word, value, True, True)):
                break
            spans.append(below.span(1))
    return spans, start


def _value_of(text: str, name: str, word: str, end: int) -> tuple[int, int] | None:
    start = end - len(name)
    if link := _ASSIGNED.match(text, end):
        return _value_at(text, link.end(), name, word, True)
    if link := _PAIRED.match(text, end):
        return _value_at(text, link.end(), name, word, True)
    if "alue" in text[max(0, start - 300) : start] and (
        pair := _VALUE_BEFORE.search(text, max(0, start - 300), start)
    ):
        group = pair.lastindex or 0
        return pair.span(group) if _is_secret(name, word, pair[group], group < 3, True) else None
    if span := _second_item(text, name, word, end):
        return span
    if link := _ARGUMENT.match(text, end):
        return _value_at(text, link.end(), name, word, False)
    return None


def _nearby(text: str, end: int) -> tuple[int, int] | None:
    """A random word soon after the name, on its line: in a prompt, a call or a sentence."""
    near = _NEARBY.match(text, end)
    if near is None or _NO_SECRET_NEARBY.search(near[1]) or not is_scrambled(near[2].lstrip("0123456789")):
        return None
    return near.start(2), _end(_REST[""], text, near.end(), len(text)) if len(
        near[2]
    ) > _JUDGED else near.end()


def find_named(text: str, lower: str) -> Iterator[tuple[int, int]]:
    """`lower` is the text in lower case, and as long."""
    position = taken = 0
    around: list[int] = []
    while match := _NAME_END.search(lower, position):
        position = match.end()
        before = text[max(0, position - 64) : position]
        name = before[len(before.rstrip(_NAME_CHARACTERS)) :]
        if _NO_SECRET.search(name.lower()) or before.endswith(":secret"):  # The latter is in AWS's names.
            continue
        around = [end for end in around if end > position]
        if len(around) < _MAX_NESTING:
            spans, end = _within(text, name, match[1], position)
            around.append(end)
            yield from spans
        if match["plural"]:
            continue
        if span := _value_of(text, name, match[1], position):
            yield span
            position = max(position, span[1])
        elif position >= taken and (span := _nearby(text, position)):
            yield span
            taken = span[1]
