"""The limits on what is sent, and the clipping that keeps content from blocking a record."""

from hashlib import sha256

MAX_BODY_BYTES = 32 << 20
MAX_BATCH = 10_000
MAX_DETAILS_BYTES = 1 << 20
MAX_DEPTH = 128
MAX_VALUES = 3_000_000
MAX_ID_BYTES = 256
MAX_TEXT_BYTES = 4096
MAX_KEPT_BYTES = 4 << 20


def clip(text: str, limit: int = MAX_TEXT_BYTES) -> str:
    """The longest run of whole code points, from the start, that fits in `limit` bytes of UTF-8."""
    if len(text) * 4 <= limit:
        return text
    return text[:limit].encode()[:limit].decode(errors="ignore")


def clip_payload(
    text: str, size: int | None, digest: str | None, limit: int = MAX_TEXT_BYTES
) -> tuple[str, int | None, str | None]:
    """Clip args or a result, noting the whole text's size and digest unless an earlier clip did."""
    clipped = clip(text, limit)
    if len(clipped) < len(text) and size is None:
        whole = text.encode()
        return clipped, len(whole), sha256(whole).hexdigest()
    return clipped, size, digest


def too_deep(value: object) -> bool:
    """Whether a JSON value nests more than MAX_DEPTH arrays and objects."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        containers = [
            item.values() if type(item) is dict else item for item in level if type(item) in (dict, list)
        ]
        if not containers:
            return False
        level = [child for container in containers for child in container]  # type: ignore[attr-defined]
    return True
