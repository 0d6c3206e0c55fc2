"""A third party's check of a log: its heads, its leaves, and what its witnesses were shown."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from vlog.errors import TrustError, UnavailableError, VlogError
from vlog.net.endpoint import Endpoint
from vlog.net.successions import fetch_successors
from vlog.net.witness import WitnessClient
from vlog.tlog.checkpoint import Checkpoint, check_signed, other_key_notice
from vlog.tlog.cosignature import cosigned_at
from vlog.tlog.encoding import encode_base64
from vlog.tlog.note import VerifierKey
from vlog.tlog.policy import Party, Policy
from vlog.witness.alarm import kept_evidence
from vlog.witness.follower import Follower

_WITNESS_SECONDS = 10.0


def _view(witness: Party, keys: list[VerifierKey]) -> tuple[Checkpoint, int]:
    """The head that a witness holds, and when it cosigned. Only the log's signature makes it the log's."""
    with closing(WitnessClient(witness.key, witness.url or "", _WITNESS_SECONDS)) as client:
        head = client.latest(keys[0].name)
    if head is None:
        raise UnavailableError("it has cosigned no head of this log")
    check_signed(head, keys)
    if (time := cosigned_at(head, witness.key)) is None:
        raise UnavailableError("its head lacks its own cosignature")
    return head, time


class Monitor:
    """`policy` names one log, by any number of its keys."""

    def __init__(
        self,
        folder: Path,
        url: str,
        policy: Policy,
        follow_rotation: bool,
        max_stale_ms: int,
        clock: Callable[[], int],
    ) -> None:
        self._log = Endpoint(url, timeout=30)
        self.url = self._log.url
        self._folder = folder
        self._policy = policy
        self._follow_rotation = follow_rotation
        self._follower = Follower(folder, max_stale_ms, clock)

    def close(self) -> None:
        self._follower.close()
        self._log.close()

    def _successors(self) -> list[VerifierKey]:
        pinned = self._policy.log_keys
        return [found for key in pinned for found in fetch_successors(self._log, key) if found not in pinned]

    def _rotation_notice(self) -> str | None:
        with suppress(UnavailableError):
            if not self._follow_rotation and (successors := self._successors()):
                return f"the log has rotated its key to {successors[-1]}; pin that, or give --follow-rotation"
        return None

    def check(self) -> dict[str, Any]:
        keys = self._policy.log_keys + (self._successors() if self._follow_rotation else [])
        asked = {name: witness for name, witness in self._policy.witnesses.items() if witness.url}
        views, warnings = {}, []
        with ThreadPoolExecutor(16) as pool:
            for name, answer in [(name, pool.submit(_view, party, keys)) for name, party in asked.items()]:
                try:
                    views[name] = answer.result()
                except VlogError as error:
                    warnings.append(f"witness {name} was not compared: {error}")
        try:
            heads = {f"witness {name}": head for name, (head, _) in views.items()}
            head, new_leaves, stale = self._follower.follow(self._log, keys, heads)
        except TrustError as error:
            raise TrustError(self._rotation_notice() or str(error)) from None
        agreeing = {name: view for name, view in views.items() if view[0].size <= head.size}
        # Witnesses that are ahead may yet agree; --max-stale bounds the wait.
        if self._policy.is_quorum(asked) and not self._policy.is_quorum(views):
            raise TrustError(
                f"the log is consistent, but too few witnesses vouch for it: {'; '.join(warnings)}"
            )
        if not self._policy.is_quorum(asked):
            warnings.append("the policy gives too few witnesses a URL for its quorum to be checked")
        warnings += filter(None, [stale, other_key_notice(head, keys) and self._rotation_notice()])
        warnings += [f"this log has misbehaved before: {path}" for path in kept_evidence(self._folder)[:3]]
        witnesses = {
            name: {"size": seen.size, "cosigned_at_ms": time * 1000}
            for name, (seen, time) in agreeing.items()
        }
        return {
            "ok": True,
            "origin": head.origin,
            "size": head.size,
            "root": encode_base64(head.root),
            "new": new_leaves,
            "stale": stale is not None,
            "witnesses": witnesses,
            "warnings": warnings,
        }
