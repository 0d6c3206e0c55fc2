"""The typed `details` of each kind of entry, and the `tool_name` and `outcome` that it has by default."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from vlog.entry.fields import MAX_INTEGER

Integer = Annotated[int, Field(ge=0, le=MAX_INTEGER)]


class Details(BaseModel):
    """Every member is optional, and others are kept. Defaults come from no member that may name a person."""

    model_config = ConfigDict(strict=True, extra="ignore", protected_namespaces=())

    def defaults(self) -> tuple[str, str] | None:
        return None


class _ToolCall(Details):
    iteration: Integer | None = None
    acl_decision: str | None = None


class _RunStart(Details):
    prompt: str | None = None
    persona: str | None = None
    model: str | None = None
    teammates: list[str] | None = None

    def defaults(self) -> tuple[str, str]:
        return "run_start", "success"


class _RunEnd(Details):
    final_report: str | None = None
    exit_reason: str | None = None

    def defaults(self) -> tuple[str, str]:
        return "run_end", "success"


class _ModelCall(Details):
    iteration: Integer | None = None
    model_name: str | None = None
    input_tokens: Integer | None = None
    output_tokens: Integer | None = None
    response_type: str | None = None
    reasoning_text: str | None = None

    def defaults(self) -> tuple[str, str]:
        return self.model_name or "model_call", "success"


class _FlowTask(Details):
    flow_id: str | None = None
    task_id: str | None = None
    specialist: str | None = None
    model: str | None = None
    status: str | None = None
    output: Any = None
    iterations: Integer | None = None
    tokens: Integer | None = None
    started_at_ms: Integer | None = None
    completed_at_ms: Integer | None = None

    def defaults(self) -> tuple[str, str]:
        return "flow_task", self.status or "success"


class _Interaction(Details):
    type: str | None = None
    request: Any = None
    response: Any = None
    source: str | None = None
    target: str | None = None
    method: str | None = None
    trust_check: Any = None

    def defaults(self) -> tuple[str, str]:
        return self.type or "interaction", "success"


class _StateChange(Details):
    actor: str | None = None
    actor_type: Literal["human", "agent"] | None = None
    action: Literal["create", "update", "delete"] | None = None
    resource: str | None = None
    before: Any = None
    after: Any = None

    def defaults(self) -> tuple[str, str]:
        return self.action or "state_change", "success"


DETAILS: dict[str, type[Details]] = {
    "tool_call": _ToolCall,
    "model_call": _ModelCall,
    "run_start": _RunStart,
    "run_end": _RunEnd,
    "flow_task": _FlowTask,
    "interaction": _Interaction,
    "state_change": _StateChange,
}
