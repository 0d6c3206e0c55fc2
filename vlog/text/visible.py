"""Showing text that others wrote."""


def safe(text: object) -> str:
    """Text with control, bidi and other invisible characters spelled as escapes."""
    text = str(text)
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)
