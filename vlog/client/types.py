"""What a gateway passes to the client, and what it gets back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypedDict


class Fields(TypedDict, total=False):
    """An entry's fields, as specs/format.md defines them."""

    tool_name: str
    outcome: str
    kind: str
    id: str
    timestamp_ms: int
    agent_name: str
    agent_permissions: str
    session_id: str
    run_id: str | None
    trace_id: str | None
    duration_us: int
    ifc_label: str
    obo_sub: str | None
    act_chain: Any
    tool_args: Any
    tool_result: Any
    details: Mapping[str, Any] | None


@dataclass(frozen=True, kw_only=True)
class Receipt:
    """The log's signed word that it holds an entry, checked against the pinned key."""

    seq: int
    hash: str | None
    duplicate: bool
    proof: bytes
    """A `.tlog-proof`, for `vlog verify` or `verify_proof`."""
