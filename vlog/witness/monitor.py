"""A third party's check of a log: its checkpoints, its leaves, and what its witnesses were shown."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from vlog.errors import TrustError, UnavailableError, VlogError
from vlog.net.endpoint import Endpoint
from vlog.net.tiles import fetch_checkpoint, fetch_successors
from vlog.net.witness import WitnessClient
from vlog.tlog.checkpoint import Checkpoint, check_signed, other_key_notice
from vlog.tlog.cosignature import cosigned_at
from vlog.tlog.encoding import encode_base64
from vlog.tlog.note import VerifierKey
from vlog.tlog.policy import Party, Policy
from vlog.witness.alarm import kept_evidence
from vlog.witness.follower import Follower

_WITNESS_SECONDS = 10.0


class _View(NamedTuple):
    """A checkpoint that a witness has cosigned. Only the log's signature makes it the log's."""

    checkpoint: Checkpoint
    cosigned_at: int
    via_log: bool
    """The log served it, and so chose it: the witness may hold a later checkpoint of another history."""


def _view_at_witness(witness: Party, keys: list[VerifierKey]) -> _View | None:
    """None for a 404, which says nothing: many witnesses have no route but add-checkpoint."""
    with closing(WitnessClient(witness.key, witness.url or "", _WITNESS_SECONDS)) as client:
        checkpoint = client.latest(keys[0].name)
    if checkpoint is None:
        return None
    check_signed(checkpoint, keys)
    if (time := cosigned_at(checkpoint, witness.key)) is None:
        raise UnavailableError("its head lacks its own cosignature")
    return _View(checkpoint, time, via_log=False)


def _view_via_log(
    witness: Party, keys: list[VerifierKey], fetch: Callable[[str], Checkpoint | None]
) -> _View:
    """A vlog server keeps cosignatures at the first path. Published copies and other logs use the second."""
    for path in ("checkpoint/witnessed", "checkpoint"):
        if (checkpoint := fetch(path)) and (time := cosigned_at(checkpoint, witness.key)) is not None:
            check_signed(checkpoint, keys)
            return _View(checkpoint, time, via_log=True)
    raise UnavailableError("it serves no head of this log, and the log serves none that it has cosigned")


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

    def _served(self, path: str) -> Checkpoint | None:
        with suppress(VlogError):
            return fetch_checkpoint(self._log, path)
        return None

    def _views(self, asked: dict[str, Party], keys: list[VerifierKey]) -> tuple[dict[str, _View], list[str]]:
        """Each witness's view, and a warning for each that has none."""
        views, warnings, served = {}, [], cache(self._served)
        with ThreadPoolExecutor(16) as pool:
            answers = {name: pool.submit(_view_at_witness, party, keys) for name, party in asked.items()}
        for name, answer in answers.items():
            try:
                views[name] = answer.result() or _view_via_log(asked[name], keys, served)
            except VlogError as error:
                warnings.append(f"witness {name} was not compared: {error}")
        return views, warnings

    def check(self) -> dict[str, Any]:
        keys = self._policy.log_keys + (self._successors() if self._follow_rotation else [])
        asked = {name: witness for name, witness in self._policy.witnesses.items() if witness.url}
        views, warnings = self._views(asked, keys)
        try:
            checkpoints = {f"witness {name}": view.checkpoint for name, view in views.items()}
            checkpoint, new_leaves, stale = self._follower.follow(self._log, keys, checkpoints)
        except TrustError as error:
            raise TrustError(self._rotation_notice() or str(error)) from None
        agreeing = {name: view for name, view in views.items() if view.checkpoint.size <= checkpoint.size}
        # Witnesses that are ahead may yet agree; --max-stale bounds the wait.
        if self._policy.is_quorum(asked) and not self._policy.is_quorum(views):
            raise TrustError(
                f"the log is consistent, but too few witnesses vouch for it: {'; '.join(warnings)}"
            )
        if not self._policy.is_quorum(asked):
            warnings.append("the policy gives too few witnesses a URL for its quorum to be checked")
        warnings += filter(None, [stale, other_key_notice(checkpoint, keys) and self._rotation_notice()])
        warnings += [f"this log has misbehaved before: {path}" for path in kept_evidence(self._folder)[:3]]
        witnesses = {
            name: {"size": seen.size, "cosigned_at_ms": time * 1000, "via_log": via_log}
            for name, (seen, time, via_log) in agreeing.items()
        }
        return {
            "ok": True,
            "origin": checkpoint.origin,
            "size": checkpoint.size,
            "root": encode_base64(checkpoint.root),
            "new": new_leaves,
            "stale": stale is not None,
            "witnesses": witnesses,
            "warnings": warnings,
        }
