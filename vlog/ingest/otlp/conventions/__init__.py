"""One pure translator for each convention: `read(Record) -> Reading`."""

from collections.abc import Callable

from vlog.ingest.otlp.conventions import claude_code, codex, genai
from vlog.ingest.otlp.entries import Reading
from vlog.ingest.otlp.records import Record

CONVENTIONS: tuple[Callable[[Record], Reading], ...] = (claude_code.read, codex.read, genai.read)
"""The first to take a record wins, so one that builds on another comes before it."""
