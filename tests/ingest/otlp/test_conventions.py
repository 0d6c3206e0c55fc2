"""Each convention, from what the frameworks really sent, and from records written here."""

import gzip
import json
import random
import re
from contextlib import closing

import pytest
from google.protobuf import json_format
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.client.parties import Log
from tests.frameworks import story
from tests.frameworks.playing import PROGRAMS
from tests.ingest.otlp.test_otlp import JSON, PROTOBUF, TOOL, pairs
from tests.server.api import bearer
from vlog.errors import LimitError
from vlog.ingest.otlp.translating import read_export
from vlog.prepare.schema import make_draft
from vlog.prepare.sending import encode_entry

TRACE = "ab" * 16
OPERATION = "gen_ai.operation.name"


def span(attributes, number=1, parent=None, events=None, **more):
    return {
        "traceId": TRACE,
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "startTimeUnixNano": 2_000_000,
        "endTimeUnixNano": 5_000_000,
        "attributes": pairs(attributes),
        "events": [{"name": name, "attributes": pairs(values)} for name, values in (events or {}).items()],
        **more,
    }


def read(*spans, scope=""):
    """The entries as the log would take them."""
    sent = {"resourceSpans": [{"scopeSpans": [{"scope": {"name": scope}, "spans": spans}]}]}
    entries = read_export("traces", json.dumps(sent).encode(), True).entries
    return [make_draft(json.loads(encode_entry(entry)), "gw", 1).entry for entry in entries]


def captured(name):
    """Each span as JSON, and the name of their scope."""
    [path] = story.CAPTURED.glob(f"{name}.traces.*")
    body = gzip.decompress(path.read_bytes())
    is_json = ".json" in path.suffixes
    sent = (
        json.loads(body) if is_json else json_format.MessageToDict(ExportTraceServiceRequest.FromString(body))
    )
    scopes = [scope for group in sent["resourceSpans"] for scope in group["scopeSpans"]]
    return [one for scope in scopes for one in scope["spans"]], scopes[0]["scope"]["name"]


def test_what_the_frameworks_sent_is_recorded_once(vlog):
    with closing(Log(vlog)) as log:
        log.http.event_hooks[
            "response"
        ].clear()  # Checking these long answers against the API's schema is slow.
        for name in PROGRAMS:
            token = bearer(log.new_token(name, "append"))
            for path in [*story.CAPTURED.glob(f"{name}.*")] * 2:
                _, signal, encoding, _ = path.name.split(".")
                headers = token | (JSON if encoding == "json" else PROTOBUF) | {"Content-Encoding": "gzip"}
                answer = log.anyone.post(f"/v1/{signal}", content=path.read_bytes(), headers=headers)
                assert (answer.status_code, answer.content in (b"", b"{}")) == (200, True)
                assert not re.search(
                    rb"/(tmp|home|root|usr)/|site-packages", gzip.decompress(path.read_bytes())
                )
            story.check(name, log.entries(submitter=name))


@pytest.mark.parametrize("name", [name for name in PROGRAMS if name not in ("litellm", "openai")])
def test_spans_that_come_one_by_one_still_make_runs_with_a_person(name):
    spans, scope = captured(name)
    together, apart = read(*spans, scope=scope), [entry for one in spans for entry in read(one, scope=scope)]
    calls = [
        {entry.id: (entry.tool_name, entry.outcome, entry.run_id) for entry in entries}
        for entries in (together, apart)
    ]
    changed = [call[:2] for key, call in calls[0].items() if calls[1][key] != call]
    assert changed == ([("wipe_disk", "unknown")] if name == "openai_agents_guardrail" else [])
    named = {entry.run_id for entry in apart if entry.obo_sub == "alice@example.com"}
    assert {entry.run_id for entry in apart} == named


@pytest.mark.parametrize(
    ("scope", "attributes", "more", "expected"),
    [
        ("", {**TOOL, "gen_ai.tool.call.result": '{"isError":true}'}, {}, "error"),
        ("", {**TOOL, "gen_ai.tool.call.result": '{"isError":false}'}, {}, "allowed"),
        (
            "",
            {
                **TOOL,
                "gcp.vertex.agent.tool_call_args": "{}",
                "gcp.vertex.agent.tool_response": '{"isError":true}',
            },
            {},
            "error",
        ),
        ("gcp.vertex.agent", {OPERATION: "execute_tool"}, {}, "unknown"),
        ("", {OPERATION: "execute_tool", "gen_ai.tool.name": "(merged tools)"}, {}, None),
        ("pydantic-ai", {**TOOL, "pydantic_ai.tool.deferral.name": "CallDeferred"}, {}, "unknown"),
        ("pydantic-ai", {**TOOL, "pydantic_ai.tool.deferral.name": "ApprovalRequired"}, {}, "queued"),
        ("opentelemetry.instrumentation.langchain", {"traceloop.span.kind": "tool"}, {}, "unknown"),
        ("", {"traceloop.span.kind": "tool", "error.type": "GraphInterrupt"}, {}, "queued"),
        ("", {"traceloop.span.kind": "task", **TOOL}, {}, "allowed"),
        ("", {"openinference.span.kind": "CHAIN", OPERATION: "chat"}, {}, "success"),
        ("", {"openinference.span.kind": "RETRIEVER"}, {}, "allowed"),
        *(
            (
                "",
                {"openinference.span.kind": "TOOL"},
                {
                    "status": {
                        "code": 2,
                        "message": f"{start}: {{'error': 'It was manually rejected by user.'}}",
                    }
                },
                outcome,
            )
            for start, outcome in (("No", "denied_acl"), ("Error running tool", "error"))
        ),
    ],
)
def test_outcomes(scope, attributes, more, expected):
    assert [entry.outcome for entry in read(span(attributes, **more), scope=scope)] == [
        *filter(None, [expected])
    ]


