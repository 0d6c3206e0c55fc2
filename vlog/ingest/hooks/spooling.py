"""Taking an event's steps in a spool, so that each call is recorded once, and one that never ends is too."""

import json
from collections.abc import Callable
from contextlib import AbstractContextManager

from vlog.client.addresses import short_digest
from vlog.client.losses import Losses
from vlog.client.spool import Spool, SpooledCall
from vlog.errors import SpoolFullError, UnavailableError
from vlog.ingest.hooks.reading import HookEvent
from vlog.ingest.hooks.steps import Fields, Finish, FinishIfOpen, Notice, Open, Step
from vlog.ingest.hooks.transcript import transcript_of, written_end
from vlog.prepare.sending import fit_id
from vlog.system.ancestry import calling_process
from vlog.system.clock import now_ms

_PATIENCE_MS = 3_600_000
_CALL = ("tool_name", "tool_args")
_END = ("outcome", "tool_result", "tool_result_size", "tool_result_sha256")
_HEARSAY = "of "
"""Starts the mark of a call for which FinishIfOpen has come."""


def _digest(line: bytes, *names: str) -> str:
    """Of what is spooled, so never of text that was redacted. A long text may have been shortened."""
    entry = json.loads(line)
    return short_digest([entry.get(f"{name}_sha256") or entry.get(name) for name in names])


def _line(entry: Fields) -> bytes:
    return json.dumps(entry, separators=(",", ":")).encode()


def _with_end(entry: Fields, end: bytes) -> Fields:
    kept = {name: value for name, value in entry.items() if name not in _END}
    return kept | {name: value for name, value in json.loads(end).items() if name in _END}


def _open(call: SpooledCall, line: bytes) -> None:
    if call.line and _digest(call.line, *_CALL) != _digest(line, *_CALL):  # Another call with the same id.
        call.queue(call.line)
    call.hold(line, now_ms() + _PATIENCE_MS, calling_process())


def _finish(call: SpooledCall, line: bytes) -> None:
    """A hook that is installed twice says the same twice."""
    mark = _digest(line, *_CALL, *_END)
    if call.line or call.mark != mark:
        call.queue(line, mark)


def _finish_if_open(call: SpooledCall, line: bytes, step: FinishIfOpen) -> None:
    mark = _HEARSAY + _digest(line, *_CALL, *_END)
    if call.line:
        entry = _with_end(json.loads(call.line), line)
        if not step.or_unseen and entry["tool_name"] != step.entry["tool_name"]:
            return
        if entry["outcome"] == "unknown" and transcript_of(entry):  # It is about to say more.
            call.hold(_line(entry), now_ms() + _PATIENCE_MS, calling_process())
        else:
            call.queue(_line(entry), mark)
    elif call.mark and not call.mark.startswith(_HEARSAY):
        call.set_mark(mark)
    elif step.or_unseen and call.mark != mark:
        call.queue(line, mark)


def settle_by_transcripts(spool: Spool, owner: str | None = None) -> None:
    """End the open calls, of this session or of all, that no event will end."""
    for key, session, line in spool.calls_of_sessions(owner):
        entry = json.loads(line)
        if not (end := written_end(entry)):
            continue
        # A call that worked or failed has an event of its own, which says more and may be on its way.
        if end["outcome"] in ("denied_acl", "cancelled") or entry["outcome"] == "unknown":
            entry = _with_end(entry, spool.encode(end))
            entry["details"]["hook"]["outcome_from"] = "transcript"
            with spool.call(key, session) as call:
                if call.line == line:
                    call.queue(_line(entry), "transcript")


def _key(owner: str, step: Open | Finish | FinishIfOpen) -> str:
    return fit_id(f"{owner} {step.call}")


def _take(spool: Spool, owner: str, step: Step) -> None:
    line = spool.encode(step.entry)
    if isinstance(step, Notice):
        if step.ends_session:
            settle_by_transcripts(spool, owner)
            spool.abandon(owner)
        spool.put(line)
        return
    with spool.call(_key(owner, step), owner) as call:
        if isinstance(step, FinishIfOpen):
            _finish_if_open(call, line, step)
        else:
            (_open if isinstance(step, Open) else _finish)(call, line)


def _count(losses: Losses, owner: str, step: Step, lost: bool) -> None:
    if isinstance(step, Open):
        if lost:
            losses.began(_key(owner, step), owner, now_ms() + _PATIENCE_MS)
        return
    if lost and isinstance(step, FinishIfOpen) and step.entry["outcome"] == "unknown":
        return  # Most likely it ran, and its own end was counted.
    if lost:
        losses.add()
    if not isinstance(step, Notice):
        losses.settled(_key(owner, step))


def spool_hook_event(
    open_spool: Callable[[], AbstractContextManager[Spool]], losses: Losses, event: HookEvent
) -> str | None:
    """Returns what keeps the spool from being shipped. What the spool does not take is counted."""
    owner, steps, full = fit_id(f"session {event.session}"), event.steps[::-1], None
    if any(isinstance(step, Notice) and step.ends_session for step in steps):
        losses.count_abandoned(owner)
    try:
        with open_spool() as spool:
            problem = spool.problem()
            while steps:
                try:
                    _take(spool, owner, steps[-1])
                    _count(losses, owner, steps.pop(), lost=False)
                except SpoolFullError as error:  # An open call still has its room.
                    full = error
                    _count(losses, owner, steps.pop(), lost=True)
    except (UnavailableError, OSError):
        for step in steps:
            _count(losses, owner, step, lost=True)
        raise
    if full:
        raise SpoolFullError(f"{full}. The last try at shipping failed: {problem}") if problem else full
    return problem
