"""The lines that a long-running command logs. They are kept and shipped, so they hold no content or token."""

import json
import logging
import re
import sys
import threading
import traceback
import warnings
from collections.abc import Iterator

from vlog.text.times import format_time
from vlog.text.visible import safe

_LEADING_WORDS = re.compile(r"(?:[\w .-]|\(\))*")
logger = logging.getLogger(__name__)


def _message(record: logging.LogRecord) -> str:
    if record.name.partition(".")[0] == "vlog":
        return record.getMessage()
    # A library may quote any value: asyncio does so with a callback's arguments and a task's exception.
    words = _LEADING_WORDS.match(str(record.msg))
    return f"{record.name}: {words[0].strip() if words else ''}"


def _traceback(record: logging.LogRecord) -> Iterator[str]:
    """Where each exception arose, and its kind. Its text is left out: it may quote the value at fault."""
    error = record.exc_info[1] if record.exc_info else None
    chain: list[BaseException] = []
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    for error in reversed(chain):
        yield "Traceback (most recent call last):"
        for frame in traceback.extract_tb(error.__traceback__):
            yield f'  File "{frame.filename}", line {frame.lineno}, in {frame.name}'
        number = error.errno if isinstance(error, OSError) else None
        yield type(error).__qualname__ + (f" (errno {number})" if isinstance(number, int) else "")


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        name = f" [{record.log}]" if hasattr(record, "log") else ""
        line = f"{format_time(int(record.created * 1000))} {record.levelname}{name} {_message(record)}"
        return "\n".join(map(safe, [line, *_traceback(record)]))


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": format_time(int(record.created * 1000)),
            "level": record.levelname.lower(),
            "message": _message(record),
            "log": getattr(record, "log", None),
            "traceback": "\n".join(_traceback(record)) or None,
        }
        return json.dumps({key: value for key, value in line.items() if value is not None})


def _uncaught(error: BaseException | None) -> None:
    logger.error("A fault in vlog", exc_info=error)


def start(as_json: bool) -> None:
    """Also takes over what Python would print by itself."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if as_json else _Plain())
    logging.basicConfig(handlers=[handler])
    logging.getLogger("vlog").setLevel(logging.INFO)
    logging.raiseExceptions = False  # Or a line that cannot be formatted is printed with its arguments.
    warnings.showwarning = lambda _, kind, file, line, *__: logger.warning(
        "%s at %s, line %d", kind.__name__, file, line
    )
    sys.excepthook = lambda _, error, __: _uncaught(error)
    threading.excepthook = lambda failure: _uncaught(failure.exc_value)
    sys.unraisablehook = lambda failure: _uncaught(failure.exc_value)
