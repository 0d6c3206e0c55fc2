"""One pure translator for each convention: `read(Record) -> Reading`."""

from collections.abc import Callable

from vlog.ingest.otlp.conventions import (
    adk,
    claude_code,
    codex,
    genai,
    litellm,
    openinference,
    openllmetry,
    pydantic_ai,
    vercel,
)
from vlog.ingest.otlp.entries import Reading
from vlog.ingest.otlp.records import Record

CONVENTIONS: tuple[Callable[[Record], Reading], ...] = (
    claude_code.read,
    codex.read,
    adk.read,
    litellm.read,
    pydantic_ai.read,
    vercel.read,
    openinference.read,
    openllmetry.read,
    genai.read,
)
"""The first to take a record wins, so one that builds on another comes before it."""
