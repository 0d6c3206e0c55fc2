"""Holds, which protect entries from erasure and expiry."""

from collections.abc import Callable
from functools import lru_cache

from vlog.api.removals import Hold, Selector
from vlog.entry.fields import MAX_INTEGER, Entry, parse_details
from vlog.entry.ranges import Ranges
from vlog.errors import NotFoundError, UnavailableError
from vlog.keys.secrets import pseudonym
from vlog.log.checked.events import HOLD_ADD, HOLD_RELEASE, Config
from vlog.log.state.state import LogState
from vlog.log.write.ordering import Administer


class Holds:
    def __init__(self, state: LogState, administer: Administer) -> None:
        self._state, self._administer = state, administer

    def pseudonym_key(self, config: Config) -> bytes:
        """The key for pseudonyms. `config` must be current: its mask goes with the newest key."""
        ring = self._state.history.ring.secrets() or self._state.history.sealed_ring.secrets()
        key = ring.get(next(reversed(config.keys), None) or str(self._state.key()))
        if key is None:
            raise UnavailableError(
                "holds on sessions and people cannot be read without the log's signing key"
            )
        return key.pseudonym_key(config.pseudonym_mask)

    def held(self, config: Config) -> Callable[[Entry], bool]:
        ranges = Ranges(hold.seqs for hold in config.holds.values() if hold.seqs)
        pseudonyms = {hold.pseudonym for hold in config.holds.values() if hold.pseudonym}
        key = self.pseudonym_key(config) if pseudonyms else b""

        @lru_cache(maxsize=1024)
        def protects(on: str, value: str | None) -> bool:
            return bool(pseudonyms and value and pseudonym(key, on, value) in pseudonyms)

        return lambda entry: (
            entry.seq in ranges or protects("session", entry.session_id) or protects("obo_sub", entry.obo_sub)
        )

    def holds(self) -> list[Hold]:
        return list(self._state.config().holds.values())

    def add_hold(self, selector: Selector, reason: str, admin: str | None = None) -> int:
        """Returns the hold's id. It also covers matching entries that are appended later."""
        selector.check(reason)
        seqs, session, obo_sub = selector.as_stored()
        with self._administer(admin) as (commit, by):
            if seqs:
                what: dict[str, object] = {"on": "seqs", "seqs": [min(seq, MAX_INTEGER) for seq in seqs]}
            else:
                on = "session" if session else "obo_sub"
                what = {
                    "on": on,
                    "pseudonym": pseudonym(self.pseudonym_key(commit.config), on, session or obo_sub),
                }
            event = commit.log_event(HOLD_ADD, by=by, reason=reason, **what)
            return int(parse_details(event.details or "").get("id", event.seq))

    def release_hold(self, hold: int, admin: str | None = None) -> int:
        """Returns the seq of the log event."""
        with self._administer(admin) as (commit, by):
            if hold not in commit.config.holds:
                raise NotFoundError(f"no hold in force has the id {hold}")
            return commit.log_event(HOLD_RELEASE, by=by, hold=hold).seq