@pytest.mark.parametrize(
    ("attributes", "events"),
    [
        ({"gen_ai.prompt": "ping", "gen_ai.completion": "pong"}, {}),
        ({"gen_ai.prompt.0.content": "ping", "gen_ai.completion.0.content": "pong"}, {}),
        (
            {},
            {
                "gen_ai.content.prompt": {"gen_ai.prompt": "ping"},
                "gen_ai.content.completion": {"gen_ai.completion": "pong"},
            },
        ),
        ({}, {"gen_ai.user.message": {"content": "ping"}, "gen_ai.choice": {"message": "pong"}}),
    ],
)
def test_older_genai_content(attributes, events):
    model = {"gen_ai.request.model": "m", "gen_ai.usage.prompt_tokens": "3"}
    [entry] = read(span(model | attributes, events=events))
    assert (entry.kind, entry.tool_name, json.loads(entry.details)["input_tokens"]) == ("model_call", "m", 3)
    assert "ping" in entry.tool_args and "pong" in entry.tool_result


def test_a_run_that_fails():
    agent = {OPERATION: "invoke_agent", "gen_ai.agent.name": "a"}
    start, end = read(span(agent, events={"exception": {"exception.message": "boom"}}, status={"code": 2}))
    assert (start.kind, start.timestamp_ms, start.outcome, start.run_id) == ("run_start", 2, "success", TRACE)
    assert (end.kind, end.timestamp_ms, end.outcome, end.tool_result) == ("run_end", 5, "error", "boom")


def test_the_nearest_person_counts_and_a_ring_of_parents_ends():
    people = [span({"user.id": "far"}, 1), span({"user.id": "near"}, 2, 1), span({"user.id": ""}, 3, 2)]
    calls = [span(TOOL, 4, 3), span(TOOL | {"user.id": "own"}, 5, 3), span(TOOL, 6, 7), span(TOOL, 7, 6)]
    assert [entry.obo_sub for entry in read(*people, *calls)] == ["near", "own", None, None]
    chain = [span(TOOL, number, number - 1) for number in range(200, 1, -1)]
    assert {entry.obo_sub for entry in read(*chain, people[0])} == {"far"}


def test_what_is_repeated_from_a_parent_is_bounded():
    with pytest.raises(LimitError, match="or parents"):
        read(span({"user.id": "x" * 60_000}), *(span(TOOL, number, 1) for number in range(2, 600)))
    refusals = [
        {"type": "tool_approval_request", "approval_id": f"{n}", "tool_call_id": f"{n}", "approved": False}
        for n in range(600)
    ]
    agent = {OPERATION: "invoke_agent", "gen_ai.output.messages": json.dumps([{"parts": refusals}])}
    assert len(read(span(agent), scope="gen_ai")) == 602
    with pytest.raises(LimitError):
        read(span(agent | {"user.id": "x" * 60_000}), scope="gen_ai")


def test_a_record_that_release_1_took_keeps_its_id():
    others = [span({}), span({OPERATION: "invoke_agent"})]
    entries = read(*others, span(TOOL), *others, span({OPERATION: "chat"}))
    key = f"otlp:{TRACE}:0000000000000001:2000000"
    assert [entry.id for entry in entries if entry.kind.endswith("_call")] == [key, f"{key}#2"]
    assert len({entry.id for entry in entries}) == 6


def test_a_gateways_retry_across_the_upgrade_is_the_entry_that_release_1_made():
    attributes = {**TOOL, "error.type": "e", "service.name": "s", "jsonrpc.request.id": "7"}
    [entry] = read(span(attributes, parent=9, kind=2))
    stored = {"id": f"otlp:{TRACE}:0000000000000001:2000000", "trace_id": TRACE, "timestamp_ms": 2}
    stored |= {"tool_name": "read", "outcome": "error", "agent_name": "s", "duration_us": 3000}
    stored["details"] = {"error_type": "e", "service": "s", "call_id": "7", "side": "server"}
    assert entry == make_draft(stored, "gw", 1).entry


def _altered(value, dice):
    """With one piece of it, at any depth, replaced."""
    if isinstance(value, list | dict) and value and dice.randrange(6):
        key = dice.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = _altered(value[key], dice)
        return value
    return dice.choice([None, 1, "x", True, [], {}, [[1, 2]], [{}], {"type": []}])


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.parametrize("seed", range(3))
def test_content_of_any_shape_costs_no_call(name, seed):
    (spans, scope), dice = captured(name), random.Random(seed)
    before = {entry.id for entry in read(*spans, scope=scope) if entry.outcome != "denied_acl"}
    for value in (pair["value"] for one in spans for pair in one.get("attributes", ())):
        if value.get("stringValue", "").startswith(('{"', '[{"')):
            value["stringValue"] = json.dumps(_altered(json.loads(value["stringValue"]), dice))
    assert before <= {entry.id for entry in read(*spans, scope=scope)}
