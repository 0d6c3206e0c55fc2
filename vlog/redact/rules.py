"""What personal data and secrets look like.

Every pattern runs in linear time: a look-behind lets a run be entered only at its start, and long repeats
are possessive, with nothing after them that can fail. None matches a double quote.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple


class Span(NamedTuple):
    start: int
    end: int
    type: str


class _Rule(NamedTuple):
    type: str
    pattern: re.Pattern[str]
    """What goes is the group `it`, or else the whole match."""
    cues: tuple[str, ...] = ()
    """Lower-case text, one of which every match holds. A rule without cues needs digits."""
    holds: Callable[[str], object] = bool


def _digits(text: str) -> str:
    return re.sub("[^0-9]", "", text)


def _is_card(text: str) -> bool:
    digits = _digits(text)
    luhn = sum(sum(divmod(int(digit) << (place & 1), 10)) for place, digit in enumerate(reversed(digits)))
    return luhn % 10 == 0 and bool(re.match("2[2-7].{14}$|3.{13,15}$|4.{12}(...){0,2}$|[56].{15,}", digits))


def _iban_length(text: str) -> int:
    """How much of the text is an IBAN: a pattern cannot tell its last group from a short word after it."""
    for end in [len(text), *(space.start() for space in list(re.finditer("[ -]", text))[::-1])]:
        plain = re.sub("[ -]", "", text[:end])
        number = "".join(str(int(char, 36)) for char in plain[4:] + plain[:4])
        is_hash = re.fullmatch("(?i)[a-f]{2}[0-9]++(?:[a-f][0-9a-f]*)|(?=.{32})[0-9a-f]*", plain)
        if 15 <= len(plain) <= 34 and int(number) % 97 == 1 and not is_hash:
            return end
    return 0


def _is_email(text: str) -> bool:
    """Not `package@1.2.3` or `logo@2x.png`."""
    last = text.rpartition(".")[2].lower()
    return len(last) > 1 and last[0].isalpha() and last not in ("png", "jpg", "jpeg", "svg", "gif", "webp")


def _digit_count(low: int, high: int) -> Callable[[str], bool]:
    return lambda text: low <= len(_digits(text)) <= high


def _is_value(text: str) -> bool:
    """Not a placeholder, a variable or a type's name."""
    return not re.match(r"\[REDACTED|[$<{*]|(?:null|none|true|false|str|string)$", text, re.IGNORECASE)


_BEFORE = r"(?<![0-9A-Za-z])(?<![0-9a-fA-F]{4}-)(?<![0-9]\.)"
_AFTER = r"(?![0-9A-Za-z]|\.[0-9])"
_IS = r"""["']?\s{0,4}[:=]\s{0,4}"""
_PREFIXED_KEYS = {
    "akia asia": "A[KS]IA[0-9A-Z]{16}(?![0-9A-Z])",
    "aiza": r"AIza[\w-]{35}",
    "ya29.": r"ya29\.[\w.-]{20,}+",
    "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_": r"(?:gh[pousr]|github_pat)_\w{30,}+",
    "glpat-": r"glpat-[\w-]{20,}+",
    "xox": r"xox[abeprs]-[\w-]{10,}+",
    "sk-": r"sk-(?=[\w-]{0,60}[0-9])[\w-]{20,}+",
    "k_live_ k_test_": r"[sr]k_(?:live|test)_\w{16,}+",
    "hf_ npm_": r"(?:hf|npm)_[A-Za-z0-9]{34,}+",
    "vlog_": r"vlog_[\w-]{43}",
    "eyj": r"eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+",
}
_SECRET_NAMES = (
    r"passw(?:or)?d|secret(?:[_-]?(?:access[_-]?)?key)?|(?:api|account)[_-]?key"
    r"|(?:access|auth|refresh|session|api)[_-]?token"
)
_SECRET_CUES = ("passw", "secret", "key", "token")

