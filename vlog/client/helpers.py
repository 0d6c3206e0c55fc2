"""A method for each kind of entry. They return what `record` does, so the async client's are awaited."""

import uuid
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from typing import Any, Generic, Literal, TypeVar, Unpack

from vlog.client.types import Fields

Result = TypeVar("Result")


def _entry(kind: str, fields: Mapping[str, Any], **details: Any) -> dict[str, Any]:
    given = {name: value for name, value in details.items() if value is not None}
    return {**fields, "kind": kind, "details": {**given, **(fields.get("details") or {})} or None}


class Helpers(Generic[Result]):
    def __init__(self, record: Callable[[Mapping[str, Any]], Result]) -> None:
        self._record = record

    def tool_call(
        self,
        name: str,
        /,
        *,
        iteration: int | None = None,
        acl_decision: str | None = None,
        **fields: Unpack[Fields],
    ) -> Result:
        call = {"tool_name": name, "outcome": "allowed", **fields}
        return self._record(_entry("tool_call", call, iteration=iteration, acl_decision=acl_decision))

    def model_call(
        self,
        model_name: str,
        *,
        iteration: int | None = None,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        response_type: str | None = None,
        reasoning_text: str | None = None,
        **fields: Unpack[Fields],
    ) -> Result:
        tokens = {"input_tokens": input_tokens, "output_tokens": output_tokens}
        answer = {"response_type": response_type, "reasoning_text": reasoning_text}
        return self._record(
            _entry("model_call", fields, iteration=iteration, model_name=model_name, **tokens, **answer)
        )

    def flow_task(
        self,
        flow_id: str,
        task_id: str,
        status: str,
        *,
        specialist: str | None = None,
        model: str | None = None,
        output: Any = None,
        iterations: int | None = None,
        tokens: int | None = None,
        started_at_ms: int | None = None,
        completed_at_ms: int | None = None,
        **fields: Unpack[Fields],
    ) -> Result:
        task = {"flow_id": flow_id, "task_id": task_id, "status": status, "specialist": specialist}
        work = {"model": model, "output": output, "iterations": iterations, "tokens": tokens}
        times = {"started_at_ms": started_at_ms, "completed_at_ms": completed_at_ms}
        return self._record(_entry("flow_task", fields, **task, **work, **times))

    def interaction(
        self,
        type: str,
        *,
        request: Any = None,
        response: Any = None,
        source: str | None = None,
        target: str | None = None,
        method: str | None = None,
        trust_check: Any = None,
        **fields: Unpack[Fields],
    ) -> Result:
        exchange = {"type": type, "request": request, "response": response}
        parties = {"source": source, "target": target, "method": method, "trust_check": trust_check}
        return self._record(_entry("interaction", fields, **exchange, **parties))

    def state_change(
        self,
        action: Literal["create", "update", "delete"],
        resource: str,
        *,
        actor: str | None = None,
        actor_type: Literal["human", "agent"] | None = None,
        before: Any = None,
        after: Any = None,
        **fields: Unpack[Fields],
    ) -> Result:
        who = {"actor": actor, "actor_type": actor_type}
        return self._record(
            _entry(
                "state_change", fields, action=action, resource=resource, **who, before=before, after=after
            )
        )


class Run(Helpers[Result]):
    """Records `run_start` and `run_end` around a `with` block, or `async with` from the async client.

    Its own methods record within the run. Set `final_report` and `exit_reason` before the block ends.
    """

    def __init__(self, record: Callable[[Mapping[str, Any]], Result], start: Mapping[str, Any]) -> None:
        self.run_id: str = start.get("run_id") or str(uuid.uuid4())
        self.final_report: str | None = None
        self.exit_reason: str | None = None
        self._start = start
        inherited = ("agent_name", "agent_permissions", "session_id", "trace_id", "obo_sub", "act_chain")
        context = {name: start[name] for name in inherited if name in start}
        super().__init__(lambda entry: record({**context, **entry, "run_id": self.run_id}))

    def _end(self, error: type[BaseException] | None) -> Result:
        reason = self.exit_reason or (error.__name__ if error else "completed")
        outcome = {"outcome": "error"} if error else {}
        return self._record(_entry("run_end", outcome, final_report=self.final_report, exit_reason=reason))

    def __enter__(self: "Run[None]") -> "Run[None]":
        started: object = self._record(self._start)
        if isinstance(started, Coroutine):
            started.close()
            raise TypeError("a run of the async client needs `async with`")
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self._end(error)

    async def __aenter__(self: "Run[Awaitable[None]]") -> "Run[Awaitable[None]]":
        await self._record(self._start)
        return self

    async def __aexit__(self: "Run[Awaitable[None]]", error: type[BaseException] | None, *_: object) -> None:
        await self._end(error)


class RunHelpers(Helpers[Result]):
    def run(
        self,
        prompt: str | None = None,
        *,
        persona: str | None = None,
        model: str | None = None,
        teammates: Sequence[str] | None = None,
        **fields: Unpack[Fields],
    ) -> Run[Result]:
        team = None if teammates is None else list(teammates)
        return Run(
            self._record,
            _entry("run_start", fields, prompt=prompt, persona=persona, model=model, teammates=team),
        )
