"""What the telemetry of Claude Code and of Codex have in common. Their hooks name a call in the same way."""

from typing import NamedTuple

from vlog.entry.fields import MAX_INTEGER
from vlog.ingest.otlp.entries import Fields
from vlog.ingest.otlp.records import Record


class CodingAgent(NamedTuple):
    name: str
    session_attribute: str
    call_attribute: str

    def entry(self, record: Record, fields: Fields, **details: object) -> Fields:
        """An event is sent when its call has ended, but an entry has the time of the start."""
        entry: Fields = {
            "agent_name": self.name,
            "session_id": record.text(self.session_attribute),
            "obo_sub": record.text("enduser.id", "user.email"),  # Claude Code's `user.id` is an installation.
            "details": {
                "via": "trace" if record.is_span else "event",
                "host": record.text("host.name"),
                **details,
            },
        }
        if not record.is_span and (taken_ms := record.count("duration_ms")):
            entry["duration_us"] = min(MAX_INTEGER, taken_ms * 1000)
            entry["timestamp_ms"] = record.timestamp_ms and max(1, record.timestamp_ms - taken_ms)
        return entry | fields

    def tool_call(
        self, record: Record, outcome: str, args: object, result: object, **details: object
    ) -> Fields:
        """With `part` among the details, it holds what was sent apart from the rest of its call."""
        name = record.text("tool_name") or "(unnamed)"
        call = {"tool_name": name, "outcome": outcome, "tool_args": args, "tool_result": result}
        return self.entry(record, call, call_id=record.text(self.call_attribute), **details)

    def model_call(self, record: Record, failure: str | None, **tokens: int | None) -> Fields:
        model, outcome = (
            record.text("gen_ai.response.model", "model"),
            "success" if failure is None else "error",
        )
        call = {"kind": "model_call", "outcome": outcome, "tool_result": failure}
        return self.entry(record, call, model_name=model, **tokens)

    def prompts(self, record: Record, attribute: str) -> list[Fields]:
        """The prompt, unless the agent has kept its text back."""
        if (text := record.text(attribute)) in (None, "", "<REDACTED>", "[REDACTED]"):
            return []
        fields = {"kind": "interaction", "duration_us": 0}
        return [self.entry(record, fields, type="user_prompt", request={"prompt": text})]


def succeeded(record: Record) -> bool | None:
    """It is sent as text or as a boolean. None if it is not told."""
    return {"true": True, "false": False}.get((record.text("success") or "").lower())
