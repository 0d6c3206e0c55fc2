"""What personal data and credentials look like. `tokens` and `named` find the other secrets.

Every pattern runs in linear time: a look-behind lets a run be entered only at its start, and long repeats
are possessive, with nothing after them that can fail. Only a private key spans double quotes.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from vlog.redact.named import NAME_CUES, THEN_VALUE, find_named, is_value
from vlog.redact.tokens import SHORTEST, find_tokens, noise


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
    labels_digits: bool = False
    """Whether it needs four digits in a row as well as a cue."""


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


_BEFORE = r"(?<![0-9A-Za-z])(?<![0-9a-fA-F]{4}-)(?<![0-9]\.)"
_AFTER = r"(?![0-9A-Za-z]|\.[0-9])"
_IS = r"""["']?\s{0,4}[:=]\s{0,4}"""
_LABELLED = rf"""(?:[_ -]?(?:number|num|no))?(?:{THEN_VALUE}["']?|(?: is)?["':=#.> ]{{1,6}})"""

_RULES = [
    _Rule(
        "secret",
        # To the end of the key's characters, since clipping may have taken its last line.
        re.compile(
            r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:[\w+/=\s:,.→│]|-(?!-))*+"
            r"(?:-----END [A-Z ]{0,40}-----)?"
        ),
        ("private key",),
    ),
    _Rule(
        "secret",
        # With anything before each line: a number, a file's name, a comment's sign or a quote.
        re.compile(
            r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:[^-]++|-(?!----[BE]))*+-----END [A-Z ]{0,40}-----"
        ),
        ("private key",),
        re.compile("[A-Za-z0-9+/]{60}").search,
    ),
    _Rule(
        "secret",
        # A JWT or JWE, with any prefix that its issuer gave it.
        re.compile(
            r"(?<![\w-])-*+(?P<it>(?>[\w-]*?eyJ)[\w-]{8,}+(?:\.[\w-]{8,}+\.|\.\.[\w-]{8})[\w-]*+(?:\.[\w-]++)*+)",
            re.ASCII,
        ),
        ("eyj",),
    ),
    _Rule(
        "secret",
        re.compile(r"(?i)\bbearer {1,4}(?P<it>[\w.~+/-]{8,}+=*+)"),
        ("bearer",),
        lambda text: is_value(text) and (len(text) > 19 or not text.rstrip(".").isalpha()),
    ),
    _Rule(
        "secret",
        re.compile(
            rf"""(?i)authorization(?:{_IS}|{THEN_VALUE}|["'],\s{{0,80}}+)["']?basic (?P<it>[\w+/]++=*+)"""
        ),
        ("auth",),
    ),
    _Rule(
        "secret",
        re.compile(
            rf"""(?i)authorization(?:{_IS}|{THEN_VALUE}|["'],\s{{0,80}}+)["']?(?:[a-z-]{{3,16}} )?"""
            r"(?P<it>[\w.~+/:-]{16,}+=*+)"
        ),
        ("auth",),
        lambda text: len(noise(text)) > 7,
    ),
    _Rule(
        "secret",
        re.compile(r"""://[^\s/:"\\]*+:(?P<it>[^\s/"\\]{1,256})@"""),
        ("@",),
        is_value,
    ),
    _Rule(
        "secret",
        # The same with a slash in it. It is no port, and it ends before a sure host, a query or another URL.
        re.compile(
            r"""(?<!file)://(?!git@|[A-Z]:/)[^\s/:"\\\[?#]*+:"""
            r"""(?!(?:[0-9]{1,5}|(?i:\w{0,20}port)|%d|\*)[/?#,;)\]'`<>])"""
            r"""(?P<it>(?:(?!://|[?&]\w{1,40}=|'[,)]|</"""
            r"""|@(?:localhost|[\w-]{1,64}+(?:(?:\.[\w-]{1,64}+){1,9}|:[0-9]{1,5}|(?=/@)))(?![^\s/:?"']))"""
            r"""[^\s"\\]){1,256})@(?=[\w\[$%{/])"""
        ),
        ("@",),
        lambda text: "/" in text and is_value(text),
    ),
    _Rule(
        "secret",
        # A URL's signature or code, a bot's URL, and the cookies that hold a login.
        re.compile(
            r"(?i)(?:/bot(?=[0-9]{6,12}:)|(?:[?&](?:x-amz-|x-goog-)?(?:sig(?:nature)?|code)"
            r"|sess(?:ion)?_?(?:id)?(?<!session_id)|[. _]sid)=)"
            r"(?P<it>[\w.+/:~-]{20,}+=*+)"
        ),
        ("sig", "sess", "sid=", "code=", "/bot"),
        lambda text: len(noise(text)) > 2 and not re.fullmatch(r"(?:[0-9a-f]{4,12}-){4}[0-9a-f]{12}", text),
    ),
    _Rule(
        "secret",
        # Commands that take a password with no name.
        re.compile(
            r"""(?:curl [^\n]{0,200}?(?<= )(?:-u|--user) ?["']?[^\s:"'\[]{0,64}:"""
            r"""|(?:mysql|mariadb)[^\n|;]{0,200}? -p|(?:sshpass| login(?: [^\n|;]{0,200}?)?) -p[ =]?"""
            r"""|sqlcmd[^\n|;]{0,200}? -P ?"""
            r"""|redis-cli[^\n|;]{0,200}? -a |(?i:identified by) (?=["']))["']?(?P<it>[^\s"']{4,}+)"""
        ),
        ("curl ", " -p", "redis-cli", "identified by"),
        is_value,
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
    # A taxpayer number of someone who has no SSN.
    _Rule("ssn", re.compile(rf"{_BEFORE}9\d\d-(?:5\d|6[0-5]|7\d|8[0-8]|9[0-24-9])-\d{{4}}{_AFTER}(?!-\d)")),
    # After its label, a number goes even if it could not have been issued, or is mistyped.
    _Rule(
        "ssn",
        re.compile(
            rf"(?i)(?:ssn|social.?security|(?<![a-z])i?tin|tax(?:payer)?[_ -]?id){_LABELLED}"
            r"(?P<it>\d{3}[ .-]?\d\d[ .-]?\d{4})(?!\d)"
        ),
        ("ssn", "social", "tin", "tax"),
        labels_digits=True,
    ),
    _Rule(
        "card",
        re.compile(rf"(?i)(?<!dis)card{_LABELLED}(?P<it>[2-6](?:[ -]?\d){{14,18}}){_AFTER}"),
        ("card",),
        labels_digits=True,
    ),
    _Rule(
        "iban",
        re.compile(rf"(?i:iban{_LABELLED})(?P<it>[A-Z]{{2}}\d\d(?: ?[0-9A-Z]){{11,30}}){_AFTER}"),
        ("iban",),
        labels_digits=True,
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
            rf"""(?i)(?:phone|mobile|\btel|\bfax){_LABELLED}"""
            rf"""(?P<it>\(?\d(?:[ ()./-]{{0,2}}\d){{6,14}}){_AFTER}"""
        ),
        ("phone", "mobile", "tel", "fax"),
        labels_digits=True,
    ),
]
_IBAN = re.compile(
    r"(?<![0-9A-Za-z])(?=([A-Za-z]{2}[0-9]{2}(?:[0-9A-Za-z]{11,30}|(?:[ -][0-9A-Za-z]{4}){2,7}"
    r"(?:[ -][0-9A-Za-z]{1,3})?))(?![0-9A-Za-z]))"
)
_BY_NAME = -1
_CUED = {cue: [_BY_NAME] for cue in NAME_CUES}
_LABELS: dict[str, list[int]] = {}
for _rank, _rule in enumerate(_RULES):
    for _cue in _rule.cues:
        (_LABELS if _rule.labels_digits else _CUED).setdefault(_cue, []).append(_rank)
