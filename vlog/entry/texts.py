"""Kept texts: the whole of args or a result that its field holds only cut. The leaf has its size and digest."""

import re
from collections.abc import Mapping
from hashlib import sha256
from typing import Any

from vlog.entry.fields import Entry
from vlog.errors import EvidenceError, InputError

TEXT_FIELDS = ("tool_args", "tool_result")
TEXTS_START = b"vlog-text/"
_HEADER = re.compile(rb"vlog-text/1 (tool_args|tool_result) ([1-9][0-9]{0,8})\n")


def payload(entry: Entry, name: str) -> tuple[str, int | None, str | None]:
    """One of those fields, with its size and digest."""
    return getattr(entry, name), getattr(entry, f"{name}_size"), getattr(entry, f"{name}_sha256")


def check_text(entry: Entry, name: str, data: bytes) -> str:
    if (len(data), sha256(data).hexdigest()) != payload(entry, name)[1:]:
        raise EvidenceError(f"the kept {name} of seq {entry.seq} is not the text that its leaf commits to")
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise InputError(f"the kept {name} of seq {entry.seq} is not UTF-8") from None


def encode_texts(texts: Mapping[str, str]) -> bytes:
    """As they follow the disclosure in a proof."""
    encoded = ((name.encode(), texts[name].encode()) for name in TEXT_FIELDS if name in texts)
    return b"".join(b"vlog-text/1 %b %d\n%b\n" % (name, len(data), data) for name, data in encoded)


def open_texts(entry: Entry, data: bytes) -> dict[str, str]:
    """Parse those, and check each against the entry."""
    texts, at = {}, 0
    for name in TEXT_FIELDS:
        if (header := _HEADER.match(data, at)) and header[1].decode() == name:
            if data[(end := header.end() + int(header[2])) : end + 1] != b"\n":
                break
            texts[name], at = check_text(entry, name, data[header.end() : end]), end + 1
    if re.match(rb"vlog-text/(?!1 )[0-9]+ ", data[at : at + 24]):
        raise InputError("the proof has a kept text in a format newer than vlog-text/1. Upgrade vlog")
    if at < len(data):
        raise InputError("the proof's kept texts are malformed")
    return texts


def with_texts(entry: Entry, texts: Mapping[str, str]) -> Entry:
    """For showing: as if those fields had never been cut."""
    blank: dict[str, Any] = {f"{name}_{what}": None for name in texts for what in ("size", "sha256")}
    blank.update(texts)
    return entry._replace(**blank)
