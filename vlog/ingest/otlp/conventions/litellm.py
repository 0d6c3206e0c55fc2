"""LiteLLM, which sees model calls alone. It keeps the tools that a model asked for out of the messages."""

from vlog.ingest.otlp.conventions import genai
from vlog.ingest.otlp.entries import Reading
from vlog.ingest.otlp.messages import numbered, objects, parsed
from vlog.ingest.otlp.records import Record


def read(record: Record) -> Reading:
    if record.name == "raw_gen_ai_request":  # Its parent's call again, in the provider's words.
        return []
    if "litellm.call_id" not in record or "gen_ai.request.model" not in record or genai.is_tool_call(record):
        return None
    asked = [
        {
            "type": "tool_call",
            "name": call["function_call.name"],
            "arguments": call.get("function_call.arguments"),
        }
        for call in numbered(record, "gen_ai.completion") or ()
        if "function_call.name" in call
    ]
    answers = objects(parsed(record.get("gen_ai.output.messages"))) if asked else []
    if answers:
        answers[0]["parts"] = objects(answers[0].get("parts")) + asked
    return [genai.model_call(record, result=answers or asked)]
