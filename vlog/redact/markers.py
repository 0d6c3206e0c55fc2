"""Whether a stored text is a sent one, redacted by other rules than today's. Importing it compiles no rule."""

import re

_MARKER = re.compile(r"\[REDACTED:(\w+)\]")
_DIGITS = re.compile(r"[0-9 ().+/-]{7,45}")
_COULD_BE = {
    "secret": re.compile(r'[^\s"]++|-----BEGIN [^"]++'),
    "email": re.compile(r'[^\s"]{3,320}'),
    "iban": re.compile(r"[0-9A-Za-z -]{15,45}"),
    **dict.fromkeys(("ssn", "card", "phone"), _DIGITS),
}


def could_give(sent: str, stored: str) -> bool:
    """Whether they are the same but for markers, each in place of one value of its type. In doubt, no."""
    first, *rest = _MARKER.split(stored)
    if not sent.startswith(first):
        return False
    position = len(first)
    for number in range(0, len(rest), 2):
        kind, piece = rest[number : number + 2]
        is_last = number + 2 == len(rest)
        end = len(sent) - len(piece) if is_last else sent.find(piece, position + 1)
        if end <= position or not sent.startswith(piece, end):
            return False
        shape = _COULD_BE.get(kind)
        if sent[position:end] != f"[REDACTED:{kind}]" and not (
            shape and shape.fullmatch(sent, position, end)
        ):
            return False
        position = end + len(piece)
    return position == len(sent)