_NUMERIC = [rank for rank, rule in enumerate(_RULES) if not rule.cues]
# Most text holds nothing, and a search of bytes says so far sooner than a pattern does.
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_WORDS_AS_ZERO = bytes(48 if re.match(rb"[\w.-]", bytes([byte])) else 32 for byte in range(256))
_LONG_WORD = b"0" * SHORTEST


def find_personal(text: str) -> Iterator[Span]:
    """In no order, and they may overlap."""
    lower = text.replace("İ", "i").lower()  # The one letter whose lower case is longer.
    ranks = [rank for cue in _CUED if cue in lower for rank in _CUED[cue]]
    encoded = text.encode(errors="replace")
    shape = encoded.translate(_DIGITS_AS_ZERO, b" ().-")
    if b"0000" in shape:
        for match in _IBAN.finditer(text):
            if length := _iban_length(match[1]):
                yield Span(match.start(), match.start() + length, "iban")
        ranks += [rank for cue in _LABELS if cue in lower for rank in _LABELS[cue]]
        if b"0" * 9 in shape:
            ranks += _NUMERIC
    if _LONG_WORD in encoded.translate(_WORDS_AS_ZERO):
        yield from (Span(*span, "secret") for span in find_tokens(text))
    for rank in sorted(set(ranks)):
        if rank == _BY_NAME:
            yield from (Span(*span, "secret") for span in find_named(text, lower))
            continue
        rule = _RULES[rank]
        for match in rule.pattern.finditer(text):
            group = match.re.groupindex.get("it", 0)
            if rule.holds(match[group]):
                yield Span(match.start(group), match.end(group), rule.type)
