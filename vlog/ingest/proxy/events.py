"""Picking the messages out of an HTTP answer as it streams past."""

import re

from vlog.ingest.proxy.messages import MAX_MESSAGE_BYTES, Message, parse_messages

_LINE_END = re.compile(rb"\r\n|\r|\n")


class EventStream:
    """Server-sent events."""

    def __init__(self) -> None:
        self.resumable = False
        self._line = bytearray()
        self._data = bytearray()
        self._after_cr = False

    def feed(self, chunk: bytes) -> list[Message]:
        *ends, rest = _LINE_END.split(chunk.removeprefix(b"\n") if self._after_cr else chunk)
        self._after_cr = chunk.endswith(b"\r")
        messages = []
        for end in ends:
            name, _, value = (self._line + end).removeprefix(b"\xef\xbb\xbf").partition(b":")
            self._line.clear()
            self.resumable |= name == b"id"
            if name == b"data" and len(self._data) < MAX_MESSAGE_BYTES:
                self._data += value + b"\n"
            elif not (name or _):
                messages += parse_messages(bytes(self._data))
                self._data.clear()
        if len(self._line) < MAX_MESSAGE_BYTES:
            self._line += rest
        return messages


class WholeBody:
    """One JSON document. An empty chunk is its end."""

    resumable = False

    def __init__(self, length: int | None) -> None:
        self.data = bytearray()
        self._length = length

    def feed(self, chunk: bytes) -> list[Message]:
        if len(self.data) < MAX_MESSAGE_BYTES:
            self.data += chunk
        complete = len(self.data) == self._length if chunk else self._length is None
        return parse_messages(bytes(self.data)) if complete else []