_RULES = [
    _Rule(
        "secret",
        # To the end of the key's characters, since clipping may have taken its last line.
        re.compile(
            r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:[\w+/=\s:,.]|-(?!-))*+"
            r"(?:-----END [A-Z ]{0,40}-----)?"
        ),
        ("private key",),
    ),
    *(
        _Rule("secret", re.compile(rf"(?<![\w-]){pattern}", re.ASCII), tuple(cues.split()))
        for cues, pattern in _PREFIXED_KEYS.items()
    ),
    _Rule(
        "secret",
        re.compile(r"(?i)\bbearer {1,4}(?P<it>[\w.~+/-]{8,}+=*+)"),
        ("bearer",),
        lambda text: len(text) > 19 or not text.rstrip(".").isalpha(),
    ),
    _Rule("secret", re.compile(rf"""(?i)authorization{_IS}["']?basic (?P<it>[\w+/]++=*+)"""), ("basic",)),
    _Rule("secret", re.compile(r"""://[^\s/:"\\]*+:(?P<it>[^\s/"\\]{1,256})@"""), ("@",), _is_value),
    _Rule(
        "secret",
        re.compile(rf"""(?i)(?:{_SECRET_NAMES}){_IS}(?:"(?P<it>[^"\n]{{4,}}+)|'(?P<other>[^'"\n]{{4,}}+))"""),
        _SECRET_CUES,
        _is_value,
    ),
    _Rule(
        "secret",
        re.compile(rf"""(?i)(?:{_SECRET_NAMES})(?:=| = |: )(?P<it>[^\s"'\\&;,()\[\]{{}}]{{6,}}+[(\[]?)"""),
        _SECRET_CUES,
        lambda text: _is_value(text) and text[-1] not in "([" and not re.fullmatch(r"[a-z_.]+", text),
    ),
    _Rule(
        "email",
        re.compile(r"(?<![\w.%+-])[\w.%+-]++(?:'[\w.%+-]{1,40}+)?@[\w-]++(?:\.[\w-]++)++"),
        ("@",),
        _is_email,
    ),
    _Rule("card", re.compile(rf"{_BEFORE}[0-9]{{13,19}}{_AFTER}"), holds=_is_card),
    _Rule(
        "card",
        # In a look-ahead, so that a failed match does not swallow the start of a real one.
        re.compile(
            rf"{_BEFORE}(?=(?P<it>\d{{4}}([ .-])(?:\d{{4}}\2\d{{4}}\2\d{{4}}|\d{{6}}\2\d{{4,5}})){_AFTER})",
            re.ASCII,
        ),
        holds=_is_card,
    ),
    _Rule(
        "ssn", re.compile(rf"{_BEFORE}(?!000|666|9)\d{{3}}([ -])(?!00)\d\d\1(?!0000)\d{{4}}{_AFTER}(?!-\d)")
    ),
    _Rule(
        "ssn",
        re.compile(r"""(?i)(?:ssn|social.security(?:.number)?)["':=# ]{1,6}(?P<it>\d{9})(?!\d)"""),
        ("ssn", "social"),
    ),
    _Rule(
        "phone",
        re.compile(rf"(?<![\w+])\+[1-9](?:[ .-]?(?:\(\d{{1,4}}\)|\d)){{6,14}}{_AFTER}"),
        ("+",),
        lambda text: len(_digits(text)) >= 8 and not re.fullmatch(r"\+\d+\.\d+", text),
    ),
    _Rule(
        "phone",
        re.compile(
            rf"{_BEFORE}(?:1[ .-])?(?:\([2-9]\d\d\) ?\d{{3}}[ .-]|[2-9]\d\d([.-])\d{{3}}\1|[2-9]\d\d \d{{3}}-)"
            rf"\d{{4}}{_AFTER}(?!-\d)"
        ),
    ),
    _Rule(
        "phone",
        re.compile(
            rf"{_BEFORE}(?<!\d[ :/-])(?:\(0[1-9]\d{{0,3}}\)|0[1-9]\d{{0,3}})(?: \d{{2,8}}){{1,4}}{_AFTER}(?! \d)"
        ),
        holds=_digit_count(10, 12),
    ),
    _Rule(
        "phone",
        re.compile(
            rf"""(?i)(?:phone|mobile|\btel|\bfax)(?:[_ ]?(?:number|no))?["':=. ]{{1,6}}"""
            rf"""(?P<it>\(?\d(?:[ ()./-]{{0,2}}\d){{6,14}}){_AFTER}"""
        ),
        ("phone", "mobile", "tel", "fax"),
    ),
]
_IBAN = re.compile(
    r"(?<![0-9A-Za-z])(?=([A-Za-z]{2}[0-9]{2}(?:[0-9A-Za-z]{11,30}|(?:[ -][0-9A-Za-z]{4}){2,7}"
    r"(?:[ -][0-9A-Za-z]{1,3})?))(?![0-9A-Za-z]))"
)
_CUED = [(cue, rank) for rank, rule in enumerate(_RULES) for cue in rule.cues]
_CUED_WITHOUT_UNDERSCORE = [(cue, rank) for cue, rank in _CUED if "_" not in cue]
_NUMERIC = [rank for rank, rule in enumerate(_RULES) if not rule.cues]
# Most text holds nothing, and a search of bytes says so far sooner than a pattern does.
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"0" * 9)


def find_personal(text: str) -> Iterator[Span]:
    """In no order, and they may overlap."""
    lower = text.lower()
    ranks = [rank for cue, rank in (_CUED if "_" in text else _CUED_WITHOUT_UNDERSCORE) if cue in lower]
    shape = text.encode(errors="replace").translate(_DIGITS_AS_ZERO, b" ().-")
    if b"0000" in shape:
        for match in _IBAN.finditer(text):
            if length := _iban_length(match[1]):
                yield Span(match.start(), match.start() + length, "iban")
        if b"0" * 9 in shape:
            ranks += _NUMERIC
    for rule in map(_RULES.__getitem__, sorted(set(ranks))):
        for match in rule.pattern.finditer(text):
            group = next((name for name, value in match.groupdict().items() if value), 0)
            if rule.holds(match[group]):
                yield Span(match.start(group), match.end(group), rule.type)
