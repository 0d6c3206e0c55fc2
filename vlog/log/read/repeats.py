"""The stored entries that repeat a call, for the views that count in SQL."""

from vlog.api.query import Query
from vlog.api.views import Session
from vlog.log.read.calls import CODING_AGENTS, Calls, Telling
from vlog.store.agents import calls_by
from vlog.store.snapshot import Snapshot


def find_repeats(snapshot: Snapshot, query: Query, first: int, last: int) -> list[Telling]:
    calls = Calls()
    for entry in calls_by(snapshot, CODING_AGENTS, query, first, last):
        calls.add(entry)
    return list(calls.repeats())


def without_repeats(snapshot: Snapshot, query: Query, session: Session) -> Session:
    """The session of these matches, with each call counted once."""
    if session.agent_name not in CODING_AGENTS:
        return session
    own = query._replace(session=session.session_id)
    repeats = find_repeats(snapshot, own, session.first_seq, session.last_seq)
    return session._replace(entries=session.entries - len(repeats))
