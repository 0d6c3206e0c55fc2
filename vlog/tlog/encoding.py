"""Strict decoding of signed text: each value has exactly one accepted spelling."""

import binascii
import re

from vlog.errors import InputError

HASH_SIZE = 32
_DECIMAL = re.compile(r"0|[1-9][0-9]{0,18}")


def encode_base64(data: bytes) -> str:
    return binascii.b2a_base64(data, newline=False).decode()


def decode_base64(text: str, what: str) -> bytes:
    try:
        data = binascii.a2b_base64(text, strict_mode=True)
        if encode_base64(data) == text:
            return data
    except ValueError:
        pass
    raise InputError(f"{what} is not canonical base64")


def decode_hash(text: str, what: str) -> bytes:
    data = decode_base64(text, what)
    if len(data) != HASH_SIZE:
        raise InputError(f"{what} has {len(data)} bytes, not {HASH_SIZE}")
    return data


def decode_decimal(text: str, what: str) -> int:
    if not _DECIMAL.fullmatch(text) or int(text) >= 1 << 63:
        raise InputError(f"{what} is not a plain decimal number below 2^63")
    return int(text)


def decode_signed_text(data: bytes, what: str) -> str:
    """Decode lines of UTF-8, naming the damage that editors and shells do to such files."""
    if not data:
        raise InputError(f"{what} is empty")
    if data.startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")):
        raise InputError(f"{what} starts with a byte-order mark; signed bytes must stay as they were issued")
    if b"\r" in data:
        raise InputError(f"{what} has CR or CRLF line ends; signed bytes must keep their LF line ends")
    if not data.endswith(b"\n"):
        raise InputError(f"{what} lacks its final line end (LF): it was trimmed or cut short")
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise InputError(f"{what} is not UTF-8 (byte {error.start})") from None
