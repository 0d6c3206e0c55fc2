"""Requests that servers read in different ways.

Of two members with one name, some parsers take the first and some the last, and Go's ignores case. What is
recorded covers every reading.
"""

import itertools
import json
import re
from contextlib import suppress
from typing import Any

from vlog.entry.limits import MAX_DEPTH
from vlog.ingest.proxy.messages import RECORDED, Message, parse_text, text_of
from vlog.text.reading import decode_anyhow

AMBIGUOUS = "vlog/ambiguous"
_TOKEN = re.compile(r'(?s)("(?:[^"\\]++|\\.)*+"?)(\s*+:)?|[{}]')


def _with_unique_names(text: str) -> str:
    """A name that its object already has gets `#2`, `#3` and so on, so that no value is lost."""
    objects: list[set[str]] = []
    pieces, start, depth, numbers = [], 0, 0, itertools.count(2)
    for token in _TOKEN.finditer(text):
        if not token[1]:
            depth = depth + 1 if token[0] == "{" else max(depth - 1, 0)
            del objects[depth:]
            if len(objects) < depth <= MAX_DEPTH:
                objects.append(set())
        elif token[2] and 0 < depth <= MAX_DEPTH:
            name = token[1][1:-1]
            if "\\" in name:
                with suppress(ValueError):
                    name = json.loads(token[1], strict=False)
            suffix = ""
            while name + suffix in objects[-1]:
                suffix = f"#{next(numbers)}"
            objects[-1].add(name + suffix)
            if suffix:
                pieces += [text[start : (start := token.end(1) - 1)], suffix]
    return "".join([*pieces, text[start:]])


def _readings(value: object, name: str) -> list[Any]:
    members = value.items() if isinstance(value, dict) else ()
    return [item for key, item in members if key.partition("#")[0].casefold() == name]


def _covering(message: Message) -> Message:
    methods, ids, params = (_readings(message, name) for name in ("method", "id", "params"))
    found = {
        name: [value for each in params for value in _readings(each, name)]
        for name in ("name", "uri", "arguments")
    }
    recorded = next((method for method in RECORDED if method in methods), None)
    covering = {name: values[-1] for name, values in (("method", methods), ("id", ids)) if values}
    if not recorded:
        return {**message, **covering}
    merged = dict(params[-1]) if params and isinstance(params[-1], dict) else {}
    ambiguous = any(method != recorded for method in methods)
    for name, values in found.items():
        if len(values) > 1 and any(text_of(value) != text_of(values[0]) for value in values):
            ambiguous = True
            merged[name] = " or ".join(str(text_of(value)) for value in values) if name == "name" else values
        elif values:
            merged[name] = values[0]
    return {**covering, "method": recorded, "params": merged, AMBIGUOUS: ambiguous}


def parse_requests(data: bytes) -> list[Message]:
    """What a client sent. A message that any server could take for a call stands as one."""
    return list(map(_covering, parse_text(_with_unique_names(decode_anyhow(data)), len(data))))
